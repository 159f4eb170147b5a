"""A model held on a device, turning requests into pictures."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from occtext.core import raster
from occtext.core.errors import InputError
from occtext.core.recent import Recent
from occtext.core.records import Recipe, Rendering, Runtime, Sample
from occtext.core.settings import FluxSettings
from occtext.engine.backbone.backbone import Backbone
from occtext.engine.backbone.checkpoint import Checkpoint
from occtext.engine.ops.attention import AttentionProbe
from occtext.engine.ops.device import now
from occtext.engine.sampling.glyph import GlyphPrior
from occtext.engine.sampling.layered import LayerPrompts
from occtext.engine.sampling.prefix_cache import PrefixCache
from occtext.engine.sampling.sampler import Denoised, Model, PassA, Prompt, Sampler, mask_from_attention, use_mask
from occtext.engine.sampling.schedule import Schedule
from occtext.engine.sampling.steering import Place, places_on, steer

from .layering import layer_prompts, with_layer
from .metering import MeteredModel
from .request import Request
from .variants import VARIANTS

PRIORS_KEPT = 4
BASE_STREAMS_KEPT = 32


class ResidentModel:
    """Serves every variant, and any settings but the weights and the precision."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.priors: Recent[GlyphPrior] = Recent(PRIORS_KEPT)
        self.base_streams: Recent[Denoised] = Recent(BASE_STREAMS_KEPT)
        self.prefixes: Recent[PrefixCache] = Recent(1)

    @classmethod
    def load(cls, recipe: Recipe, runtime: Runtime) -> "ResidentModel":
        return cls(Checkpoint(recipe.weights).load(recipe.settings, runtime))

    @torch.inference_mode()
    def render(self, request: Request) -> Rendering:
        sample = request.sample
        device = self.backbone.device
        model = MeteredModel(self.backbone.transformer, request)

        start = now(device)
        denoise = self.prepare(request, model)
        prepared = now(device)
        result = denoise()
        denoised = now(device)
        image = self.backbone.decode(result.latents, sample.recipe.settings.size)

        details = {
            "encode_seconds": prepared - start,
            "denoise_seconds": denoised - prepared,
            "decode_seconds": now(device) - denoised,
            "passes": model.passes,
            "polarity": result.polarity,
            "fallback": result.layout.fallback if result.layout else None,
            "offload": self.backbone.offload_plan(),
            "compiled": self.backbone.compiled,
        }
        return Rendering(
            image,
            maps=result.layout.maps() if result.layout else {},
            details=details,
            shared=model.passes < model.planned,
            token_side=self.backbone.autoencoder.token_side,
        )

    def prepare(self, request: Request, model: MeteredModel | None = None) -> Callable[[], Denoised]:
        """Place the weights and encode the prompts. What is returned only denoises."""
        sample = request.sample
        scenario = sample.scenario
        settings = sample.recipe.settings
        variant = VARIANTS[sample.method]
        model = model or MeteredModel(self.backbone.transformer, request)
        self.backbone.make_room(settings)
        sampler = self.sampler(request, model)
        if variant.layered:
            return partial(self.layered, request, sampler, layer_prompts(self.backbone, sample), model)
        if variant.dual:
            conditions = self.backbone.condition([scenario.base_prompt, scenario.edit_prompt], settings)
            base, edit = map(Prompt, conditions, self.probes(sample))
            return partial(self.dual_stream, request, sampler, base, edit)

        (prompt,) = self.backbone.condition([getattr(scenario, variant.prompt)], settings)
        pull = None
        if variant.steered:
            words = self.backbone.locator(settings).occluder(scenario.edit_prompt, scenario.occluder, scenario.text)
            pull = self.places(sample)[0].pull_to(words, settings.object.pull, prompt.text)
        return partial(self.base_stream, request, partial(sampler.single_stream, prompt, pull))

    def base_stream(self, request: Request, denoise: Callable[[], Denoised]) -> Denoised:
        """A recent one, if it may be shared."""
        key = VARIANTS[request.sample.method].base_stream_key(request.sample)
        result = self.base_streams.get(key, denoise) if request.share else denoise()
        self.base_streams.put(key, result)
        return result

    def dual_stream(self, request: Request, sampler: Sampler, base: Prompt, edit: Prompt) -> Denoised:
        result = sampler.dual_stream(base, edit, self.pass_a(request), request.preview)
        if not request.preview:
            key = VARIANTS[request.sample.method].base_stream_key(request.sample)
            self.base_streams.put(key, replace(result, latents=result.base, layout=None))
        return result

    def layered(self, request: Request, sampler: Sampler, prompts: LayerPrompts, model: MeteredModel) -> Denoised:
        def draw_base() -> Denoised:
            if self.backbone.waits_for_bus and sampler.glyphs:
                sampler.glyphs.prepare()
                self.backbone.make_room(sampler.settings, base_only=True)  # blocks take the K/V's room
            return sampler.single_stream(prompts.base)

        if request.backdrop:
            latents = self.backbone.encode_picture(request.backdrop.image)
            base = Denoised(latents, latents, polarity=None)
        else:
            base = self.base_stream(request, draw_base)
        model.spared = len(sampler.schedule.strides()) - model.passes
        self.backbone.make_room(sampler.settings)
        return with_layer(sampler, base, prompts, request, self.own_mask(request))

    def own_mask(self, request: Request) -> Tensor | None:
        return token_mask(request.mask, self.backbone.autoencoder.token_side) if request.mask else None

    def sampler(self, request: Request, model: Model) -> Sampler:
        settings: FluxSettings = request.sample.recipe.settings
        autoencoder = self.backbone.autoencoder
        grid = autoencoder.grid(settings.size)
        return Sampler(
            model=model,
            noise=autoencoder.noise(grid, request.sample.seed),
            grid=grid,
            schedule=Schedule(self.backbone.sigmas(settings), fast=settings.precision == "fast"),
            settings=settings,
            glyphs=self.prior(request.sample),
            prefix=self.prefix_cache(request),
        )

    def pass_a(self, request: Request) -> PassA:
        sample = request.sample
        mask = self.own_mask(request)
        if not VARIANTS[sample.method].steered:
            return mask_from_attention if mask is None else partial(use_mask, mask)
        if mask is not None:
            return partial(steer, [Place.of_mask(mask)])
        return partial(steer, self.places(sample))

    def places(self, sample: Sample) -> list[Place]:
        glyphs = self.prior(sample)
        assert glyphs, "the lettering's place comes from its raster"
        return places_on(glyphs, sample.recipe.settings.object, sample.seed)

    def prefix_cache(self, request: Request) -> PrefixCache:
        sample = request.sample
        variant = VARIANTS[sample.method]
        if not (request.share and variant.dual):
            return PrefixCache(self.backbone.device, steps=0)
        steps = sample.recipe.settings.steps_before_method()
        return self.prefixes.get((variant.prefix_key(sample), steps), lambda: PrefixCache(self.backbone.device, steps))

    def probes(self, sample: Sample) -> tuple[AttentionProbe, AttentionProbe]:
        """For the lettering in the base prompt, and for the occluder in the edit prompt."""
        scenario = sample.scenario
        mask = sample.recipe.settings.mask
        locator = self.backbone.locator(sample.recipe.settings)
        text = locator.text(scenario.base_prompt, scenario.text, mask.text_anchor)
        occluder = locator.occluder(scenario.edit_prompt, scenario.occluder, scenario.text)
        return (
            AttentionProbe(text, mask.text_layers, mask.text_direction),
            AttentionProbe(occluder, mask.object_layers, mask.object_direction),
        )

    def prior(self, sample: Sample) -> GlyphPrior | None:
        if not (font := sample.recipe.font):
            return None
        scenario = sample.scenario
        settings: FluxSettings = sample.recipe.settings
        lettering = (scenario.text, scenario.region, settings.size, font)

        def make() -> GlyphPrior:
            ink = torch.from_numpy(np.asarray(raster.rasterise(*lettering)) > 0)
            return GlyphPrior(ink, scenario.region, self.backbone.autoencoder, settings.glyph)

        return self.priors.get((lettering, settings.glyph), make)


def token_mask(mask: Image.Image, token_side: int) -> Tensor:
    """The tokens that are mostly white, where the occluder may appear. Those at the edges may be cut short."""
    tokens = torch.from_numpy(np.asarray(mask.reduce(token_side)) > 127)
    if not tokens.any():
        raise InputError(f"the mask has no white patch of {token_side} pixels or more for the occluder to appear in")
    return tokens
