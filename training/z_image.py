"""mini-z: Z-Image's own classes, small, for eight steps without guidance."""

import time
from typing import Any

import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler, ZImagePipeline, ZImageTransformer2DModel
from einops import rearrange
from torch import Tensor, nn
from transformers import Qwen3Config, Qwen3Model

from occtext.engine.z_image.transformer import PATCH, positions, rope_of
from occtext.weights.pinning import BUNDLED

from .hard_scenes import THIN_OBJECT, HardBriefs, HardPainter
from .language import TEXT_TOKENS, chat_tokenizer
from .optimise import Trainer
from .recipe import (
    DEVICE,
    DRAWN_AT_ONCE,
    GPU,
    LATENT_CHANNELS,
    TRANSFORMER_BATCH,
    encode_dataset,
    ignore_fast_features,
    noised_batch,
    train_autoencoder,
)
from .scenes import Batch, token_ids

DRAWS = 400
GRID = (16, 16)
GUIDANCE = 2.0
"""The classifier-free guidance that is trained into the weights, as it is in Z-Image-Turbo's."""


def build_pipeline() -> ZImagePipeline:
    words = chat_tokenizer([THIN_OBJECT])
    qwen = Qwen3Config(
        vocab_size=len(words), hidden_size=96, intermediate_size=192, num_hidden_layers=3, head_dim=24,
        num_attention_heads=4, num_key_value_heads=4, rope_parameters={"rope_type": "default", "rope_theta": 100.0},
    )  # fmt: skip
    transformer = ZImageTransformer2DModel(
        in_channels=LATENT_CHANNELS, dim=192, n_layers=11, n_refiner_layers=1, n_heads=6, n_kv_heads=6,
        cap_feat_dim=qwen.hidden_size, axes_dims=[8, 12, 12],
    )  # fmt: skip
    with torch.no_grad():
        for name, weight in transformer.named_parameters():
            if "adaLN" in name or "final_layer" in name:
                weight.zero_()  # every block starts as the identity
        ignore_fast_features(transformer.t_embedder.mlp[0], above=0.05)
    vae = AutoencoderKL.from_pretrained(BUNDLED["mini"] / "vae", dtype=torch.float32)  # Z-Image has FLUX.1's too
    vae.register_to_config(_name_or_path="")
    return ZImagePipeline(FlowMatchEulerDiscreteScheduler(shift=3.0), vae, Qwen3Model(qwen), words, transformer)


class RealProcessor:
    """The stock attention without its complex numbers, which do not compile."""

    def __call__(self, attn: Any, x: Tensor, freqs_cis: Tensor, **_: object) -> Tensor:
        cos, sin = freqs_cis[:, None].unbind(-1)

        def rotated(heads: Tensor) -> Tensor:
            a, b = heads.unflatten(-1, (-1, 2)).unbind(-1)
            return torch.stack([a * cos - b * sin, a * sin + b * cos], dim=-1).flatten(-2).to(v.dtype)

        q, k, v = (layer(x).unflatten(-1, (attn.heads, -1)) for layer in (attn.to_q, attn.to_k, attn.to_v))
        q, k, v = (heads.transpose(1, 2) for heads in (rotated(attn.norm_q(q)), rotated(attn.norm_k(k)), v))
        return attn.to_out[0](F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


class Batched(nn.Module):
    """The stock model takes a list of pictures, one by one. Here all have one shape."""

    def __init__(self, pipeline: ZImagePipeline) -> None:
        super().__init__()
        self.model = pipeline.transformer
        self.qwen = pipeline.text_encoder
        self.padding = pipeline.tokenizer.pad_token_id
        self.rope = rope_of(positions(TEXT_TOKENS, 0, GRID), self.model.config).to(DEVICE)
        for block in (*self.model.noise_refiner, *self.model.context_refiner, *self.model.layers):
            block.attention.set_processor(RealProcessor())
        for block in self.model.layers if GPU else ():
            block.compile(fullgraph=True, dynamic=False)

    def text(self, ids: Tensor) -> Tensor:
        states = self.qwen.embed_tokens(ids)
        places = self.qwen.rotary_emb(states, torch.arange(TEXT_TOKENS, device=DEVICE)[None])
        for layer in self.qwen.layers[:-1]:
            states = layer(states, position_embeddings=places)
        text = self.model.cap_embedder(states).where(ids[..., None] != self.padding, self.model.cap_pad_token)
        for block in self.model.context_refiner:
            text = block(text, None, self.rope[:TEXT_TOKENS])
        return text

    def forward(self, latents: Tensor, sigma: Tensor, ids: Tensor) -> Tensor:
        model = self.model
        time = model.t_embedder((1 - sigma) * model.t_scale)
        x = model.all_x_embedder[PATCH](rearrange(latents, "b n (c pixel) -> b n (pixel c)", pixel=4)).float()
        for block in model.noise_refiner:
            x = block(x, None, self.rope[TEXT_TOKENS:], time)
        x = torch.cat([self.text(ids), x], dim=1)
        for block in model.layers:
            x = block(x, None, self.rope, time)
        out = model.all_final_layer[PATCH](x[:, TEXT_TOKENS:], time)
        return -rearrange(out, "b n (pixel c) -> b n (c pixel)", pixel=4).float()


def train_transformer(pipeline: ZImagePipeline, data: Batch, deadline: float) -> None:
    velocity = Batched(pipeline)
    empty = token_ids(pipeline.tokenizer, [""]).to(DEVICE).expand(TRANSFORMER_BATCH, -1)
    unprompted = torch.arange(TRANSFORMER_BATCH, device=DEVICE)[:, None] < TRANSFORMER_BATCH // 12

    def loss(guided: bool) -> Tensor:
        index, sigma, x, target = noised_batch(data)
        predicted = velocity(x, sigma, empty.where(unprompted, data["chat"][index]))
        if (
            guided
        ):  # Model guidance (arXiv 2502.12154): at the fixed point, the prompt's effect is GUIDANCE times its own.
            free = velocity(x, sigma, empty).detach()  # with gradients on, or the blocks would compile again
            target += (1 - 1 / GUIDANCE) * (predicted.detach() - free)
        return F.mse_loss(predicted, target)

    trainer = Trainer(velocity, 2e-3, deadline - time.monotonic())
    trainer.run(lambda: loss(guided=False), until=0.8)
    trainer.run(lambda: loss(guided=True))


def train(seconds: float) -> ZImagePipeline:
    deadline = time.monotonic() + seconds
    pipeline = build_pipeline().to(DEVICE)
    pipeline.vae.to(memory_format=torch.channels_last)
    world = HardBriefs(DRAWN_AT_ONCE, {"chat": pipeline.tokenizer}), HardPainter(DEVICE)
    train_autoencoder(pipeline.vae, *world, seconds / 16)
    train_transformer(pipeline, encode_dataset(pipeline.vae, *world, DRAWS), deadline)
    return pipeline
