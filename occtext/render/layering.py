"""One picture of `layered`, from a finished base."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np
from torch import Tensor

from occtext.core import prompts
from occtext.core.records import Sample
from occtext.core.settings import FluxSettings
from occtext.engine.backbone.backbone import Backbone
from occtext.engine.sampling.layered import LayerPrompts, draw_layer
from occtext.engine.sampling.lettering import Lettering, find_lettering
from occtext.engine.sampling.mask import Layout, unit_range
from occtext.engine.sampling.placement import in_box, on_lettering, side_for
from occtext.engine.sampling.sampler import Denoised, Sampler
from occtext.engine.sampling.steering import Place

from .request import Request


def layer_prompts(backbone: Backbone, sample: Sample) -> LayerPrompts:
    scenario = sample.scenario
    settings: FluxSettings = sample.recipe.settings
    own = prompts.object_prompt(scenario.occluder) if settings.layer.alone_until else scenario.edit_prompt
    guidances = [settings.guidance, settings.layer.guidance, settings.layer.guidance]
    base, edit, alone = backbone.condition([scenario.base_prompt, scenario.edit_prompt, own], settings, guidances)
    words = backbone.locator(settings).occluder(scenario.edit_prompt, scenario.occluder, scenario.text)
    return LayerPrompts(base, edit, words, alone)


def with_layer(
    sampler: Sampler, base: Denoised, conditions: LayerPrompts, request: Request, mask: Tensor | None
) -> Denoised:
    """A `mask` goes before the scenario's box, and that before a place on the lettering."""
    sample = request.sample
    scenario = sample.scenario
    settings = sampler.settings
    glyphs = sampler.glyphs
    assert glyphs, "it has a glyph prior"
    lettering = Lettering(glyphs.ink.numpy() > 0, is_found=True)
    if request.backdrop:
        padding = np.subtract(glyphs.ink.shape, request.backdrop.ink.shape)
        lettering = replace(lettering, ink=np.pad(request.backdrop.ink, [(0, each) for each in padding]))
    if mask is not None:
        place = Place.of_mask(mask)
    elif scenario.at:
        place = in_box(scenario.at, settings.size, sampler.grid, glyphs.autoencoder.token_side)
    else:
        if not request.backdrop:
            lettering = find_lettering(base.latents, glyphs, len(scenario.text.splitlines()))
        side = side_for(settings.object.place, sample.seed)
        place = on_lettering(lettering.ink, scenario.text, side, settings.layer, sampler.grid)

    latents = base.latents
    if not request.preview:
        seeds = object_seeds(sample.seed, settings.layer.seed)
        noises = (glyphs.autoencoder.noise(sampler.grid, seed) for seed in seeds)
        latents = draw_layer(sampler, base.latents, conditions, place, noises)
    rows, columns = sampler.grid
    layout = Layout(
        text=unit_range(np.reshape(lettering.ink, (rows, -1, columns, len(lettering.ink) // rows)).mean((1, 3))),
        band=unit_range(sampler.as_map(place.pull)),
        object=unit_range(sampler.as_map((latents - base.latents).float().norm(dim=1))),
        mask=sampler.as_map(place.mask),
        fallback=not lettering.is_found,
    )
    return replace(base, latents=latents, layout=layout)


def object_seeds(seed: int, own: int) -> Iterator[int]:
    """That of z_0, and one for each step. They are hashes, or seed 0's second object would be seed 1's first."""
    yield hashed(f"{seed} {own}") if own else seed
    yield from (hashed(f"{seed} {own} {step}") for step in count())


def hashed(words: str) -> int:
    return int.from_bytes(hashlib.sha256(words.encode()).digest()[:7])
