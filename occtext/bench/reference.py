"""The paper read literally, on stock diffusers: 72 passes, attention processors and the whole attention matrix.

It is the oracle of the parity tests and the peer of the benchmarks. It shares only the glyph prior and the mask's
arithmetic with the engine.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from diffusers.pipelines.flux.pipeline_flux import calculate_shift
from torch import Tensor

from occtext.core.settings import FluxSettings
from occtext.engine.ops.attention import KV, AttentionProbe
from occtext.engine.sampling.glyph import GlyphPrior
from occtext.engine.sampling.mask import Layout, derive_layout

from .stock_models import Sequence, stock_model


@dataclass(frozen=True)
class Inputs:
    """One picture's inputs. Prompts are as the stock `encode_prompt` returns them."""

    base: Any
    edit: Any
    noise: Tensor
    grid: tuple[int, int]
    glyphs: GlyphPrior | None
    text: AttentionProbe
    occluder: AttentionProbe


class Literal:
    """Changes the pipeline's attention processors."""

    def __init__(self, pipeline: Any, settings: FluxSettings) -> None:
        self.pipeline = pipeline
        self.stock = stock_model(pipeline)
        self.settings = settings
        self.passes = 0
        tapped = (*settings.sites, *settings.mask.text_layers, *settings.mask.object_layers)
        self.taps = {index: self.stock.tap() for index in tapped}
        self.sequences: dict[int, Sequence] = {}
        """Of the last pass, at each tap."""
        for index, tap in self.taps.items():
            self.stock.attentions[index].set_processor(tap)

    @torch.inference_mode()
    def denoise(self, given: Inputs, mask: Tensor | None = None) -> tuple[Tensor, Layout]:
        """Pass A always runs. `mask`, if given, is used in place of what it finds."""
        maps: list[np.ndarray] = []
        for _ in self.streams(given, torch.zeros(given.grid, dtype=torch.bool), maps):
            if maps:
                break
        gate = given.glyphs.gate.numpy() if given.glyphs else None
        layout = derive_layout(maps[0], maps[1], gate, self.settings.mask)
        *_, latents = self.streams(given, torch.from_numpy(layout.mask) if mask is None else mask)
        return latents, layout

    def streams(self, given: Inputs, mask: Tensor, maps: list[np.ndarray] | None = None) -> Iterator[Tensor]:
        """Both streams from z_0, yielding the edit stream's latents after each step."""
        settings = self.settings
        glyphs = given.glyphs
        device = given.noise.device
        base_steps, edit_steps = (self.scheduler(given) for _ in range(2))
        mask = mask.flatten().to(device)
        base = edit = predicted = given.noise
        polarity = None
        for step, timestep in enumerate(base_steps.timesteps):
            inputs = base
            probing = maps is not None and step == settings.mask.cutoff
            if glyphs and settings.glyph.window[0] <= step / settings.steps <= settings.glyph.window[1]:
                polarity = polarity or glyphs.polarity(predicted)
                inputs = base + glyphs.push(polarity)
            velocity = self.forward(inputs, given.base, timestep, given.grid, {}, mask)
            predicted = inputs - base_steps.sigmas[step] * velocity
            base = base_steps.step(velocity, timestep, inputs if settings.glyph.mode == "latent" else base).prev_sample
            text_map = self.attention(given.text, given.grid) if probing else None

            kv = {site: self.taps[site].kv for site in settings.sites}
            velocity = self.forward(edit, given.edit, timestep, given.grid, kv, mask)
            edit = edit_steps.step(velocity, timestep, edit).prev_sample
            if maps is not None and text_map is not None:
                maps += [text_map, self.attention(given.occluder, given.grid)]
            yield edit

    def scheduler(self, given: Inputs) -> Any:
        scheduler = copy.deepcopy(self.pipeline.scheduler)
        steps = self.settings.steps
        limits = [
            scheduler.config[key] for key in ("base_image_seq_len", "max_image_seq_len", "base_shift", "max_shift")
        ]
        shift = calculate_shift(len(given.noise), *limits)
        scheduler.set_timesteps(sigmas=np.linspace(1, 1 / steps, steps), mu=shift, device=given.noise.device)
        scheduler.set_begin_index(0)
        return scheduler

    def forward(
        self, latents: Tensor, prompt: Any, timestep: Tensor, grid: tuple[int, int], kv: dict[int, KV], mask: Tensor
    ) -> Tensor:
        for layer, tap in self.taps.items():
            sequence = self.sequences[layer] = self.stock.sequence(layer, prompt, len(latents))
            tap.mask = mask.new_ones(sequence.length)
            if layer in kv:
                tap.mask[sequence.image] = mask  # Eq. 16
                tap.base = (resized(kv[layer][0], sequence.length), resized(kv[layer][1], sequence.length))
            else:
                attention = self.stock.attentions[layer]
                shape = (1, sequence.length, attention.heads, attention.inner_dim // attention.heads)
                unused_k, unused_v = (latents.new_empty(shape, dtype=self.stock.model.dtype) for _ in range(2))
                tap.base = (unused_k, unused_v)
        self.passes += 1
        return self.stock.velocity(latents, prompt, timestep, self.settings.guidance, grid)

    def attention(self, probe: AttentionProbe, grid: tuple[int, int]) -> np.ndarray:
        responses = []
        for layer in probe.layers:
            _, image, text = self.sequences[layer]
            tokens = [(text or 0) + token for token in probe.tokens]
            q, k = (t[0].transpose(0, 1) for t in self.taps[layer].seen)
            matrix = (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1).mean(0, dtype=torch.float32)
            to_text = matrix[image, tokens].sum(1)
            from_text = matrix[tokens, image].sum(0)
            responses.append(to_text if probe.direction == "image-to-text" else (to_text + from_text) / 2)
        return torch.stack(responses).mean(0).view(grid).cpu().numpy()


def resized(values: Tensor, length: int) -> Tensor:
    """Where prompts differ in length the text stands last, and none of it is used."""
    return values if values.shape[1] == length else F.pad(values, (0, 0, 0, 0, 0, length - values.shape[1]))


@torch.inference_mode()
def inputs_for(model: Any, pipeline: Any, sample: Any) -> Inputs:
    """The prompts and the noise come from the stock pipeline."""
    scenario = sample.scenario
    settings = sample.recipe.settings
    stock = stock_model(pipeline)
    base, edit = (stock.prompt(words, settings.text_tokens) for words in (scenario.base_prompt, scenario.edit_prompt))
    (width, height) = settings.size
    channels = pipeline.vae.config.latent_channels
    seeded = torch.Generator().manual_seed(sample.seed)
    noise = stock.noise(1, channels, height, width, torch.float32, stock.model.device, seeded)
    grid = model.backbone.autoencoder.grid(settings.size)
    return Inputs(base, edit, noise, grid, model.prior(sample), *model.probes(sample))
