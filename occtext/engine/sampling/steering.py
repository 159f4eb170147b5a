"""`dual-stream-plus`, which is not in the paper: put the occluder in a chosen place, rather than find where it drifts.

The paper's probe becomes two tries at the Edit Stream's first steps, and the better one goes on: still 64 passes.
"""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from occtext.core.settings import PLACES, ObjectSettings
from occtext.engine.flux1.transformer import Conditioning
from occtext.engine.ops.attention import AttentionProbe, Pull
from occtext.engine.ops.torch_ops import finite

from .glyph import GlyphPrior
from .mask import Layout, unit_range
from .sampler import Denoised, Sampler, Step
from .schedule import Stride

AUTOMATIC = ("top-right", "bottom-left", "bottom-right")
"""Corners that clip a letter and leave it readable. The top left hides what tells the first letter."""
MARGIN = 1.1
PULL_REACH, MASK_REACH = 1.2, 1.6
"""In radii of the object: where the pull turns into a push, and where the base's K/V take over."""


@dataclass(frozen=True)
class Place:
    """Each array has a value for every token."""

    mask: Tensor
    pull: Tensor
    """From 1 at the object's centre to −1 away from it."""


def places(glyphs: GlyphPrior, settings: ObjectSettings, seed: int) -> list[Place]:
    rows, columns = glyphs.ink.nonzero().T / glyphs.autoencoder.token_side
    low, high = torch.stack([columns.min(), rows.min()]), torch.stack([columns.max(), rows.max()])
    extent, radius = torch.tensor(glyphs.grid[::-1]), settings.size / 2 * min(glyphs.grid)
    tokens = torch.cartesian_prod(*map(torch.arange, glyphs.grid)).flip(1) + 0.5

    def at(name: str) -> Place:
        way = torch.tensor(PLACES[name])
        on_edge = (low + high) / 2 + way * (high - low) / 2
        centre = on_edge + way / max(1, math.hypot(*way)) * radius * (1 - 2 * settings.overlap)
        centre = torch.minimum(centre.clamp_min(MARGIN * radius), extent - MARGIN * radius)
        distance = (tokens - centre).norm(dim=1) / max(radius, 0.5)
        return Place(distance < MASK_REACH, (1 - (distance / PULL_REACH) ** 3).clamp_min(-1))

    if settings.place != "auto":
        return [at(settings.place)]
    return [at(AUTOMATIC[(seed + turn) % len(AUTOMATIC)]) for turn in range(settings.tries)]


@dataclass(frozen=True)
class Attempt:
    place: Place
    latents: Tensor
    attention: Tensor


@dataclass(frozen=True)
class SteeredSampler(Sampler):
    seed: int

    def dual_stream(
        self,
        base: Conditioning,
        edit: Conditioning,
        glyphs: GlyphPrior | None,
        text: AttentionProbe,
        occluder: AttentionProbe,
        mask: Tensor | None = None,
        preview: bool = False,
    ) -> Denoised:
        assert glyphs, "the lettering's place comes from its raster"
        cutoff = self.settings.mask.cutoff
        stream = self.base_stream(base, glyphs, self.settings.sites, text)
        early = list(islice(stream, cutoff + 1))
        given = None if mask is None else [Place(mask.flatten(), 2 * mask.flatten().float() - 1)]
        candidates = given or places(glyphs, self.settings.object, self.seed)
        best = min((self.attempt(place, early, edit, occluder) for place in candidates), key=self.miss)

        maps = (early[-1].attention, best.place.pull, best.attention)
        text_map, pull, found = (unit_range(finite(m).view(self.grid).cpu().numpy()) for m in maps)
        layout = Layout(text_map, pull, found, best.place.mask.view(self.grid).numpy(), fallback=False)
        reference, latents = early.pop(), best.latents
        if preview:
            return Denoised(reference.predicted, reference.predicted, reference.polarity, layout)
        early.clear()
        inside, steering = self.controls(best.place, occluder)
        for stride, reference in zip(self.schedule.strides()[cutoff + 1 :], stream, strict=True):
            latents, _ = self.steered_step(latents, edit, stride, reference, inside, steering)
        return Denoised(finite(latents), reference.latents, reference.polarity, layout)

    def attempt(self, place: Place, base: list[Step], edit: Conditioning, occluder: AttentionProbe) -> Attempt:
        cutoff, latents, controls = len(base) - 1, self.noise, self.controls(place, occluder)
        for stride in self.schedule.probe_strides(cutoff):
            latents, _ = self.steered_step(latents, edit, stride, base[stride[0]], *controls)
        latents, attention = self.steered_step(latents, edit, (cutoff, cutoff + 1), base[-1], *controls, occluder)
        return Attempt(place, latents, attention.cpu())

    def miss(self, attempt: Attempt) -> float:
        """How far, in tokens, the forming object is from where it was wanted. It is read from the attention alone."""
        tokens = np.indices(self.grid).reshape(2, -1)
        formed, wanted = (attempt.attention * attempt.place.mask) ** 2, attempt.place.pull.clamp_min(0)
        centres = [np.average(tokens, axis=1, weights=weights.numpy() + 1e-30) for weights in (formed, wanted)]
        return float(np.hypot(*(centres[0] - centres[1])))

    def controls(self, place: Place, occluder: AttentionProbe) -> tuple[Tensor, Pull]:
        """The mask, and the pull from image tokens to the occluder's words."""
        words = torch.zeros(self.settings.text_tokens)
        strength = torch.cat([words, self.settings.object.pull * place.pull])
        words[list(occluder.tokens)] = 1
        return place.mask.to(self.noise.device), Pull(strength.to(self.noise), words.to(self.noise))

    def steered_step(
        self,
        latents: Tensor,
        edit: Conditioning,
        stride: Stride,
        base: Step,
        mask: Tensor,
        pull: Pull,
        watch: AttentionProbe | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The pull ends once the object has formed: kept on, it distorts the details."""
        last_step = self.settings.object.pull_until * self.settings.steps
        pulling = last_step > 0 and stride[0] <= last_step
        out = self.model(latents, edit, stride[0], replace=(base.kv, mask), watch=watch, pull=pull if pulling else None)
        return self.schedule.euler(latents, out.velocity, stride), out.attention
