"""Long-lived Ray actors, each with one call in flight, and the driver's answer when one is lost."""

import os
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from occtext.core.environment import importing, keep_private
from occtext.core.errors import InputError, OcctextError, SetupError, note
from occtext.core.needs import Machine, Needs
from occtext.core.records import Runtime
from occtext.experiment.config import Cluster
from occtext.experiment.downloads import Download

from .worker import Worker

MAX_CPU_ACTORS = 8
PLACEMENT_SECONDS = 120
LOSSES_IN_A_ROW = 5
POLL_SECONDS = 0.2


class Actor(Worker):
    def __init__(self, runtime: Runtime) -> None:
        os.environ["HOME"] = os.environ.get("OCCTEXT_HOME") or str(Path.home())  # for the model caches
        keep_private()
        with importing():
            import torch  # noqa: F401
        super().__init__(runtime)
        self.measured: Machine | None = None
        self.fetched: set[Download] = set()

    def machine(self) -> Machine:
        """As it was before any model was loaded."""
        from occtext.engine.ops.device import this_machine

        self.measured = self.measured or this_machine(self.runtime)
        return self.measured

    def fetch(self, download: Download) -> None:
        if download not in self.fetched:
            download.fetch()
            self.fetched.add(download)

    def load(self, key: str, load: Any, what: str) -> Any:
        return super().load(key, importing()(load) if "transformers" not in sys.modules else load, what)


@dataclass(frozen=True)
class Lost:
    """The result for an item that took its actor down every time."""

    status: str
    error: str

    @classmethod
    def of(cls, error: Exception) -> "Lost":
        return cls("hung" if isinstance(error, TimeoutError) else "crashed", str(error))


def raise_if_ours(error: Exception) -> None:
    """An actor's error that is meant for the user would come again on any other."""
    if isinstance(cause := getattr(error, "cause", None), OcctextError):
        raise cause from None


