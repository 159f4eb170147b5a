"""`layered`, which is not in the paper: the object is drawn into the finished base, and only its tokens are computed.

They attend to the base's K/V at every layer, as in KV-Edit (arXiv 2502.17363). Those are refreshed only a few
times, as in RegionE (2510.25590). Outside the mask, the picture's latents are the base's.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from occtext.core.strides import layer_steps
from occtext.engine.backbone.transformer import Call, Conditioning
from occtext.engine.ops.attention import KV, AttentionHook, Pull
from occtext.engine.ops.torch_ops import finite

from .sampler import Sampler
from .steering import Place


@dataclass(frozen=True)
class LayerPrompts:
    base: Conditioning
    edit: Conditioning
    occluder_tokens: tuple[int, ...]
    """In the edit prompt."""
    alone: Conditioning
    """For the first steps, in which the object sees nothing of the base."""


def draw_layer(sampler: Sampler, base: Tensor, prompts: LayerPrompts, place: Place, noises: Iterator[Tensor]) -> Tensor:
    """The picture's latents. `base` are those of the finished Base Stream, and `noises` begin with z_0."""
    schedule = sampler.schedule
    inside, outside = (tokens.nonzero()[:, 0].to(base.device) for tokens in (place.mask, ~place.mask))
    edit = prompts.edit.for_tokens(inside)
    alone = prompts.alone.for_tokens(inside)
    pull = pull_within(place, prompts, sampler.settings.layer.pull)
    held = None if place.held is None else place.held[place.mask].repeat(1, base.shape[1] // 4).to(base.device)

    latents = next(noises)[inside]
    context: dict[int, KV] = {}
    for step in layer_steps(sampler.settings):
        calls = []
        if step.refresh is not None:
            keeping = AttentionHook(keep=range(sampler.model.layers), keep_tokens=outside)
            calls.append(Call(schedule.noised(base, sampler.noise, step.refresh), prompts.base, step.refresh, keeping))
            context.clear()
            context = keeping.kept  # which fills layer by layer, just ahead of the object's pass

        hook = AttentionHook(context=context, pull=pull if step.is_forming and not step.is_alone else None)
        calls.append(Call(latents, alone if step.is_alone else edit, step.stride.start, hook))
        velocity = sampler.model.together(calls)[-1].velocity

        clean = latents.float() - schedule.sigmas[step.stride.start] * velocity.float()
        noise = clean + velocity
        if held is not None and step.is_forming:
            clean = torch.where(held, base[inside], clean)
        if fresh := sampler.settings.layer.fresh_noise:
            noise = math.sqrt(1 - fresh**2) * noise + fresh * next(noises)[inside]
        latents = schedule.noised(clean, noise, step.stride.end).to(base.dtype)
    return base.index_put((inside,), finite(latents))


def pull_within(place: Place, prompts: LayerPrompts, strength: float) -> Pull | None:
    if not strength:
        return None
    whole = place.pull_to(prompts.occluder_tokens, strength, prompts.edit.text)
    is_computed = torch.cat([torch.ones(len(whole.words), dtype=torch.bool), place.mask])
    return whole._replace(strength=whole.strength[is_computed.to(whole.strength.device)])
