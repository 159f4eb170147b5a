"""The literal method and ours, side by side in one process, on random weights."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from occtext.core.errors import SetupError
from occtext.core.needs import Needs
from occtext.core.records import Rendering, Runtime, Sample
from occtext.core.scenarios import make_scenario
from occtext.core.settings import FluxSettings, GlyphSettings, MaskSettings, Precision
from occtext.engine.flux1.backbone import Flux1
from occtext.engine.flux1.checkpoint import LoadedCheckpoint
from occtext.engine.ops.device import (
    choose_device,
    device_name,
    metered,
    now,
    release_memory,
    should_compile,
    this_machine,
)
from occtext.engine.ops.linear import Fp8Linear, Linear, quantise
from occtext.render.request import Request
from occtext.render.resident import ResidentModel, token_mask
from occtext.render.variants import VARIANTS

from . import checkpoints
from .reference import Literal, inputs_for

NEEDED_GB = 45  # the stock pipeline, whole, beside the literal attention matrix
TINY = FluxSettings(size=(64, 64), text_tokens=32, steps=5, mask=MaskSettings(cutoff=1))
SCENARIO = {"id": "bench", "text": "COFFEE", "scene": "a red poster", "occluder": "umbrella"}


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
        self.time_ours("bf16")
        self.time_ours("fp8", "fast")
        release_memory()
        self.pipeline.transformer.to(self.device)
        if self.compiled:
            self.pipeline.transformer.compile_repeated_blocks(fullgraph=True, dynamic=False)
        time_literal("literal-compiled")
        self.pipeline.transformer.fuse_qkv_projections()
        quantise_stock(self.pipeline.transformer)
        time_literal("literal-fp8")
        return self.figures

    def time_ours(self, *precisions: Precision) -> None:
        release_memory()
        model = self.resident(precisions[0])
        for path in precisions:
            settings = replace(self.settings, precision=path)
            fixed = self.sample(replace(settings, glyph=GlyphSettings(polarity="dark")))
            start = now(self.device)
            with torch.inference_mode():
                self.compare(path, model.prepare(Request(fixed, central_mask(settings.size)))().latents)
            self.note("first_image_seconds", path, now(self.device) - start)
            model.render(Request(self.sample(replace(settings, steps=1), "flux")))  # warms the decoder up
            with metered(self.device) as cost:  # a new prompt, so that encoding is measured
                details = model.render(Request(self.sample(settings, text="COCOA"))).details
            self.note("seconds_per_image", path, details["denoise_seconds"])
            for topic in ("encode_seconds", "decode_seconds", "passes", "peak_vram_gb", "peak_allocated_gb"):
                self.note(topic, path, (details | cost)[topic])
