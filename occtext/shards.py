"""Cutting a plan into shards, and working through one. Nothing here needs Ray."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from .errors import NonFiniteError, OcctextError, SetupError
from .evaluation.findings import as_stored
from .evaluation.judges import Judges, Seat
from .files import cache_folder, write_atomically
from .images import png, read_picture
from .methods import method_named
from .own_code import describe, failure_facts
from .plan import Plan
from .spec import Rendering, Runtime, Sample, digest
from .store import Outcome, Record, Store
from .variants import VARIANTS

JUDGED_TOGETHER = 8


@dataclass(frozen=True)
class Order:
    sample: Sample
    share: bool
    """False for the first scenario, so that every method has samples whose time and memory are its own."""


@dataclass(frozen=True)
class Viewing:
    """A picture for the judges."""

    image: bytes
    occluder: str


def resident_key(sample: Sample) -> str:
    """Samples with the same key are served by one loaded model."""
    return digest(method_named(sample.method).section, sample.recipe.weights, sample.recipe.precision)


def missing_samples(plan: Plan, store: Store) -> list[Sample]:
    distinct = {(arm.method, arm.recipe.key): arm for arm in plan.arms if arm.contents is None}.values()
    return [sample for arm in distinct for sample in plan.samples(arm) if not store.is_done(sample)]


def cut(plan: Plan, samples: Sequence[Sample], actors: int = 1) -> list[list[Order]]:
    """By resident model, then scenario, then seeds. Dual variants lead, and leave their Base Streams to the rest."""
    residents: dict[tuple[str, str], str] = {}
    groups: dict[str, dict[str, dict[int, list[Sample]]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for sample in samples:
        if (arm := (sample.method, sample.recipe.key)) not in residents:
            residents[arm] = resident_key(sample)
        groups[residents[arm]][sample.scenario.id][sample.seed].append(sample)

    shards, leaders = [], {name for name, variant in VARIANTS.items() if variant.dual}
    for scenarios in groups.values():
        remaining = sum(map(len, scenarios.values()))
        for name, by_seed in scenarios.items():
            seeds = [sorted(group, key=lambda s: s.method not in leaders) for group in by_seed.values()]
            while seeds:  # shards shrink as the work runs out, so that all actors finish together
                size = max(1, min(plan.experiment.cluster.shard_seeds, len(seeds), remaining // (2 * actors)))
                shards.append([Order(sample, name != plan.scenarios[0].id) for g in seeds[:size] for sample in g])
                seeds, remaining = seeds[size:], remaining - size
    return shards


class Worker:
    """Holds one model at a time, or the judges, for as long as shards need it."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.key: str | None = None
        self.held: Any = None

    def hold(self, key: str, load: Any, what: str) -> Any:
        from .device import release_memory

        if key != self.key:
            self.key = self.held = None
            release_memory()
            try:
                self.held, self.key = load(), key
            except OcctextError:
                raise
            except Exception as error:
                log = cache_folder() / "tracebacks" / f"{key}.txt"
                write_atomically(log, failure_facts(error)["traceback"])
                raise SetupError(f"cannot load {what}: {describe(error)}; the traceback is in {log}") from error
        return self.held

    def generate(self, orders: Sequence[Order]) -> Iterator[Outcome]:
        """An outcome for each order. The device works on while the caller encodes and stores the last picture."""
        device_thread = ThreadPoolExecutor(1)
        try:
            for rendering, facts in device_thread.map(self.render, orders):
                yield encode(rendering, facts) if rendering else Outcome(facts.pop("status"), facts)
        finally:
            device_thread.shutdown(cancel_futures=True)

    def render(self, order: Order) -> tuple[Rendering | None, Record]:
        import torch

        from .device import choose_device, device_name, metered

        sample, method, device = order.sample, method_named(order.sample.method), choose_device(self.runtime)
        model = self.hold(resident_key(sample), lambda: method.load(sample.recipe, self.runtime), sample.method)
        try:
            with metered(device) as cost:
                rendering = method.render(model, sample, order.share)
        except Exception as error:
            kinds = {NonFiniteError: "non-finite", torch.OutOfMemoryError: "out-of-memory"}
            return None, {"status": kinds.get(type(error), "error"), **failure_facts(error)}
        own_cost = dict.fromkeys(cost) if rendering.shared else cost
        return rendering, {"device": device_name(device), "shared": rendering.shared, **own_cost, **rendering.details}

    def judge(self, judges: Judges, viewings: Sequence[Viewing], seat: str) -> Iterator[Record]:
        """What the `reader` or the `detector` finds in each picture."""
        from .device import choose_device

        chosen: Seat = getattr(judges, seat)
        look = self.hold(chosen.key, lambda: chosen.judge.load(str(choose_device(self.runtime))), chosen.title)
        for occluder, group in groupby(viewings, key=lambda viewing: viewing.occluder):
            query, images = [occluder] if seat == "detector" else [], [viewing.image for viewing in group]
            for start in range(0, len(images), JUDGED_TOGETHER):
                batch = findings(look, images[start : start + JUDGED_TOGETHER], query, seat)
                yield from (finding for finding in batch)  # Ray calls `send`, which a list's iterator lacks


def findings(look: Any, contents: Sequence[bytes], query: list[str], seat: str) -> list[Record]:
    try:
        images = [read_picture(io.BytesIO(content)) for content in contents]
        return [
            {"status": "ok", "size": image.size, "found": list(map(as_stored, found))}
            for image, found in zip(images, look(images, *query), strict=True)
        ]
    except Exception as error:
        if len(contents) > 1:  # only the picture at fault fails
            return [finding for content in contents for finding in findings(look, [content], query, seat)]
        return [{"status": f"{seat}-error", **failure_facts(error)}]


def encode(rendering: Rendering, facts: Record) -> Outcome:
    import numpy as np

    from .figures import grey

    maps = png(grey(np.hstack(list(rendering.maps.values())))) if rendering.maps else b""
    return Outcome("ok", facts, png(rendering.image), maps)
