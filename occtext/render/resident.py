"""A FLUX held on a device, turning samples into pictures."""

import copy
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from occtext.core import raster
from occtext.core.errors import InputError
from occtext.core.keys import digest
from occtext.core.needs import Needs
from occtext.core.records import Box, Recipe, Rendering, Runtime, Sample, Scenario
from occtext.core.settings import FP8_PRECISIONS, FluxSettings, GlyphSettings, Polarity
from occtext.core.token_spans import Locator, without_length_limit
from occtext.engine.flux1 import memory
from occtext.engine.flux1.autoencoder import Autoencoder, Grid, unpack
from occtext.engine.flux1.checkpoint import Checkpoint
from occtext.engine.flux1.loading import load_flux
from occtext.engine.flux1.transformer import Conditioning, Transformer
from occtext.engine.ops.attention import AttentionProbe
from occtext.engine.ops.cuda_graphs import CudaGraphs
from occtext.engine.ops.device import choose_device, memory_budget, now, should_compile, this_machine
from occtext.engine.ops.offload import streamed
from occtext.engine.ops.threads import one_thread
from occtext.engine.ops.torch_ops import TorchOps, finite
from occtext.engine.sampling.glyph import GlyphPrior
from occtext.engine.sampling.mask import unit_range
from occtext.engine.sampling.prefix_cache import PrefixCache
from occtext.engine.sampling.sampler import Denoised, Sampler
from occtext.engine.sampling.schedule import Schedule
from occtext.engine.sampling.steering import SteeredSampler

from .variants import VARIANTS

STREAMS_KEPT = 32


