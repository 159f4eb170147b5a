"""Working through a shard, or a batch for a judge. Nothing here needs Ray."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched, groupby
from typing import Any

from occtext.core.errors import NonFiniteError, OcctextError, SetupError
from occtext.core.files import cache_folder, write_atomically
from occtext.core.readers.picture_reader import png
from occtext.core.records import Rendering, Runtime, Sample
from occtext.core.tracebacks import describe, failure_facts
from occtext.evaluation.judges import Judges, NamedJudge
from occtext.evaluation.panel import Case, Findings, Panel
from occtext.experiment.store import EncodedSample, Record
from occtext.methods import method_named

from .shards import ShardItem, resident_key

JUDGED_TOGETHER = 8


class Worker:
    """Holds one model at a time, or the judges, for as long as shards need it."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.key: str | None = None
        self.held: Any = None

    def hold(self, key: str, load: Callable[[], Any]) -> Any:
        from occtext.engine.ops.device import release_memory

        if key != self.key:
            self.key = self.held = None
            release_memory()
            self.held = load()
            self.key = key
        return self.held

    def load(self, key: str, load: Callable[[], Any], what: str) -> Any:
        try:
            return load()
        except OcctextError:
            raise
        except Exception as error:
            log = cache_folder() / "tracebacks" / f"{key}.txt"
            write_atomically(log, failure_facts(error)["traceback"])
            raise SetupError(f"cannot load {what}: {describe(error)}; the traceback is in {log}") from error

    def generate(self, items: Sequence[ShardItem]) -> Iterator[EncodedSample]:
        """In order. The device works on while the last picture is encoded and stored."""
        device_thread = ThreadPoolExecutor(1)
        try:
            for item, (rendering, facts) in zip(items, device_thread.map(self.render, items), strict=True):
                yield encode(item.sample, rendering, facts) if rendering else EncodedSample(facts.pop("status"), facts)
        finally:
            device_thread.shutdown(cancel_futures=True)

    def render(self, item: ShardItem) -> tuple[Rendering | None, Record]:
        import torch

        from occtext.engine.ops.device import choose_device, device_name, metered

        sample = item.sample
        method = method_named(sample.method)
        device = choose_device(self.runtime)
        key = resident_key(sample)
        load = partial(method.load, sample.recipe, self.runtime)
        model = self.hold(key, partial(self.load, key, load, sample.method))
        try:
            with metered(device) as cost:
                rendering = method.render(model, sample, item.share)
        except Exception as error:
            statuses = {NonFiniteError: "non-finite", torch.OutOfMemoryError: "out-of-memory"}
            return None, {"status": statuses.get(type(error), "error"), **failure_facts(error)}
        own_cost = dict.fromkeys(cost) if rendering.shared else cost
        return rendering, {"device": device_name(device), "shared": rendering.shared, **own_cost, **rendering.details}

    def judge(self, judges: Judges, cases: Sequence[Case]) -> Iterator[Findings]:
        from occtext.engine.ops.device import choose_device

        def load(named: NamedJudge) -> Any:
            return self.load(named.key, partial(named.judge.load, str(choose_device(self.runtime))), named.title)

        panel: Panel = self.hold(judges.key, partial(Panel, judges, load))
        for _, group in groupby(cases, key=lambda case: case.occluder):
            for batch in batched(group, JUDGED_TOGETHER):
                # Not the list itself: Ray calls `send`, which its iterator lacks.
                yield from (findings for findings in panel.findings(batch))


def encode(sample: Sample, rendering: Rendering, facts: Record) -> EncodedSample:
    import numpy as np

    from occtext.render.figures import grey
    from occtext.render.picture import Picture
    from occtext.render.variants import VARIANTS

    maps = png(grey(np.hstack(list(rendering.maps.values())))) if rendering.maps else b""
    image = Picture(sample, rendering).png() if sample.method in VARIANTS else png(rendering.image)
    return EncodedSample("ok", facts, image, maps)
