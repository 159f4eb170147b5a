"""Long-lived Ray actors, each with one call in flight, and the driver's answer when one is lost."""

import logging
import math
import os
import queue
import secrets
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import psutil

from .environment import importing, keep_private
from .errors import InputError, OcctextError, SetupError
from .experiment import Cluster
from .memory import require
from .reaper import reaper
from .shards import Worker
from .spec import Runtime

Item = TypeVar("Item")

MAX_CPU_ACTORS = 8
PLACEMENT_SECONDS = 120
LOSSES_IN_A_ROW = 5
LONGEST_TEMP_PATH = 16  # Ray adds about 90 characters, and a socket's path may have 107


@contextmanager
def ray_home() -> Iterator[Path]:
    """Ray probes cloud metadata addresses unless its HOME holds this file, and no variable stops it."""
    system = tempfile.gettempdir()
    parent = system if len(system) <= LONGEST_TEMP_PATH else "/tmp"
    with tempfile.TemporaryDirectory(prefix="occ", dir=parent, ignore_cleanup_errors=True) as folder:
        (Path(folder) / "ray_bootstrap_config.yaml").write_text("{}")
        token = Path(folder) / ".ray/auth_token"  # Ray would make one too, but announces it on the terminal
        token.parent.mkdir(0o700)
        token.touch(0o600)
        token.write_text(secrets.token_hex(32))
        yield Path(folder)


@contextmanager
def connected(cluster: Cluster) -> Iterator[Any]:
    """Ray itself, connected to the named cluster or to one started on loopback."""
    keep_private()
    if not cluster.address:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback, and no probe of a public address
    with importing():
        import ray
    if ray.is_initialized():
        yield ray
        return
    with ray_home() as home:
        options: dict[str, Any] = {"address": cluster.address, "logging_level": logging.ERROR}
        real_home, earlier = str(Path.home()), set(psutil.Process().children(recursive=True))
        if not cluster.address:
            cpus = int(os.environ.get("SLURM_CPUS_PER_TASK", 0)) or None
            options |= {"address": "local", "num_cpus": cpus, "include_dashboard": False, "_temp_dir": str(home)}
            os.environ |= {"HOME": str(home), "OCCTEXT_HOME": real_home}
        try:
            ray.init(**options)
        except ConnectionError as error:
            raise SetupError(f"cannot reach the Ray cluster at {cluster.address}: {error}") from None
        finally:
            os.environ["HOME"] = real_home
        with reaper(set(psutil.Process().children(recursive=True)) - earlier, home):
            try:
                yield ray
            finally:
                ray.shutdown()


class Actor(Worker):
    def __init__(self, runtime: Runtime) -> None:
        os.environ["HOME"] = os.environ.get("OCCTEXT_HOME") or str(Path.home())  # for the model caches
        keep_private()
        with importing():
            import torch  # noqa: F401
        super().__init__(runtime)
        self.card: float | None = None

    def card_bytes(self) -> float:
        """What was free before any model was loaded."""
        from .device import choose_device, memory_budget

        self.card = self.card or memory_budget(self.runtime, choose_device(self.runtime))
        return self.card

    def hold(self, key: str, load: Any, what: str) -> Any:
        return super().hold(key, importing()(load) if "transformers" not in sys.modules else load, what)


@dataclass(frozen=True)
class Lost:
    """The result for an item that took its actor down every time."""

    status: str
    error: str


