"""The miniature's parts: FLUX's own classes, small."""

import torch
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler, FluxPipeline, FluxTransformer2DModel
from torch import nn
from transformers import CLIPTextConfig, CLIPTextModel, T5Config, T5EncoderModel

from .language import clip_tokenizer, t5_tokenizer

LATENT_CHANNELS = 8


def build_pipeline() -> FluxPipeline:
    clip = clip_tokenizer()
    t5 = t5_tokenizer()
    clip_config = CLIPTextConfig(
        vocab_size=len(clip), hidden_size=64, intermediate_size=128, num_hidden_layers=1, num_attention_heads=4,
        max_position_embeddings=clip.model_max_length,
        bos_token_id=clip.bos_token_id, eos_token_id=clip.eos_token_id, pad_token_id=clip.pad_token_id,
    )  # fmt: skip
    t5_config = T5Config(
        vocab_size=len(t5), d_model=128, d_kv=16, num_heads=8, d_ff=256, num_layers=3,
        feed_forward_proj="gated-gelu", dropout_rate=0.0,
    )  # fmt: skip
    vae = AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4, up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=(16, 32, 64, 64), layers_per_block=1, latent_channels=LATENT_CHANNELS, norm_num_groups=4,
        mid_block_add_attention=False, use_quant_conv=False, use_post_quant_conv=False, sample_size=256,
    )  # fmt: skip
    transformer = FluxTransformer2DModel(
        in_channels=4 * LATENT_CHANNELS, num_layers=4, num_single_layers=7,
        attention_head_dim=32, num_attention_heads=6, axes_dims_rope=(4, 14, 14),
        joint_attention_dim=t5_config.d_model, pooled_projection_dim=clip_config.hidden_size, guidance_embeds=True,
    )  # fmt: skip
    # FLUX.1-dev's shift at 1024², so that the paper's steps fall at the paper's noise levels.
    scheduler = FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True, base_shift=1.15, max_shift=1.15)
    pipeline = FluxPipeline(
        scheduler, vae, CLIPTextModel(clip_config), clip, T5EncoderModel(t5_config), t5, transformer
    )
    initialise(pipeline)
    return pipeline


@torch.no_grad()
def initialise(pipeline: FluxPipeline) -> None:
    for name, weight in pipeline.transformer.named_parameters():
        if ".linear." in name or name.startswith("proj_out"):
            weight.zero_()  # every block starts as the identity
    for name, weight in pipeline.text_encoder_2.named_parameters():
        if "relative_attention_bias" in name:
            weight.normal_(0, 2)  # letter order reaches FLUX through this bias alone
    embedder = pipeline.transformer.time_text_embed
    ignore_fast_features(embedder.timestep_embedder.linear_1, above=0.05)
    ignore_fast_features(embedder.guidance_embedder.linear_1, above=0.002)


def ignore_fast_features(layer: nn.Linear, above: float) -> None:
    """Hold the weights on fast sinusoids at zero: bf16 and fp32 round their phase differently."""
    half = layer.in_features // 2
    slow = (10_000 ** -(torch.arange(half) / half) <= above).repeat(2)
    layer.register_buffer("slow", slow, persistent=False)
    layer.weight.mul_(slow)
    layer.weight.register_hook(lambda gradient: gradient * layer.slow)
