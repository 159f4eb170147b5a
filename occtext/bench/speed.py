"""The literal method and ours, side by side in one process, on random weights."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from occtext.core.errors import SetupError
from occtext.core.needs import Needs
from occtext.core.records import Rendering, Runtime, Sample
from occtext.core.scenarios import make_scenario
from occtext.core.schema import build
from occtext.core.settings import FluxSettings, GlyphSettings, MaskSettings, ObjectSettings, Precision
from occtext.engine.backbone.checkpoint import LoadedCheckpoint
from occtext.engine.flux1.backbone import Flux1
from occtext.engine.ops.device import (
    choose_device,
    device_name,
    metered,
    now,
    should_compile,
    this_machine,
)
from occtext.engine.ops.linear import Fp8Linear, Linear, quantise
from occtext.render.request import Request
from occtext.render.resident import ResidentModel, token_mask
from occtext.render.variants import VARIANTS

from . import checkpoints
from .cap import cap_memory
from .reference import Literal, inputs_for

NEEDED_GB = 45  # the stock pipeline, whole, beside the literal attention matrix
TINY = FluxSettings(size=(96, 96), text_tokens=32, steps=5, mask=MaskSettings(cutoff=1))
SCENARIO = {"id": "bench", "text": "COFFEE", "scene": "a red poster", "occluder": "umbrella"}
NEW_TEXT = "COCOA"
"""Timed pictures have new prompts, so that encoding is measured."""


class StockFp8(nn.Module):
    """Row-wise FP8 for a stock layer, left to the compiler."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.quantised = Fp8Linear(Linear(layer.weight, layer.bias))

    def forward(self, x: Tensor) -> Tensor:
        return self.quantised.product(quantise(x.flatten(0, -2))).unflatten(0, x.shape[:-1])


def quantise_stock(model: Any) -> None:
    for block in (*model.transformer_blocks, *model.single_transformer_blocks):
        for name, layer in list(block.named_modules()):
            if isinstance(layer, nn.Linear) and "norm" not in name:
                block.set_submodule(name, StockFp8(layer))


def central_mask(size: tuple[int, int]) -> Image.Image:
    mask = Image.new("L", (16, 16))
    mask.paste(255, (5, 5, 11, 11))
    return mask.resize(size, Image.Resampling.BOX)


class Bench:
    def __init__(self, full: bool) -> None:
        self.device = choose_device(Runtime())
        if full and (self.device.type != "cuda" or torch.cuda.mem_get_info()[0] < NEEDED_GB * 1e9):
            raise SetupError(f"the full-size benchmark needs a GPU with {NEEDED_GB} GB free: --tiny runs anywhere")
        Needs(title="the benchmark", precision="fp8").require(this_machine(Runtime()))
        self.compiled = should_compile(Runtime(), self.device)
        self.settings = FluxSettings() if full else TINY
        self.pipeline = checkpoints.flux(full, self.device, torch.bfloat16)
        self.reference: Tensor | None = None
        self.figures: dict[str, Any] = {
            "device": device_name(self.device),
            "weights": f"random, {'of the size of FLUX.1-dev' if full else 'narrow'}",
            "torch": torch.__version__,
            "compiled": self.compiled,
        }

    def note(self, topic: str, path: str, value: Any) -> None:
        self.figures.setdefault(topic, {})[path] = value
        print(f"{path}: {topic} {value}", file=sys.stderr, flush=True)

    def sample(self, settings: FluxSettings, method: str = "dual-stream", **changes: str) -> Sample:
        recipe = VARIANTS[method].recipe(LoadedCheckpoint.of(self.pipeline), settings)
        return Sample(method, make_scenario(SCENARIO | changes), 0, recipe)

    def resident(self, precision: str) -> ResidentModel:
        return ResidentModel(Flux1(self.pipeline, precision, Runtime()))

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
            self.pipeline.transformer.compile_repeated_blocks(fullgraph=True, dynamic=False)
        time_literal("literal-compiled")
        self.pipeline.transformer.fuse_qkv_projections()
        quantise_stock(self.pipeline.transformer)
        time_literal("literal-fp8")
        return self.figures

    def time_ours(self) -> None:
        """Each in the memory that is promised for it."""
        with self.capped("bf16", 22) as model:
            whole = self.time_dual_stream(model, "bf16")
            layered = self.time_layered(model, "bf16")
        with self.capped("fp8", 14.5) as model:
            self.time_dual_stream(model, "fp8")
            self.time_layered(model, "fp8")
            self.time_picture(model, "again-fp8", self.layered("fp8", place="left"), share=True)
            self.time_dual_stream(model, "fast")
            self.time_layered(model, "fast")
        with self.capped("bf16", 11) as model:
            self.warm_up(model, self.settings)
            offloaded = self.time_picture(model, "bf16-11gb", self.sample(self.settings, text=NEW_TEXT))
            self.note("same_picture", "bf16-11gb", offloaded.image == whole.image)
            offloaded = self.time_layered(model, "bf16", suffix="-11gb")
            self.note("same_picture", "layered-bf16-11gb", offloaded.image == layered.image)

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