def actor_resources(ray: Any, cluster: Cluster, runtime: Runtime, most: int) -> tuple[int, dict[str, float]]:
    """How many actors there will be, and what each asks of Ray. More than `most` would have no work."""
    if runtime.device not in ("auto", "cpu", "cuda"):
        raise InputError("a run's runtime.device is auto, cpu or cuda: choose cards with CUDA_VISIBLE_DEVICES")
    resources = ray.cluster_resources()
    cpus = int(resources.get("CPU", 0))
    gpus = 0 if runtime.device == "cpu" else int(resources.get("GPU", 0))
    if runtime.device == "cuda" and not gpus:
        raise SetupError("runtime.device is cuda, but the cluster has no GPU")
    slots = gpus or cpus
    if (needed := cluster.actors or 1) > slots:
        raise SetupError(f"{needed} actors need as many {'GPUs' if gpus else 'CPUs'}; there are {slots}")

    count = min(most, cluster.actors or gpus or min(cpus, MAX_CPU_ACTORS))
    if gpus:
        return count, {"num_gpus": 1, "num_cpus": 0}
    node_cpus = (node["Resources"].get("CPU") for node in ray.nodes() if node["Alive"])
    return count, {"num_cpus": min(cpus // count, *filter(None, node_cpus))}


class Pool:
    """Any thread may call `stream`; it waits for whichever actor is idle."""

    actor = Actor

    def __init__(self, ray: Any, cluster: Cluster, runtime: Runtime, most: int) -> None:
        self.ray = ray
        self.cluster = cluster
        self.size, resources = actor_resources(ray, cluster, runtime, most)
        self.remote_actor = ray.remote(**resources)(self.actor)
        self.runtime = runtime if "num_gpus" in resources else replace(runtime, device="cpu")
        self.chose_device = runtime.device == "auto"

        self.actors: list[Any] = []
        self.machines: dict[Any, Machine] = {}
        self.questions: dict[Any, tuple[Any, float]] = {}
        """For each actor that is yet to name its machine, the call and its deadline."""
        self.idle: queue.Queue[Any] = queue.Queue()
        self.closed = threading.Event()
        self.lost_in_a_row = 0
        for _ in range(self.size):
            self.spawn()

    def spawn(self) -> None:
        self.actors.append(actor := self.remote_actor.remote(self.runtime))
        self.idle.put(actor)

    def retire(self, actor: Any) -> None:
        self.ray.kill(actor)
        self.actors.remove(actor)

    def close(self) -> None:
        self.closed.set()
        for actor in list(self.actors):
            self.ray.kill(actor)

    def require(self, needs: Sequence[Needs]) -> None:
        self.idle.put(self.acquire(needs))

    def acquire(self, needs: Sequence[Needs]) -> Any:
        """An idle actor whose machine meets all of these."""

        def problems(actor: Any) -> list[str]:
            machine = self.machines.get(actor)  # one that has not answered yet may still do
            return [problem for each in needs for problem in each.problems(machine)] if machine else []

        while not self.closed.is_set():
            if (actor := self.next_placed()) is None:
                continue
            if not problems(actor):
                return actor
            self.idle.put(actor)
            if all(map(problems, actors := list(self.actors))):
                largest = max(actors, key=lambda other: self.machines[other].gpu_bytes)
                raise SetupError(problems(largest)[0])
            self.closed.wait(POLL_SECONDS)
        raise SetupError("the run was stopped")

    def next_placed(self) -> Any | None:
        """The next idle actor, if Ray has found it a node. It waits only a moment."""
        try:
            actor = self.idle.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return None
        if self.may_still_answer(actor):
            self.idle.put(actor)  # another may be free long before this one has a place
            return None
        question, _ = self.questions.pop(actor)
        try:
            self.note_machine(actor, self.ray.get(question, timeout=POLL_SECONDS))
        except self.ray.exceptions.GetTimeoutError:  # its node is gone, or others hold the resources
            self.retire(actor)
            if not self.actors:
                raise SetupError(f"no actor could be placed within {PLACEMENT_SECONDS} s") from None
            return None
        except self.ray.exceptions.RayError as error:
            raise_if_ours(error)  # otherwise it died while idle: its next call fails at once, and it is replaced
        return actor

    def may_still_answer(self, actor: Any) -> bool:
        """Ask for its machine, and wait a moment. False once it has answered, died or run out of time."""
        if actor not in self.questions:
            self.questions[actor] = (actor.machine.remote(), time.monotonic() + PLACEMENT_SECONDS)
        question, deadline = self.questions[actor]
        answered, _ = self.ray.wait([question], timeout=POLL_SECONDS)
        return not answered and time.monotonic() < deadline

    def note_machine(self, actor: Any, machine: Machine) -> None:
        """It also names each kind of device that `auto` takes."""
        if self.chose_device and self.runtime.device == "cpu":
            machine = replace(machine, no_gpu="the cluster has no GPU")
        if self.chose_device and all(known.device != machine.device for known in list(self.machines.values())):
            note(f"working on {machine}")
        self.machines[actor] = machine

    def stream[Item](
        self,
        call: Callable[[Any, list[Item]], Any],
        items: Sequence[Item],
        download: Download,
        needs: Sequence[Needs] = (),
    ) -> Iterator[tuple[Item, Any]]:
        """Each item once, with its result. After a loss the next item runs alone, so only the guilty one fails."""
        waiting = deque(items)
        tries = 0  # of the first waiting item
        while waiting:
            actor = self.acquire(needs)
            batch = [waiting[0]] if tries else list(waiting)
            try:
                if self.cluster.address:
                    self.ray.get(actor.fetch.remote(download))  # with no deadline: 60 GB may take hours
                for result in self.results(call(actor, batch)):
                    tries = 0
                    self.lost_in_a_row = 0
                    yield waiting.popleft(), result
            except (self.ray.exceptions.RayError, TimeoutError) as error:
                self.replace_lost(actor, error)
                tries += 1
                if waiting and tries > self.cluster.attempts:
                    tries = 0
                    yield waiting.popleft(), Lost.of(error)
                    self.count_loss(error)
            else:
                self.idle.put(actor)

    def replace_lost(self, actor: Any, error: Exception) -> None:
        raise_if_ours(error)
        if self.closed.is_set():
            raise SetupError("the run was stopped") from None
        cause = getattr(error, "cause", None) or error
        print(f"\nan actor was lost, and is replaced: {str(cause).splitlines()[0]}", file=sys.stderr)
        self.spawn()
        self.retire(actor)

    def count_loss(self, error: Exception) -> None:
        """When every sample takes its actor down, the fault is not the samples'."""
        self.lost_in_a_row += 1
        if self.lost_in_a_row >= LOSSES_IN_A_ROW:
            raise SetupError(f"{self.lost_in_a_row} samples in a row lost their actors: {error}") from None

    def results(self, generator: Any) -> Iterator[Any]:
        while self.ray.wait([generator], timeout=self.cluster.timeout)[0]:
            if (reference := next(generator, None)) is None:
                return
            yield self.ray.get(reference)
        raise TimeoutError(f"nothing finished within cluster.timeout, {self.cluster.timeout:g} s")
