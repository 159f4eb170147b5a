"""`layered` done plainly, on stock diffusers: every token is computed, and those outside the mask are overwritten.

It is the oracle of the parity tests. It shares only the list of steps, the place and the fresh noise with the engine.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from occtext.core.settings import FluxSettings
from occtext.core.strides import layer_steps
from occtext.engine.ops.attention import KV
from occtext.engine.sampling.steering import Place

from .reference import Inputs, Literal
from .stock_models import stock_model


class PlainLayered(Literal):
    def __init__(self, pipeline: Any, settings: FluxSettings) -> None:
        blocks = len(stock_model(pipeline).blocks)
        super().__init__(pipeline, replace(settings, sites=tuple(range(blocks))))

    @torch.inference_mode()
    def into(self, base: Tensor, given: Inputs, alone: Any, place: Place, fresh: Iterator[Tensor]) -> Tensor:
        """`base` are the finished base's latents, `alone` is the object's own prompt, and `fresh` more noise."""
        settings = self.settings
        scheduler = self.scheduler(given)
        sigmas = scheduler.sigmas.tolist()
        inside = place.mask.to(base.device)
        pull = settings.layer.pull * place.pull[:, None].to(base)

        latents = given.noise
        context: dict[int, KV] = {}
        for stride, is_alone, is_forming, refresh in layer_steps(settings):
            if refresh is not None:
                for tap in self.taps.values():
                    tap.bias = None
                noisy = sigmas[refresh] * given.noise + (1 - sigmas[refresh]) * base
                self.settings = settings
                self.forward(noisy, given.base, scheduler.timesteps[refresh], given.grid, {}, inside)
                context = {layer: tap.kv for layer, tap in self.taps.items()}

            self.settings = replace(settings, guidance=settings.layer.guidance)
            prompt = alone if is_alone else given.edit
            self.set_bias(prompt, inside | (not is_alone), pull * (is_forming and not is_alone), given.occluder.tokens)
            timestep = scheduler.timesteps[stride.start]
            velocity = self.forward(latents, prompt, timestep, given.grid, context, inside)
            clean = latents.float() - sigmas[stride.start] * velocity
            share = settings.layer.fresh_noise
            noise = (1 - share**2) ** 0.5 * (clean + velocity) + share * next(fresh)
            if is_forming and place.held is not None:
                clean = torch.where(place.held.repeat(1, base.shape[1] // 4).to(base.device), base, clean)
            latents = (sigmas[stride.end] * noise + (1 - sigmas[stride.end]) * clean).to(base.dtype)
            latents = torch.where(inside[:, None], latents, base)
        self.settings = settings
        return latents

    def set_bias(self, prompt: Any, visible: Tensor, pull: Tensor, words: tuple[int, ...]) -> None:
        """Hide the image tokens that are not `visible`, and add each one's `pull` to its logits for the `words`."""
        for layer, tap in self.taps.items():
            length, image, text = self.stock.sequence(layer, prompt, len(visible))
            bias = pull.new_zeros(length, length)
            bias[:, image].masked_fill_(~visible, -torch.inf)
            if text is not None and pull.any():
                bias[image, [text + word for word in words]] = pull
            tap.bias = bias.to(self.stock.model.dtype)
