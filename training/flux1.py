"""mini-flux: FLUX's own classes, small."""

import time

import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler, FluxPipeline, FluxTransformer2DModel
from torch import Tensor, nn
from transformers import CLIPTextConfig, CLIPTextModel, T5Config, T5EncoderModel

from .language import clip_tokenizer, t5_tokenizer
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
from .scenes import Batch, Briefs, Painter, token_ids

DRAWS = 700
MAX_GUIDANCE = 4.0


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


def train_transformer(pipeline: FluxPipeline, data: Batch, seconds: float) -> None:
    transformer = pipeline.transformer
    batch = TRANSFORMER_BATCH
    half = TRANSFORMER_BATCH // 2
    empty_clip, empty_t5 = (token_ids(t, [""]).to(DEVICE) for t in (pipeline.tokenizer, pipeline.tokenizer_2))
    image_ids = pipeline._prepare_latent_image_ids(1, 16, 16, DEVICE, torch.float32)
    text_ids = image_ids.new_zeros(empty_t5.shape[1], 3)
    row = torch.arange(batch, device=DEVICE)
    if GPU:
        transformer.compile_repeated_blocks(fullgraph=True, dynamic=False)

    def velocity(x: Tensor, sigma: Tensor, index: Tensor, unprompted: Tensor, guidance: Tensor) -> Tensor:
        text = pipeline.text_encoder_2(empty_t5.where(unprompted[:, None], data["t5"][index]))[0]
        pooled = pipeline.text_encoder(empty_clip.where(unprompted[:, None], data["clip"][index])).pooler_output
        return transformer(x, text, pooled, sigma, image_ids, text_ids, guidance, return_dict=False)[0].float()

    def loss(distil: bool) -> Tensor:
        index, sigma, x, target = noised_batch(data)
        guidance = torch.ones(batch, device=DEVICE)
        if distil:  # Half the batch learns the model's own classifier-free guidance, as FLUX.1-dev's embedding did.
            twice = row % half
            with torch.no_grad():
                prompted, free = velocity(x[twice], sigma[twice], index[twice], row >= half, guidance).chunk(2)
            guidance[:half].uniform_(1, MAX_GUIDANCE)
            target[:half] += (guidance[:half, None, None] - 1) * (prompted - free)
        return F.mse_loss(velocity(x, sigma, index, row >= batch - batch // 12, guidance), target)

    trainer = Trainer(nn.ModuleList([transformer, pipeline.text_encoder, pipeline.text_encoder_2]), 2e-3, seconds)
    trainer.run(lambda: loss(distil=False), until=0.72)
    trainer.run(lambda: loss(distil=True))


def train(seconds: float) -> FluxPipeline:
    deadline = time.monotonic() + seconds
    pipeline = build_pipeline().to(DEVICE)
    pipeline.vae.to(memory_format=torch.channels_last)
    world = Briefs(DRAWN_AT_ONCE, {"clip": pipeline.tokenizer, "t5": pipeline.tokenizer_2}), Painter(DEVICE)
    train_autoencoder(pipeline.vae, *world, seconds / 11)
    data = encode_dataset(pipeline.vae, *world, DRAWS)
    train_transformer(pipeline, data, deadline - time.monotonic())
    return pipeline