class Pool:
    """Any thread may call `stream`; it waits for whichever actor is idle."""

    actor = Actor

    def __init__(self, ray: Any, cluster: Cluster, runtime: Runtime, most: int) -> None:
        if runtime.device not in ("auto", "cpu", "cuda"):
            raise InputError("a run's runtime.device is auto, cpu or cuda: choose cards with CUDA_VISIBLE_DEVICES")
        resources = ray.cluster_resources()
        gpus = 0 if runtime.device == "cpu" else int(resources.get("GPU", 0))
        if runtime.device == "cuda" and not gpus:
            raise SetupError("runtime.device is cuda, but the cluster has no GPU")
        slots = gpus or int(resources.get("CPU", 0))
        if not 0 < (cluster.actors or slots) <= slots:
            raise SetupError(
                f"{cluster.actors or 1} actors need as many {'GPUs' if gpus else 'CPUs'}; there are {slots}"
            )
        self.size = min(most, cluster.actors or gpus or min(slots, MAX_CPU_ACTORS))
        smallest_node = min(n["Resources"]["CPU"] for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU"))
        shape = {"num_gpus": 1, "num_cpus": 0} if gpus else {"num_cpus": min(smallest_node, slots // self.size)}
        self.ray, self.cluster, self.runtime = ray, cluster, replace(runtime, device="auto" if gpus else "cpu")
        self.kind = ray.remote(**shape)(self.actor)
        self.actors: list[Any] = []
        self.cards: dict[Any, float] = {}
        self.idle: queue.Queue[Any] = queue.Queue()
        self.closed, self.losses = threading.Event(), 0
        for _ in range(self.size):
            self.spawn()

    def spawn(self) -> None:
        self.actors.append(actor := self.kind.remote(self.runtime))
        self.idle.put(actor)

    def retire(self, actor: Any) -> None:
        self.ray.kill(actor)
        self.actors.remove(actor)

    def close(self) -> None:
        self.closed.set()
        for actor in list(self.actors):
            self.ray.kill(actor)

    def require(self, needs: float, what: str) -> None:
        self.idle.put(self.acquire(needs, what))

    def acquire(self, needs: float, what: str = "a method") -> Any:
        """An idle actor whose card has that many bytes."""
        while not self.closed.is_set():
            try:
                actor = self.idle.get(timeout=0.2)
            except queue.Empty:
                continue
            try:
                self.cards[actor] = self.ray.get(actor.card_bytes.remote(), timeout=PLACEMENT_SECONDS)
            except self.ray.exceptions.GetTimeoutError:  # its node is gone, or others hold the resources
                self.retire(actor)
                if not self.actors:
                    raise SetupError(f"no actor could be placed within {PLACEMENT_SECONDS} s") from None
                continue
            except self.ray.exceptions.RayError:
                return actor  # it died while idle; the call fails at once and it is replaced like any other
            if self.cards[actor] >= needs:
                return actor
            self.idle.put(actor)
            require(needs, max(self.cards.get(other, math.inf) for other in list(self.actors)), what)
            self.closed.wait(0.2)
        raise SetupError("the run was stopped")

    def stream(
        self, call: Callable[[Any, list[Item]], Any], items: Sequence[Item], needs: float = 0
    ) -> Iterator[tuple[Item, Any]]:
        """Each item once, with its result. After a loss the next item runs alone, so only the guilty one fails."""
        waiting, strikes = deque(items), 0
        while waiting:
            actor = self.acquire(needs)
            try:
                for result in self.results(call(actor, [waiting[0]] if strikes else list(waiting))):
                    strikes = self.losses = 0
                    yield waiting.popleft(), result
            except (self.ray.exceptions.RayError, TimeoutError) as error:
                if isinstance(cause := getattr(error, "cause", None), OcctextError):
                    raise cause from None
                if self.closed.is_set():
                    raise SetupError("the run was stopped") from None
                print(f"\nan actor was lost, and is replaced: {str(cause or error).splitlines()[0]}", file=sys.stderr)
                self.spawn()
                self.retire(actor)
                strikes += 1
                if waiting and strikes > self.cluster.attempts:
                    strikes, self.losses = 0, self.losses + 1
                    yield waiting.popleft(), Lost("hung" if isinstance(error, TimeoutError) else "crashed", str(error))
                if self.losses >= LOSSES_IN_A_ROW:
                    raise SetupError(f"{self.losses} samples in a row lost their actors: {error}") from None
            else:
                self.idle.put(actor)

    def results(self, generator: Any) -> Iterator[Any]:
        while self.ray.wait([generator], timeout=self.cluster.timeout)[0]:
            if (reference := next(generator, None)) is None:
                return
            yield self.ray.get(reference)
        raise TimeoutError(f"nothing finished within cluster.timeout, {self.cluster.timeout:g} s")