class ResidentModel:
    """Serves every variant, and any settings but the precision."""

    def __init__(self, pipeline: Any, precision: str, runtime: Runtime) -> None:
        Needs(title="FLUX", precision=precision).require(this_machine(runtime))
        self.device = choose_device(runtime)
        self.budget = memory_budget(runtime, self.device)
        self.config, self.scheduler = pipeline.transformer.config, pipeline.scheduler
        self.clip, self.clip_tokenizer = pipeline.text_encoder, pipeline.tokenizer
        self.t5, self.t5_tokenizer = pipeline.text_encoder_2, pipeline.tokenizer_2
        self.tokenizer = without_length_limit(self.t5_tokenizer.backend_tokenizer.to_str())
        self.autoencoder = Autoencoder(copy.deepcopy(pipeline.vae).to(self.device))
        self.compiled = should_compile(runtime, self.device)
        replay = CudaGraphs(self.device) if self.compiled else None
        self.model = Transformer(pipeline.transformer, self.device, arithmetic(precision, self.compiled), replay)
        if precision not in FP8_PRECISIONS and pipeline.transformer.device.type == "cuda":
            self.budget += sum(self.model.block_bytes)  # the caller's own copy of the blocks serves
        # Samples arrive by scenario, so these need only hold one scenario's worth.
        self.condition = lru_cache(maxsize=2)(self._condition)
        self.glyphs = lru_cache(maxsize=4)(self._glyphs)
        self.opening = lru_cache(maxsize=1)(lambda key, steps: PrefixCache(self.device, steps))
        self.finished: dict[str, Denoised] = {}

    @classmethod
    def load(cls, recipe: Recipe, runtime: Runtime) -> "ResidentModel":
        checkpoint = Checkpoint(recipe.weights)
        checkpoint.needs(recipe.settings).require(this_machine(runtime))
        return cls(load_flux(checkpoint, recipe.precision), recipe.precision, runtime)

    @torch.inference_mode()
    def render(
        self, sample: Sample, share: bool = False, mask: Image.Image | None = None, preview: bool = False
    ) -> Rendering:
        """With `share`, a single-stream variant takes a dual one's Base Stream, and a dual one another's opening."""
        settings: FluxSettings = sample.recipe.settings
        start, passes = now(self.device), self.model.passes
        opening = self.opening(*opening_key(sample)) if share and VARIANTS[sample.method].dual else None
        opened, denoise = bool(opening and opening.kept), self.prepare(sample, mask, preview, opening)
        prepared, key = now(self.device), base_stream_key(sample)
        shared = share and not VARIANTS[sample.method].dual and key in self.finished
        result = self.finished[key] if shared else denoise()
        if not preview:
            recent = dict(list(self.finished.items())[-STREAMS_KEPT:])
            self.finished = recent | {key: Denoised(result.base, result.base, result.polarity)}
        denoised = now(self.device)
        image = self.decode(result.latents, settings.size)

        maps = {name: getattr(result.layout, name) for name in ("text", "band", "object", "mask") if result.layout}
        details = {
            "encode_seconds": prepared - start,
            "denoise_seconds": denoised - prepared,
            "decode_seconds": now(self.device) - denoised,
            "passes": self.model.passes - passes,
            "polarity": result.polarity,
            "fallback": result.layout.fallback if result.layout else None,
            "offload": self.offload_plan(),
            "compiled": self.compiled,
        }
        return Rendering(image, maps, details, shared or opened, self.autoencoder.token_side)

    def prepare(
        self, sample: Sample, mask: Image.Image | None = None, preview: bool = False, opening: PrefixCache | None = None
    ) -> Callable[[], Denoised]:
        """Place the weights and encode the prompts. What is returned only denoises."""
        scenario, variant = sample.scenario, VARIANTS[sample.method]
        sampler, glyphs = self.sampler(sample, opening or PrefixCache(self.device)), self.prior(sample)
        first = self.prompt(getattr(scenario, variant.prompt), sampler.settings)
        if not variant.dual:
            return lambda: sampler.single_stream(first, glyphs)
        edit = self.prompt(scenario.edit_prompt, sampler.settings)
        text, occluder = self.watches(scenario, sampler.settings)
        given = None if mask is None else token_mask(mask, self.autoencoder.token_side)
        return lambda: sampler.dual_stream(first, edit, glyphs, text, occluder, given, preview)

    def sampler(self, sample: Sample, opening: PrefixCache) -> Sampler:
        settings: FluxSettings = sample.recipe.settings
        room = self.budget - memory.working_bytes(settings, self.config, self.autoencoder.config)
        self.model.place(memory.resident_blocks(self.model.block_bytes, room))
        grid = self.autoencoder.grid(settings.size)
        schedule = Schedule.of(self.scheduler, settings.steps, grid[0] * grid[1], settings.precision == "fast")
        parts = (self.model, self.autoencoder.noise(grid, sample.seed), grid, schedule, settings, opening)
        return SteeredSampler(*parts, sample.seed) if VARIANTS[sample.method].steered else Sampler(*parts)

    def watches(self, scenario: Scenario, settings: FluxSettings) -> tuple[AttentionProbe, AttentionProbe]:
        locator, mask = Locator(self.tokenizer, settings.text_tokens), settings.mask
        text = locator.text(scenario.base_prompt, scenario.text, mask.text_anchor)
        occluder = locator.occluder(scenario.edit_prompt, scenario.occluder, scenario.text)
        return (
            AttentionProbe(text, mask.text_layers, mask.text_direction),
            AttentionProbe(occluder, mask.object_layers, mask.object_direction),
        )

    def prompt(self, prompt: str, settings: FluxSettings) -> Conditioning:
        grid = self.autoencoder.grid(settings.size)
        return self.condition(prompt, settings.text_tokens, settings.steps, settings.guidance, grid)

    @one_thread()
    def _condition(self, prompt: str, text_tokens: int, steps: int, guidance: float, grid: Grid) -> Conditioning:
        def ids(tokenizer: Any, length: int) -> Tensor:
            encoded = tokenizer(prompt, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
            return encoded.input_ids.to(self.device)

        with streamed(self.clip, self.device), streamed(self.t5, self.device):
            pooled = self.clip(ids(self.clip_tokenizer, self.clip_tokenizer.model_max_length)).pooler_output[0]
            text = self.t5(ids(self.t5_tokenizer, text_tokens)).last_hidden_state[0]
        sigmas, dtype = Schedule.of(self.scheduler, steps, grid[0] * grid[1]).sigmas, self.autoencoder.stock.dtype
        return self.model.condition(text.to(dtype), pooled.to(dtype), sigmas, guidance, grid)

    def prior(self, sample: Sample) -> GlyphPrior | None:
        scenario, settings, font = sample.scenario, sample.recipe.settings, sample.recipe.font
        return self.glyphs(scenario.text, scenario.region, settings.size, font, settings.glyph) if font else None

    @torch.inference_mode()
    def prior_picture(self, sample: Sample, polarity: Polarity | None) -> np.ndarray | None:
        """The size of the injected prior at each latent pixel, in [0, 1]."""
        glyphs = self.prior(sample)
        if not glyphs or not polarity:
            return None
        return unit_range(unpack(glyphs.push(polarity), glyphs.grid).float().norm(dim=0).cpu().numpy())

    def _glyphs(self, text: str, region: Box, size: tuple[int, int], font: bytes, glyph: GlyphSettings) -> GlyphPrior:
        ink = torch.from_numpy(np.asarray(raster.rasterise(text, region, size, font)) > 0)
        return GlyphPrior(ink, region, self.autoencoder, glyph)

    @torch.inference_mode()
    def decode(self, latents: Tensor, size: tuple[int, int]) -> Image.Image:
        with self.autoencoder.releasing_cache():
            picture = finite(self.autoencoder.decode(unpack(latents, self.autoencoder.grid(size))))
        pixels = ((picture / 2 + 0.5).clamp(0, 1).float() * 255).round().byte()
        return Image.fromarray(pixels[:, : size[1], : size[0]].permute(1, 2, 0).contiguous().cpu().numpy())

    def offload_plan(self) -> str:
        if self.device.type == "cpu":
            return "none"
        visitors = len(self.model.blocks) - self.model.resident
        return "text encoders, modulation" + (f", {visitors} blocks" if visitors else "")


def arithmetic(precision: str, compiled: bool) -> TorchOps:
    fp8 = precision in FP8_PRECISIONS
    if not compiled:
        return TorchOps(fp8)
    from occtext.engine.ops.triton_ops import TritonOps

    return TritonOps(fp8)


def base_stream_key(sample: Sample) -> str:
    """The same for a dual variant and for the single one that is its Base Stream."""
    variant, scenario, settings = VARIANTS[sample.method], sample.scenario, sample.recipe.settings
    glyphs = (scenario.text, scenario.region, settings.glyph, hash(sample.recipe.font)) if variant.glyphs else None
    return digest(getattr(scenario, variant.prompt), sample.seed, sampling_of(settings), glyphs)


def opening_key(sample: Sample) -> tuple[str, int]:
    """The same for dual variants that agree until the glyph window or the cutoff, and the steps until then."""
    scenario, settings = sample.scenario, sample.recipe.settings
    steps = min([settings.mask.cutoff, *settings.glyph.active_steps(settings.steps)])
    return digest(scenario.base_prompt, scenario.edit_prompt, sample.seed, sampling_of(settings), settings.sites), steps


def sampling_of(settings: FluxSettings) -> tuple[object, ...]:
    return settings.size, settings.steps, settings.guidance, settings.text_tokens, settings.precision


def token_mask(mask: Image.Image, token_side: int) -> Tensor:
    """The tokens that are mostly white, where the occluder may appear. Those at the edges may be cut short."""
    tokens = torch.from_numpy(np.asarray(mask.reduce(token_side)) > 127)
    if not tokens.any():
        raise InputError("the mask has no white patch of 16 pixels or more for the occluder to appear in")
    return tokens
