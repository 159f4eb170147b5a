"""Actors that find no place, on a pretended cluster: a real one would have to be waited for."""

from types import SimpleNamespace

import pytest

from occtext.core.errors import SetupError
from occtext.core.needs import Machine
from occtext.core.records import Runtime
from occtext.experiment.cluster import actors
from occtext.experiment.config import Cluster


class PretendedRay:
    """It makes an actor for each answer. One whose answer is None is never placed."""

    exceptions = SimpleNamespace(GetTimeoutError=TimeoutError, RayError=ConnectionError)

    def __init__(self, *answers):
        self.answers = list(answers)
        self.killed = []

    def cluster_resources(self):
        return {"GPU": len(self.answers)}

    def remote(self, **_):
        return lambda kind: SimpleNamespace(remote=lambda runtime: PretendedActor(self.answers.pop(0)))

    def wait(self, calls, timeout):
        return list(filter(None, calls)), []

    def get(self, call, timeout):
        if call is None:
            raise TimeoutError
        return call

    def kill(self, actor):
        self.killed.append(actor)


class PretendedActor:
    def __init__(self, answer):
        self.machine = SimpleNamespace(remote=lambda: answer)


def pool_of(*answers):
    return actors.Pool(PretendedRay(*answers), Cluster(), Runtime(), most=len(answers))


def test_an_actor_without_a_place_holds_up_no_work_and_may_still_get_one():
    pool = pool_of(None, Machine(device="card"))
    _, placed = pool.actors
    assert pool.acquire([]) is placed
    assert pool.ray.killed == []


def test_a_run_ends_when_no_actor_is_placed_in_time(monkeypatch):
    monkeypatch.setattr(actors, "PLACEMENT_SECONDS", 0)
    pool = pool_of(None, None)
    with pytest.raises(SetupError, match="no actor could be placed"):
        pool.acquire([])
    assert len(pool.ray.killed) == 2
