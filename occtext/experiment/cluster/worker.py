"""Working through a shard, or a batch for a judge. Nothing here needs Ray."""

import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched, groupby
from typing import Any

from occtext.core.errors import NonFiniteError, OcctextError, SetupError
from occtext.core.files import cache_folder, write_atomically
from occtext.core.readers.picture_reader import png, read_picture
from occtext.core.records import Rendering, Runtime
from occtext.core.tracebacks import describe, failure_facts
from occtext.evaluation.findings import finding_record
from occtext.evaluation.judges import Judges, NamedJudge
from occtext.experiment.store import EncodedSample, Record
from occtext.methods import method_named

from .shards import ShardItem, resident_key

JUDGED_TOGETHER = 8


@dataclass(frozen=True)
class JudgeInput:
    """A picture for the judges."""

    image: bytes
    occluder: str


class Worker:
    """Holds one model at a time, or the judges, for as long as shards need it."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.key: str | None = None
        self.held: Any = None

    def hold(self, key: str, load: Any, what: str) -> Any:
        from occtext.engine.ops.device import release_memory

        if key != self.key:
            self.key = self.held = None
            release_memory()
            try:
                self.held = load()
                self.key = key
            except OcctextError:
                raise
            except Exception as error:
                log = cache_folder() / "tracebacks" / f"{key}.txt"
                write_atomically(log, failure_facts(error)["traceback"])
                raise SetupError(f"cannot load {what}: {describe(error)}; the traceback is in {log}") from error
        return self.held

    def generate(self, items: Sequence[ShardItem]) -> Iterator[EncodedSample]:
        """In order. The device works on while the last picture is encoded and stored."""
        device_thread = ThreadPoolExecutor(1)
        try:
            for rendering, facts in device_thread.map(self.render, items):
                yield encode(rendering, facts) if rendering else EncodedSample(facts.pop("status"), facts)
        finally:
            device_thread.shutdown(cancel_futures=True)

    def render(self, item: ShardItem) -> tuple[Rendering | None, Record]:
        import torch

        from occtext.engine.ops.device import choose_device, device_name, metered

        sample = item.sample
        method = method_named(sample.method)
        device = choose_device(self.runtime)
        model = self.hold(resident_key(sample), lambda: method.load(sample.recipe, self.runtime), sample.method)
        try:
            with metered(device) as cost:
                rendering = method.render(model, sample, item.share)
        except Exception as error:
            statuses = {NonFiniteError: "non-finite", torch.OutOfMemoryError: "out-of-memory"}
            return None, {"status": statuses.get(type(error), "error"), **failure_facts(error)}
        own_cost = dict.fromkeys(cost) if rendering.shared else cost
        return rendering, {"device": device_name(device), "shared": rendering.shared, **own_cost, **rendering.details}

    def judge(self, judges: Judges, inputs: Sequence[JudgeInput], role: str) -> Iterator[Record]:
        """What the `reader` or the `detector` finds in each picture."""
        from occtext.engine.ops.device import choose_device

        named: NamedJudge = getattr(judges, role)
        look = self.hold(named.key, lambda: named.judge.load(str(choose_device(self.runtime))), named.title)
        for occluder, group in groupby(inputs, key=lambda each: each.occluder):
            query = [occluder] if role == "detector" else []
            for batch in batched((each.image for each in group), JUDGED_TOGETHER):
                # Not the list itself: Ray calls `send`, which its iterator lacks.
                yield from (finding for finding in findings(look, batch, query, role))


def findings(look: Any, contents: Sequence[bytes], query: list[str], role: str) -> list[Record]:
    try:
        images = [read_picture(io.BytesIO(content)) for content in contents]
        return [
            {"status": "ok", "size": image.size, "found": list(map(finding_record, found))}
            for image, found in zip(images, look(images, *query), strict=True)
        ]
    except Exception as error:
        if len(contents) > 1:  # only the picture at fault fails
            return [finding for content in contents for finding in findings(look, [content], query, role)]
        return [{"status": f"{role}-error", **failure_facts(error)}]


def encode(rendering: Rendering, facts: Record) -> EncodedSample:
    import numpy as np

    from occtext.render.figures import grey

    maps = png(grey(np.hstack(list(rendering.maps.values())))) if rendering.maps else b""
    return EncodedSample("ok", facts, png(rendering.image), maps)
