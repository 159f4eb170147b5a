"""Section III of the paper: the restarted dual-stream sampler.

The Base Stream never depends on the Edit Stream, so its first steps serve both passes: 64 passes, not 72.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from occtext.core.settings import FluxSettings, Polarity
from occtext.core.strides import Stride
from occtext.engine.backbone.autoencoder import Grid
from occtext.engine.backbone.transformer import Call, Conditioning
from occtext.engine.ops.attention import KV, AttentionHook, AttentionProbe, Injection, Pass, Pull
from occtext.engine.ops.torch_ops import finite

from .glyph import GlyphPrior
from .mask import Layout, derive_layout
from .prefix_cache import PrefixCache
from .schedule import Schedule


class Model(Protocol):
    layers: int

    def together(self, calls: Sequence[Call]) -> list[Pass]:
        """From latents, a prompt and a step to the velocity, for each."""


@dataclass(frozen=True)
class Prompt:
    conditioning: Conditioning
    probe: AttentionProbe
    """For the words that the stream is about: the lettering, or the occluder."""


@dataclass(frozen=True)
class BaseStep:
    latents: Tensor
    """After the step."""
    predicted: Tensor
    """The clean latents that the step foresaw."""
    kv: dict[int, KV]
    attention: Tensor
    polarity: Polarity | None


@dataclass(frozen=True)
class Fusion:
    """How the Edit Stream is held to the base."""

    mask: Tensor
    """M: the tokens that keep their own K/V."""
    pull: Pull | None = None


@dataclass(frozen=True)
class Restart:
    """What Pass A hands to Pass B. In the paper, the Edit Stream restarts from the noise at step 0."""

    fusion: Fusion
    latents: Tensor
    step: int = 0
    layout: Layout | None = None


PassA = Callable[["Sampler", Sequence[BaseStep], Prompt], Restart]
"""Chooses the mask, given the Base Stream up to the cutoff and the edit prompt. The methods differ in this."""


@dataclass(frozen=True)
class Denoised:
    latents: Tensor
    base: Tensor
    """The Base Stream's own picture: the lettering without the occluder."""
    polarity: Polarity | None
    layout: Layout | None = None


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """One picture's denoising. Every stream starts from the same noise z_0."""

    model: Model
    noise: Tensor
    grid: Grid
    schedule: Schedule
    settings: FluxSettings
    glyphs: GlyphPrior | None
    prefix: PrefixCache

    def single_stream(self, prompt: Conditioning, pull: Pull | None = None) -> Denoised:
        """The plain model, with the glyph prior and the pull if there are any."""
        (last,) = deque(self.base_stream(prompt, pull=pull), maxlen=1)
        return Denoised(finite(last.latents), last.latents, last.polarity)

    def dual_stream(self, base: Prompt, edit: Prompt, pass_a: PassA, preview: bool = False) -> Denoised:
        """Pass A finds the mask. Pass B restarts, and fuses the two streams through it."""
        stream = self.base_stream(base.conditioning, self.settings.sites, base.probe)
        early = deque(islice(stream, self.settings.mask.cutoff + 1))
        restart = pass_a(self, early, edit)
        if preview:
            return Denoised(early[-1].predicted, early[-1].predicted, early[-1].polarity, restart.layout)

        latents = restart.latents
        for stride in self.schedule.strides():
            reference = early.popleft() if early else next(stream)  # used K/V is freed as we go
            if stride.start >= restart.step:
                latents, _ = self.edit_step(latents, edit, stride, reference, restart.fusion)
        return Denoised(finite(latents), reference.latents, reference.polarity, restart.layout)

    def base_stream(
        self,
        prompt: Conditioning,
        sites: tuple[int, ...] = (),
        text: AttentionProbe | None = None,
        pull: Pull | None = None,
    ) -> Iterator[BaseStep]:
        """Eqs. 3 to 7: the clean trajectory, its K/V at the sites, and the text map at the cutoff."""
        window = self.settings.glyph.active_steps(self.settings.steps)
        latents = predicted = self.noise
        polarity = None
        for stride in self.schedule.strides():
            step = stride.start
            inputs = latents
            if self.glyphs and step in window:
                polarity = polarity or self.glyphs.polarity(predicted)
                inputs = latents + self.glyphs.push(polarity)
            if self.settings.glyph.mode == "latent":
                latents = inputs

            probe = text if step == self.settings.mask.cutoff else None
            hook = AttentionHook(keep=sites, probe=probe, pull=self.pull_at(step, pull))
            out = self.prefix.once("base", stride, partial(self.run, inputs, prompt, step, hook))
            predicted = inputs - self.schedule.sigmas[step] * out.velocity
            latents = self.schedule.euler(latents, out.velocity, stride)
            yield BaseStep(latents, predicted, out.kv, out.attention, polarity)

    def edit_step(
        self, latents: Tensor, edit: Prompt, stride: Stride, base: BaseStep, fusion: Fusion, probe: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Eqs. 13 to 16: the base's image K/V outside the mask, the Edit Stream's own inside.

        It gives the next latents and, with `probe`, the occluder's attention map.
        """
        hook = AttentionHook(
            inject=Injection(base.kv, fusion.mask),
            probe=edit.probe if probe else None,
            pull=self.pull_at(stride.start, fusion.pull),
        )
        out = self.run(latents, edit.conditioning, stride.start, hook)
        return self.schedule.euler(latents, out.velocity, stride), out.attention

    def run(self, latents: Tensor, prompt: Conditioning, step: int, hook: AttentionHook) -> Pass:
        (out,) = self.model.together([Call(latents, prompt, step, hook)])
        return out

    def pull_at(self, step: int, pull: Pull | None) -> Pull | None:
        return pull if self.settings.object.pulls_at(step, self.settings.steps) else None

    def as_map(self, values: Tensor) -> np.ndarray:
        """A value for each token, as (row, column)."""
        return finite(values).view(self.grid).cpu().numpy()


def mask_from_attention(sampler: Sampler, base: Sequence[BaseStep], edit: Prompt) -> Restart:
    """The paper's Pass A, Eqs. 8 to 12: probe for the occluder under the base's K/V, which is Eq. 15 with no mask."""
    cutoff = sampler.settings.mask.cutoff
    nowhere = sampler.noise.new_zeros(len(sampler.noise), dtype=torch.bool)
    latents = sampler.noise
    for stride in sampler.schedule.probe_strides(cutoff):
        step = partial(sampler.edit_step, latents, edit, stride, base[stride.start], Fusion(nowhere))
        latents, _ = sampler.prefix.once("probe", stride, step)

    hook = AttentionHook(inject=Injection(base[cutoff].kv, nowhere), probe=edit.probe, only_probe=True)
    object_map = sampler.as_map(sampler.run(latents, edit.conditioning, cutoff, hook).attention)
    text_map = sampler.as_map(base[cutoff].attention)
    gate = sampler.glyphs.gate.numpy() if sampler.glyphs else None
    layout = derive_layout(text_map, object_map, gate, sampler.settings.mask)
    mask = torch.from_numpy(layout.mask).flatten().to(sampler.noise.device)
    return Restart(Fusion(mask), sampler.noise, layout=layout)


def use_mask(mask: Tensor, sampler: Sampler, base: Sequence[BaseStep], edit: Prompt) -> Restart:
    """In place of Pass A."""
    return Restart(Fusion(mask.flatten().to(sampler.noise.device)), sampler.noise)
