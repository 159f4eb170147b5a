"""Each backbone as diffusers runs it, with an attention processor that lets the plain implementations in."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from diffusers.models.embeddings import apply_rotary_emb
from diffusers.models.transformers.transformer_flux import _get_qkv_projections
from torch import Tensor

from occtext.engine.backbone.autoencoder import Grid, pack, unpack
from occtext.engine.ops.attention import KV


class Sequence(NamedTuple):
    """What one layer attends to."""

    length: int
    image: slice
    text: int | None
    """Where it begins, if this layer has any."""


class Tap:
    """The stock processor, which also keeps its Q, K and V, and applies Eq. 15. It compiles to one graph."""

    base: KV
    mask: Tensor
    bias: Tensor | None = None
    seen: tuple[Tensor, Tensor]
    """Q and K."""
    kv: KV
    """As another stream can use them."""

    def fuse(self, k: Tensor, v: Tensor) -> KV:
        own = self.mask[:, None, None]
        self.kv = (torch.where(own, k, self.base[0]), torch.where(own, v, self.base[1]))
        return self.kv

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        self.seen = (q, k)
        q, k, v = (t.transpose(1, 2) for t in (q, k, v))
        return F.scaled_dot_product_attention(q, k, v, self.bias).transpose(1, 2).flatten(2)


class FluxTap(Tap):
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
        out = self.attend(q, *self.fuse(k, v))
        if encoder_hidden_states is None:
            return out
        n = encoder_hidden_states.shape[1]
        return attn.to_out[0](out[:, n:]), attn.to_add_out(out[:, :n])


class ZImageTap(Tap):
    """Streams share K before RoPE, since the image's place depends on the prompt's length."""

    def __call__(
        self,
        attn: Any,
        hidden_states: Tensor,
        encoder_hidden_states: None = None,
        attention_mask: None = None,
        freqs_cis: Any = None,
    ) -> Tensor:
        def rotated(x: Tensor) -> Tensor:
            pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
            return torch.view_as_real(pairs * freqs_cis[:, :, None]).flatten(3).type_as(x)

        q, k, v = (layer(hidden_states).unflatten(-1, (attn.heads, -1)) for layer in (attn.to_q, attn.to_k, attn.to_v))
        k, v = self.fuse(attn.norm_k(k), v)
        return attn.to_out[0](self.attend(rotated(attn.norm_q(q)), rotated(k), v))


class StockFlux:
    tap: type[Tap] = FluxTap

    def __init__(self, pipeline: Any) -> None:
        self.pipeline = pipeline
        self.model = pipeline.transformer
        self.blocks = [*self.model.transformer_blocks, *self.model.single_transformer_blocks]
        self.attentions = [block.attn for block in self.blocks]

    def prompt(self, words: str, limit: int) -> Any:
        return self.pipeline.encode_prompt(words, device=self.model.device, max_sequence_length=limit)

    def noise(self, *arguments: Any) -> Tensor:
        return self.pipeline.prepare_latents(*arguments)[0][0].to(self.model.dtype)

    def sequence(self, layer: int, prompt: Any, image_tokens: int) -> Sequence:
        text_tokens = prompt[0].shape[1]
        return Sequence(text_tokens + image_tokens, slice(text_tokens, None), text=0)

    def velocity(self, latents: Tensor, prompt: Any, timestep: Tensor, guidance: float, grid: Grid) -> Tensor:
        text, pooled, text_ids = prompt
        return self.model(
            hidden_states=latents[None],
            timestep=timestep[None].to(latents.dtype) / 1000,
            guidance=torch.full([1], guidance, device=latents.device),
            pooled_projections=pooled,
            encoder_hidden_states=text,
            txt_ids=text_ids,
            img_ids=self.pipeline._prepare_latent_image_ids(1, *grid, latents.device, latents.dtype),
        ).sample[0]


class StockZImage:
    tap: type[Tap] = ZImageTap

    def __init__(self, pipeline: Any) -> None:
        self.pipeline = pipeline
        self.model = pipeline.transformer
        self.blocks = [*self.model.noise_refiner, *self.model.layers]
        self.attentions = [block.attention for block in self.blocks]

    def prompt(self, words: str, limit: int) -> Any:
        return self.pipeline.encode_prompt(words, self.model.device, False, max_sequence_length=limit)[0]

    def noise(self, *arguments: Any) -> Tensor:
        return pack(self.pipeline.prepare_latents(*arguments)[0])

    def sequence(self, layer: int, prompt: Any, image_tokens: int) -> Sequence:
        image, text = (count + -count % 32 for count in (image_tokens, len(prompt[0])))
        if layer < len(self.model.noise_refiner):
            return Sequence(image, slice(image_tokens), text=None)
        return Sequence(image + text, slice(image_tokens), text=image)

    def velocity(self, latents: Tensor, prompt: Any, timestep: Tensor, guidance: float, grid: Grid) -> Tensor:
        planes = unpack(latents, grid).to(self.model.dtype)
        (out,) = self.model([planes[:, None]], (1000 - timestep[None]) / 1000, prompt).sample
        return -pack(out[:, 0].float())


def stock_model(pipeline: Any) -> StockFlux | StockZImage:
    return StockZImage(pipeline) if hasattr(pipeline.transformer, "noise_refiner") else StockFlux(pipeline)
