"""`dual-stream-plus`, which is not in the paper: put the occluder in a chosen place, rather than find where it drifts.

Its Pass A is two tries at the Edit Stream's first steps, and the better one goes on: still 64 passes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from occtext.core.settings import PLACES, ObjectSettings
from occtext.core.strides import Stride
from occtext.engine.ops.attention import Pull

from .glyph import GlyphPrior
from .mask import Layout, unit_range
from .sampler import BaseStep, Fusion, Prompt, Restart, Sampler

AUTOMATIC = ("top-right", "bottom-left", "bottom-right")
"""Corners that clip a letter and leave it readable. The top left hides what tells the first letter."""

# In radii of the object.
MARGIN = 1.1
"""From its centre to the picture's edge, at least."""
PULL_REACH = 1.2
"""Where the pull turns into a push."""
MASK_REACH = 1.6
"""Where the base's K/V take over."""


@dataclass(frozen=True)
class Place:
    """Each array has a value for every token."""

    mask: Tensor
    pull: Tensor
    """From 1 at the object's centre to −1 away from it."""
    held: Tensor | None = None
    """For `layered`: which of each token's four latent pixels follow the base while the object forms."""

    @classmethod
    def around(cls, mask: Tensor | np.ndarray, distance: Tensor | np.ndarray) -> "Place":
        """The `distance` from the object's centre is 1 where the pull turns into a push."""
        return cls(torch.as_tensor(mask), (1 - torch.as_tensor(distance) ** 3).clamp_min(-1).float())

    @classmethod
    def of_mask(cls, mask: Tensor) -> "Place":
        return cls(mask.flatten(), 2 * mask.flatten().float() - 1)

    def pull_to(self, occluder_tokens: Sequence[int], strength: float, text: Tensor) -> Pull:
        """From the image tokens here to the occluder's words in the `text`, whose own tokens are not pulled."""
        words = torch.zeros(len(text))
        words[list(occluder_tokens)] = 1
        return Pull(torch.cat([torch.zeros(len(text)), strength * self.pull]).to(text), words.to(text))


def places_on(glyphs: GlyphPrior, settings: ObjectSettings, seed: int) -> list[Place]:
    """The places to try, on the edge of the lettering's raster. Points are (x, y), in tokens."""
    ink = glyphs.ink.nonzero().flip(1) / glyphs.autoencoder.token_side
    low = ink.amin(0)
    high = ink.amax(0)
    extent = torch.tensor(glyphs.grid[::-1])
    radius = settings.size / 2 * min(glyphs.grid)
    tokens = torch.cartesian_prod(*map(torch.arange, glyphs.grid)).flip(1) + 0.5

    def at(name: str) -> Place:
        way = torch.tensor(PLACES[name])
        on_edge = (low + high) / 2 + way * (high - low) / 2
        centre = on_edge + way / max(1, math.hypot(*way)) * radius * (1 - 2 * settings.overlap)
        centre = torch.minimum(centre.clamp_min(MARGIN * radius), extent - MARGIN * radius)
        distance = (tokens - centre).norm(dim=1) / max(radius, 0.5)
        return Place.around(distance < MASK_REACH, distance / PULL_REACH)

    if settings.place != "auto":
        return [at(settings.place)]
    return [at(AUTOMATIC[(seed + turn) % len(AUTOMATIC)]) for turn in range(settings.tries)]


@dataclass(frozen=True)
class Try:
    """The Edit Stream after the cutoff, with the object pulled to one place."""

    place: Place
    fusion: Fusion
    latents: Tensor
    attention: Tensor

    def miss(self, grid: tuple[int, int]) -> float:
        """How far, in tokens, the forming object is from where it was wanted. It is read from the attention alone."""
        formed = centre_of((self.attention * self.place.mask) ** 2, grid)
        wanted = centre_of(self.place.pull.clamp_min(0), grid)
        return float(np.hypot(*(formed - wanted)))


def centre_of(weights: Tensor, grid: tuple[int, int]) -> np.ndarray:
    return np.average(np.indices(grid).reshape(2, -1), axis=1, weights=weights.numpy() + 1e-30)


def steer(places: Sequence[Place], sampler: Sampler, base: Sequence[BaseStep], edit: Prompt) -> Restart:
    """A Pass A that begins the Edit Stream at each place, and goes on where the object comes nearest to its mark."""
    tries = (begin_at(place, sampler, base, edit) for place in places)
    best = min(tries, key=lambda begun: begun.miss(sampler.grid))
    layout = Layout(
        text=unit_range(sampler.as_map(base[-1].attention)),
        band=unit_range(sampler.as_map(best.place.pull)),
        object=unit_range(sampler.as_map(best.attention)),
        mask=sampler.as_map(best.place.mask),
        fallback=False,
    )
    return Restart(best.fusion, best.latents, step=len(base), layout=layout)


def begin_at(place: Place, sampler: Sampler, base: Sequence[BaseStep], edit: Prompt) -> Try:
    cutoff = sampler.settings.mask.cutoff
    pull = place.pull_to(edit.probe.tokens, sampler.settings.object.pull, edit.conditioning.text)
    fusion = Fusion(place.mask.to(sampler.noise.device), pull)
    latents = sampler.noise
    for stride in sampler.schedule.probe_strides(cutoff):
        latents, _ = sampler.edit_step(latents, edit, stride, base[stride.start], fusion)
    last = Stride(cutoff, cutoff + 1)
    latents, attention = sampler.edit_step(latents, edit, last, base[cutoff], fusion, probe=True)
    return Try(place, fusion, latents, attention.cpu())
