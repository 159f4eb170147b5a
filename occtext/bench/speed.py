"""The literal method and ours, side by side in one process, on random weights."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from occtext.core.errors import SetupError
from occtext.core.needs import Needs
from occtext.core.records import Rendering, Runtime, Sample
from occtext.core.scenarios import make_scenario
from occtext.core.schema import build
from occtext.core.settings import FluxSettings, GlyphSettings, ObjectSettings, Precision
from occtext.engine.backbone.checkpoint import LoadedCheckpoint
from occtext.engine.ops.device import (
    choose_device,
    device_name,
    metered,
    now,
    should_compile,
    this_machine,
)
from occtext.render.request import Request
from occtext.render.resident import ResidentModel, token_mask
from occtext.render.variants import VARIANTS

from .cap import cap_memory
from .reference import Literal, inputs_for

SCENARIO = {"id": "bench", "text": "COFFEE", "scene": "a red poster", "occluder": "umbrella"}
NEW_TEXT = "COCOA"
"""Timed pictures have new prompts, so that encoding is measured."""


def central_mask(size: tuple[int, int]) -> Image.Image:
    mask = Image.new("L", (16, 16))
    mask.paste(255, (5, 5, 11, 11))
    return mask.resize(size, Image.Resampling.BOX)


class Bench(ABC):
    title: str
    needed_gb: int
    """For the stock pipeline, whole, beside the literal attention matrix."""
    build: Callable[[bool, torch.device, torch.dtype], Any]
    full_size: FluxSettings
    tiny: FluxSettings

    def __init__(self, full: bool) -> None:
        self.device = choose_device(Runtime())
        if full and (self.device.type != "cuda" or torch.cuda.mem_get_info()[0] < self.needed_gb * 1e9):
            raise SetupError(f"the full-size benchmark needs a GPU with {self.needed_gb} GB free: --tiny runs anywhere")
        Needs(title="the benchmark", precision="fp8").require(this_machine(Runtime()))
        self.compiled = should_compile(Runtime(), self.device)
        self.settings = self.full_size if full else self.tiny
        self.pipeline = self.build(full, self.device, torch.bfloat16)
        self.reference: Tensor | None = None
        self.figures: dict[str, Any] = {
            "device": device_name(self.device),
            "weights": f"random, of the size of {self.title}" if full else "random, narrow",
            "torch": torch.__version__,
            "compiled": self.compiled,
        }

    def note(self, topic: str, path: str, value: Any) -> None:
        self.figures.setdefault(topic, {})[path] = value
        print(f"{path}: {topic} {value}", file=sys.stderr, flush=True)

    def sample(self, settings: FluxSettings, method: str = "dual-stream", **changes: str) -> Sample:
        recipe = VARIANTS[method].recipe(LoadedCheckpoint.of(self.pipeline), settings)
        return Sample(method, make_scenario(SCENARIO | changes), 0, recipe)

    def resident(self, precision: Precision) -> ResidentModel:
        return ResidentModel(
            LoadedCheckpoint.of(self.pipeline).load(replace(self.settings, precision=precision), Runtime())
        )

    def seconds(self, work: Callable[[], object]) -> float:
        start = now(self.device)
        work()
        return now(self.device) - start

    def compare(self, path: str, latents: Tensor) -> None:
        """The first path is the reference. Mask and polarity are held fixed, since a flip of either is no rounding."""
        latents = latents.float().cpu()
        self.reference = latents if self.reference is None else self.reference
        self.note("relative_error", path, float((latents - self.reference).norm() / self.reference.norm()))

    def run(self) -> dict[str, Any]:
        self.time_literal_and_ours()
        return self.figures

    def time_literal_and_ours(self) -> Callable[[str], None]:
        """What is returned times the literal method again, under another name."""
        fixed = replace(self.settings, glyph=GlyphSettings(polarity="dark"))
        inputs = inputs_for(self.resident("bf16"), self.pipeline, self.sample(fixed))
        literal = Literal(self.pipeline, fixed)
        mask = token_mask(central_mask(fixed.size), Rendering.token_side)

        def time_literal(path: str) -> None:
            self.note("first_image_seconds", path, self.seconds(lambda: self.compare(path, denoise())))
            self.note("seconds_per_image", path, self.seconds(denoise))

        def denoise() -> Tensor:
            return literal.denoise(inputs, mask)[0]

        time_literal("literal-eager")
        for tap in literal.taps.values():
            vars(tap).clear()  # 1.6 GB of Q, K and V, which would count towards our peaks
        self.pipeline.to("cpu", silence_dtype_warnings=True)  # as the loader leaves it
        self.time_ours()
        self.pipeline.transformer.to(self.device)
        if self.compiled:
            torch._dynamo.config.recompile_limit = 32  # Z-Image's one class of block meets many shapes
            self.pipeline.transformer.compile_repeated_blocks(fullgraph=True, dynamic=False)
        time_literal("literal-compiled")
        return time_literal

    @abstractmethod
    def time_ours(self) -> None:
        """Each in the memory that is promised for it."""

    @contextmanager
    def capped(self, precision: Precision, gigabytes: float) -> Iterator[ResidentModel]:
        cap_memory(gigabytes)
        model = self.resident(precision)
        yield model
        vars(model).clear()  # the caller's name for it outlives the block
        cap_memory(None)

    def warm_up(self, model: ResidentModel, settings: FluxSettings) -> None:
        """The decoder; and the encoders, which are pinned at their second use."""
        for text in ("TEA", "MILK"):
            model.render(Request(self.sample(replace(settings, steps=1), "flux", text=text)))

    def time_dual_stream(self, model: ResidentModel, precision: Precision) -> Rendering:
        settings = replace(self.settings, precision=precision)
        fixed = self.sample(replace(settings, glyph=GlyphSettings(polarity="dark")))
        start = now(self.device)
        with torch.inference_mode():
            self.compare(precision, model.prepare(Request(fixed, central_mask(settings.size)))().latents)
        self.note("first_image_seconds", precision, now(self.device) - start)
        self.warm_up(model, settings)
        return self.time_picture(model, precision, self.sample(settings, text=NEW_TEXT))

    def layered(self, precision: Precision, place: str = "top", text: str = NEW_TEXT) -> Sample:
        """At these places the picture's edge takes nothing off the mask."""
        settings = replace(self.settings, precision=precision, object=build(ObjectSettings, {"place": place}))
        return self.sample(settings, "layered", text=text, region="0.3,0.4,0.7,0.6")

    def time_layered(self, model: ResidentModel, precision: Precision, suffix: str = "") -> Rendering:
        path = f"layered-{precision}{suffix}"
        model.render(Request(self.layered(precision, text="JUICE")))
        rendering = self.time_picture(model, path, self.layered(precision))
        self.note("mask_share", path, float(rendering.maps["mask"].mean()))
        return rendering

    def time_picture(self, model: ResidentModel, path: str, sample: Sample, share: bool = False) -> Rendering:
        with metered(self.device) as cost:
            rendering = model.render(Request(sample, share=share))
        self.note("seconds_per_image", path, rendering.details["denoise_seconds"])
        for topic in ("encode_seconds", "decode_seconds", "passes", "offload", "peak_vram_gb", "peak_allocated_gb"):
            self.note(topic, path, (rendering.details | cost)[topic])
        return rendering
