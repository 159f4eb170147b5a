"""`layered` done plainly, on stock diffusers: every token is computed, and those outside the mask are overwritten.

It is the oracle of the parity tests. It shares only the list of steps and the place with the engine.
"""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from occtext.core.settings import FluxSettings
from occtext.core.strides import layer_steps
from occtext.engine.ops.attention import KV
from occtext.engine.sampling.steering import Place

from .reference import Inputs, Literal


class PlainLayered(Literal):
    def __init__(self, pipeline: Any, settings: FluxSettings) -> None:
        blocks = len(pipeline.transformer.transformer_blocks) + len(pipeline.transformer.single_transformer_blocks)
        super().__init__(pipeline, replace(settings, sites=tuple(range(blocks))))

    @torch.inference_mode()
    def into(self, base: Tensor, given: Inputs, alone: tuple[Tensor, ...], place: Place) -> Tensor:
        """`base` are the finished base's latents, and `alone` is the object's own prompt."""
        settings = self.settings
        scheduler = self.scheduler(given)
        sigmas = scheduler.sigmas.tolist()
        inside = place.mask.to(base.device)
        own = F.pad(inside, (settings.text_tokens, 0), value=True)
        unseen = torch.zeros(1, len(own), device=base.device).masked_fill(~own, -torch.inf)
        pull = torch.zeros(len(own), len(own), device=base.device)
        pull[settings.text_tokens :, list(given.occluder.tokens)] = settings.layer.pull * place.pull[:, None].to(pull)

        latents = given.noise
        context: dict[int, KV] = {}
        for stride, is_alone, is_forming, refresh in layer_steps(settings):
            if refresh is not None:
                self.set_bias(None)
                noisy = sigmas[refresh] * given.noise + (1 - sigmas[refresh]) * base
                self.settings = settings
                self.forward(noisy[None], given.base, scheduler.timesteps[refresh], given.grid, {}, own)
                context = {layer: tap.seen[1:] for layer, tap in self.taps.items()}

            self.set_bias((unseen if is_alone else pull * is_forming).to(base.dtype))
            self.settings = replace(settings, guidance=settings.layer.guidance)
            prompt = alone if is_alone else given.edit
            timestep = scheduler.timesteps[stride.start]
            (velocity,) = self.forward(latents[None], prompt, timestep, given.grid, context, own)
            clean = latents.float() - sigmas[stride.start] * velocity
            noise = clean + velocity
            if is_forming and place.held is not None:
                clean = torch.where(place.held.repeat(1, base.shape[1] // 4).to(base.device), base, clean)
            latents = (sigmas[stride.end] * noise + (1 - sigmas[stride.end]) * clean).to(base.dtype)
            latents = torch.where(inside[:, None], latents, base)
        self.settings = settings
        return latents

    def set_bias(self, bias: Tensor | None) -> None:
        for tap in self.taps.values():
            tap.bias = bias
