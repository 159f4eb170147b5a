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
from diffusers.models.embeddings import apply_rotary_emb
from diffusers.models.transformers.transformer_flux import _get_qkv_projections
from diffusers.pipelines.flux.pipeline_flux import calculate_shift
from torch import Tensor

from occtext.core.settings import FluxSettings
from occtext.engine.ops.attention import KV, AttentionProbe
from occtext.engine.sampling.glyph import GlyphPrior
from occtext.engine.sampling.mask import Layout, derive_layout


class Tap:
    """The stock processor, which also keeps its Q, K and V, and applies Eq. 15. It compiles to one graph."""

    base: KV
    mask: Tensor
    seen: tuple[Tensor, Tensor, Tensor]
    bias: Tensor | None = None

    def __call__(
        self,
        attn: Any,
        hidden_states: Tensor,
        encoder_hidden_states: Tensor | None = None,
        attention_mask: None = None,
        image_rotary_emb: Any = None,
    ) -> Any:
        projections = _get_qkv_projections(attn, hidden_states, encoder_hidden_states)
        q, k, v = (t.unflatten(-1, (attn.heads, -1)) for t in projections[:3])
        q = attn.norm_q(q)
        k = attn.norm_k(k)
        if encoder_hidden_states is not None:
            text_q, text_k, text_v = (t.unflatten(-1, (attn.heads, -1)) for t in projections[3:])
            q = torch.cat([attn.norm_added_q(text_q), q], 1)
            k = torch.cat([attn.norm_added_k(text_k), k], 1)
            v = torch.cat([text_v, v], 1)
        q, k = (apply_rotary_emb(t, image_rotary_emb, sequence_dim=1) for t in (q, k))
        k, v = (torch.where(self.mask[:, None, None], own, base) for own, base in zip((k, v), self.base, strict=True))
        self.seen = (q, k, v)
        q, k, v = (t.transpose(1, 2) for t in (q, k, v))
        out = F.scaled_dot_product_attention(q, k, v, self.bias).transpose(1, 2).flatten(2)
        if encoder_hidden_states is None:
            return out
        n = encoder_hidden_states.shape[1]
        return attn.to_out[0](out[:, n:]), attn.to_add_out(out[:, :n])


@dataclass(frozen=True)
class Inputs:
    """One picture's inputs. Prompts are as the stock `encode_prompt` returns them."""

    base: tuple[Tensor, ...]
    edit: tuple[Tensor, ...]
    noise: Tensor
    grid: tuple[int, int]
    glyphs: GlyphPrior | None
    text: AttentionProbe
    occluder: AttentionProbe


class Literal:
    """Changes the pipeline's attention processors."""

    def __init__(self, pipeline: Any, settings: FluxSettings) -> None:
        self.pipeline = pipeline
        self.model = pipeline.transformer
        self.settings = settings
        self.passes = 0
        blocks = [*self.model.transformer_blocks, *self.model.single_transformer_blocks]
        self.taps = {i: Tap() for i in (*settings.sites, *settings.mask.text_layers, *settings.mask.object_layers)}
        for index, tap in self.taps.items():
            blocks[index].attn.set_processor(tap)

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
        return latents[0], layout

    def streams(self, given: Inputs, mask: Tensor, maps: list[np.ndarray] | None = None) -> Iterator[Tensor]:
        """Both streams from z_0, yielding the edit stream's latents after each step."""
        settings = self.settings
        glyphs = given.glyphs
        device = given.noise.device
        base_steps, edit_steps = (self.scheduler(given) for _ in range(2))
        mask = F.pad(mask.flatten(), (settings.text_tokens, 0), value=True).to(device)  # Eq. 16
        base = edit = predicted = given.noise[None]
        polarity = None
        for step, timestep in enumerate(base_steps.timesteps):
            inputs = base
            probing = maps is not None and step == settings.mask.cutoff
            if glyphs and settings.glyph.window[0] <= step / settings.steps <= settings.glyph.window[1]:
                polarity = polarity or glyphs.polarity(predicted[0])
                inputs = base + glyphs.push(polarity)
            velocity = self.forward(inputs, given.base, timestep, given.grid, {}, mask)
            predicted = inputs - base_steps.sigmas[step] * velocity
            base = base_steps.step(velocity, timestep, inputs if settings.glyph.mode == "latent" else base).prev_sample
            text_map = self.attention(given.text, given.grid) if probing else None

            kv = {site: self.taps[site].seen[1:] for site in settings.sites}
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
        self,
        latents: Tensor,
        prompt: tuple[Tensor, ...],
        timestep: Tensor,
        grid: tuple[int, int],
        kv: dict[int, KV],
        mask: Tensor,
    ) -> Tensor:
        config = self.model.config
        own = torch.ones_like(mask)
        shape = (1, len(mask), config.num_attention_heads, config.attention_head_dim)
        unused = (latents.new_empty(shape), latents.new_empty(shape))
        for index, tap in self.taps.items():
            tap.base, tap.mask = (kv[index], mask) if index in kv else (unused, own)
        self.passes += 1
        text, pooled, text_ids = prompt
        return self.model(
            hidden_states=latents,
            timestep=timestep[None].to(latents.dtype) / 1000,
            guidance=torch.full([1], self.settings.guidance, device=latents.device),
            pooled_projections=pooled,
            encoder_hidden_states=text,
            txt_ids=text_ids,
            img_ids=self.pipeline._prepare_latent_image_ids(1, *grid, latents.device, latents.dtype),
        ).sample

    def attention(self, probe: AttentionProbe, grid: tuple[int, int]) -> np.ndarray:
        responses = []
        tokens = list(probe.tokens)
        n = self.settings.text_tokens
        for layer in probe.layers:
            q, k, _ = (t[0].transpose(0, 1) for t in self.taps[layer].seen)
            matrix = (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1).mean(0, dtype=torch.float32)
            to_text = matrix[n:, tokens].sum(1)
            from_text = matrix[tokens, n:].sum(0)
            responses.append(to_text if probe.direction == "image-to-text" else (to_text + from_text) / 2)
        return torch.stack(responses).mean(0).view(grid).cpu().numpy()


@torch.inference_mode()
def inputs_for(model: Any, pipeline: Any, sample: Any) -> Inputs:
    """The prompts and the noise come from the stock pipeline."""
    scenario = sample.scenario
    settings = sample.recipe.settings
    device = pipeline.transformer.device
    base, edit = (
        pipeline.encode_prompt(prompt, device=device, max_sequence_length=settings.text_tokens)
        for prompt in (scenario.base_prompt, scenario.edit_prompt)
    )
    (width, height) = settings.size
    channels = pipeline.vae.config.latent_channels
    seeded = torch.Generator().manual_seed(sample.seed)
    noise, _ = pipeline.prepare_latents(1, channels, height, width, torch.float32, device, seeded)
    grid = model.backbone.autoencoder.grid(settings.size)
    return Inputs(base, edit, noise[0].to(base[0].dtype), grid, model.prior(sample), *model.probes(sample))
