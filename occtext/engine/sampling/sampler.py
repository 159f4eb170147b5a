"""Section III of the paper: the restarted dual-stream sampler.

The Base Stream never depends on the Edit Stream, so its first steps serve both passes: 64 passes, not 72.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import torch
from torch import Tensor

from occtext.core.settings import FluxSettings, Polarity
from occtext.engine.flux1.autoencoder import Grid
from occtext.engine.flux1.transformer import Conditioning, Transformer
from occtext.engine.ops.attention import KV, AttentionProbe
from occtext.engine.ops.torch_ops import finite

from .glyph import GlyphPrior
from .mask import Layout, derive_layout
from .prefix_cache import PrefixCache
from .schedule import Schedule, Stride


@dataclass(frozen=True)
class Step:
    latents: Tensor
    """After the step."""
    predicted: Tensor
    """The clean latents that the step foresaw."""
    kv: dict[int, KV]
    attention: Tensor
    polarity: Polarity | None = None


@dataclass(frozen=True)
class Denoised:
    latents: Tensor
    base: Tensor
    """The Base Stream's own picture: the lettering without the occluder."""
    polarity: Polarity | None
    layout: Layout | None = None


@dataclass(frozen=True)
class Sampler:
    """One picture's denoising. Every stream starts from the same noise z_0."""

    model: Transformer
    noise: Tensor
    grid: Grid
    schedule: Schedule
    settings: FluxSettings
    opening: PrefixCache

    def single_stream(self, prompt: Conditioning, glyphs: GlyphPrior | None) -> Denoised:
        """Plain FLUX, with the glyph prior if one is given."""
        (last,) = deque(self.base_stream(prompt, glyphs), maxlen=1)
        return Denoised(finite(last.latents), last.latents, last.polarity)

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
        """Pass A finds the mask, unless one is given. Pass B restarts and fuses the streams through it."""
        stream = self.base_stream(base, glyphs, self.settings.sites, text)
        early: deque[Step] = deque()
        layout = None
        if mask is None:
            early.extend(islice(stream, self.settings.mask.cutoff + 1))
            layout = self.reason(early, edit, glyphs, occluder)
            mask = torch.from_numpy(layout.mask)
            if preview:
                return Denoised(early[-1].predicted, early[-1].predicted, early[-1].polarity, layout)

        latents, mask = self.noise, mask.flatten().to(self.noise.device)
        for stride in self.schedule.strides():
            reference = early.popleft() if early else next(stream)  # used K/V is freed as we go
            latents = self.edit_step(latents, edit, stride, reference, mask)
        return Denoised(finite(latents), reference.latents, reference.polarity, layout)

    def base_stream(
        self,
        prompt: Conditioning,
        glyphs: GlyphPrior | None,
        sites: tuple[int, ...] = (),
        text: AttentionProbe | None = None,
    ) -> Iterator[Step]:
        """Eqs. 3 to 7: the clean trajectory, its K/V at the sites, and the text map at the cutoff."""
        window = self.settings.glyph.active_steps(self.settings.steps)
        latents = predicted = self.noise
        polarity = None
        for stride in self.schedule.strides():
            step, inputs = stride[0], latents
            if glyphs and step in window:
                polarity = polarity or glyphs.polarity(predicted)
                inputs = latents + glyphs.push(polarity)
            watch = text if step == self.settings.mask.cutoff else None
            out = self.opening.once("base", stride, partial(self.model, inputs, prompt, step, keep=sites, watch=watch))
            predicted = inputs - self.schedule.sigmas[step] * out.velocity
            latents = self.schedule.euler(
                inputs if self.settings.glyph.mode == "latent" else latents, out.velocity, stride
            )
            yield Step(latents, predicted, out.kv, out.attention, polarity)

    def reason(
        self, base: Sequence[Step], edit: Conditioning, glyphs: GlyphPrior | None, occluder: AttentionProbe
    ) -> Layout:
        """Eqs. 8 to 12: probe for the occluder under the base's K/V, which is Eq. 15 with an empty mask."""
        cutoff = self.settings.mask.cutoff
        latents, nowhere = self.noise, self.noise.new_zeros(len(self.noise), dtype=torch.bool)
        for stride in self.schedule.probe_strides(cutoff):
            step = partial(self.edit_step, latents, edit, stride, base[stride[0]], nowhere)
            latents = self.opening.once("probe", stride, step)
        probe = self.model(latents, edit, cutoff, replace=(base[cutoff].kv, nowhere), watch=occluder, stop_early=True)
        text, obj = (finite(a).view(self.grid).cpu().numpy() for a in (base[cutoff].attention, probe.attention))
        return derive_layout(text, obj, glyphs.gate.numpy() if glyphs else None, self.settings.mask)

    def edit_step(self, latents: Tensor, edit: Conditioning, stride: Stride, base: Step, mask: Tensor) -> Tensor:
        """Eqs. 13 to 16: the base's image K/V outside the mask, the Edit Stream's own inside."""
        velocity = self.model(latents, edit, stride[0], replace=(base.kv, mask)).velocity
        return self.schedule.euler(latents, velocity, stride)
