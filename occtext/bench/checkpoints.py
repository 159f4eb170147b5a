"""Each model's real classes with random weights: at its real size to be measured, or narrow to be tested."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import diffusers
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

from occtext.weights.pinning import BUNDLED

NARROW = 32
CHAT_TEMPLATE = "<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n<|im_start|>assistant\n"


@contextmanager
def built_on(device: torch.device | str, dtype: torch.dtype) -> Iterator[None]:
    torch.manual_seed(0)
    torch.set_default_dtype(dtype)
    try:
        with torch.device(device):
            yield
    finally:
        torch.set_default_dtype(torch.float32)


def finished(pipeline: Any) -> Any:
    for part in pipeline.components.values():
        if isinstance(part, torch.nn.Module):
            part.eval().requires_grad_(False)
    return pipeline


def tokenizer(part: str, length: int) -> Any:
    """The miniature's: `tokenizer` is CLIP's and `tokenizer_2` T5's. A vocabulary changes no model's speed."""
    return transformers.AutoTokenizer.from_pretrained(BUNDLED["mini"] / part, model_max_length=length)


def chat_tokenizer() -> Any:
    vocab = {piece: index for index, piece in enumerate(["<|endoftext|>", *sorted(ByteLevel.alphabet())])}
    return transformers.Qwen2Tokenizer(vocab=vocab, merges=[], model_max_length=4096)


def stack(full: bool, width: int, layers: int, heads: int, inner: int, vocab: int) -> dict[str, Any]:
    sizes = (width, layers, heads, inner, vocab) if full else (NARROW, 2, 2, NARROW, 1024)
    names = ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "vocab_size")
    return dict(zip(names, sizes, strict=True))


def clip(full: bool, large: bool = True, projected: bool = False, length: int = 77) -> Any:
    """CLIP-L, or else CLIP-G."""
    shape = stack(full, 768, 12, 12, 3072, 49408) if large else stack(full, 1280, 32, 20, 5120, 49408)
    words = tokenizer("tokenizer", length)
    shape |= {"bos_token_id": words.bos_token_id, "eos_token_id": words.eos_token_id}
    shape |= {"projection_dim": shape["hidden_size"], "max_position_embeddings": length}
    kind = transformers.CLIPTextModelWithProjection if projected else transformers.CLIPTextModel
    return kind(transformers.CLIPTextConfig(**shape))


def t5(full: bool) -> Any:
    sizes = (4096, 64, 10240, 24, 64, 32128) if full else (NARROW, 8, NARROW, 1, 2, 1024)
    shape: Any = dict(zip(("d_model", "d_kv", "d_ff", "num_layers", "num_heads", "vocab_size"), sizes, strict=True))
    return transformers.T5EncoderModel(transformers.T5Config(**shape, feed_forward_proj="gated-gelu"))


def vae(full: bool, flux: bool = True) -> Any:
    latent = {"latent_channels": 16, "scaling_factor": 0.3611, "shift_factor": 0.1159}
    plain = {"use_quant_conv": False, "use_post_quant_conv": False}
    return diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=(128, 256, 512, 512) if full else (8,) * 4,
        layers_per_block=2 if full else 1,
        norm_num_groups=32 if full else 4,
        **(latent | plain if flux else {"scaling_factor": 0.13025}),
    )


def flux(full: bool, device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32) -> Any:
    """The narrow one keeps the real layout of 19 double and 38 single blocks."""
    narrow = {"attention_head_dim": 16, "num_attention_heads": 2, "axes_dims_rope": (4, 6, 6)}
    narrow |= {"joint_attention_dim": NARROW, "pooled_projection_dim": NARROW}
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=3.0, use_dynamic_shifting=True)
    with built_on(device, dtype):
        transformer = diffusers.FluxTransformer2DModel(guidance_embeds=True, **({} if full else narrow))
        encoders = (clip(full), tokenizer("tokenizer", 77), t5(full), tokenizer("tokenizer_2", 512))
        return finished(diffusers.FluxPipeline(scheduler, vae(full), *encoders, transformer))


def z_image(full: bool, device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32) -> Any:
    narrow = {"dim": 48, "n_layers": 6, "n_heads": 3, "n_kv_heads": 3, "axes_dims": [4, 6, 6], "cap_feat_dim": NARROW}
    heads = {"num_key_value_heads": 8, "head_dim": 128} if full else {"num_key_value_heads": 1, "head_dim": 16}
    qwen = transformers.Qwen3Config(**stack(full, 2560, 36, 32, 9728, 151936), **heads)
    words = chat_tokenizer()
    words.chat_template = CHAT_TEMPLATE
    with built_on(device, dtype):
        transformer = diffusers.ZImageTransformer2DModel(**({} if full else narrow))
        for filler in (transformer.x_pad_token, transformer.cap_pad_token):
            filler.data.normal_()
        scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=3.0)
        return finished(
            diffusers.ZImagePipeline(scheduler, vae(full), transformers.Qwen3Model(qwen), words, transformer)
        )


def sdxl(
    full: bool, device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32, gated: bool = False
) -> Any:
    scheduler = diffusers.EulerDiscreteScheduler(beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear")
    with built_on(device, dtype):
        unet = diffusers.UNet2DConditionModel(
            sample_size=128,
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
            block_out_channels=(320, 640, 1280) if full else (NARROW,) * 3,
            transformer_layers_per_block=(1, 2, 10) if full else 1,
            attention_head_dim=(5, 10, 20) if full else 2,
            cross_attention_dim=2048 if full else 2 * NARROW,
            use_linear_projection=True,
            addition_embed_type="text_time",
            addition_time_embed_dim=256,
            projection_class_embeddings_input_dim=6 * 256 + (1280 if full else NARROW),
            attention_type="gated" if gated else "default",
        )
        for name, gate in unet.named_parameters():
            if ".alpha_" in name:
                gate.data.fill_(0.5)  # GLIGEN's gates start closed
        encoders = (clip(full), clip(full, large=False, projected=True))
        words = tokenizer("tokenizer", 77)
        parts = (vae(full, flux=False), *encoders, words, words, unet, scheduler)
        return finished(diffusers.StableDiffusionXLPipeline(*parts, add_watermarker=False))


def hidream(full: bool, device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32) -> Any:
    real = {"caption_channels": [4096] * 2, "axes_dims_rope": (64, 32, 32), "llama_layers": [*range(32), *[31] * 16]}
    narrow: dict[str, Any] = {"caption_channels": [NARROW] * 2, "axes_dims_rope": (4, 2, 2), "llama_layers": [0, 1]}
    narrow |= {"num_layers": 1, "num_single_layers": 1, "attention_head_dim": 8, "num_attention_heads": 2}
    narrow |= {"text_emb_dim": 2 * NARROW}
    llama = transformers.LlamaConfig(**stack(full, 4096, 32, 32, 14336, 128256), num_key_value_heads=8 if full else 2)
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=3.0)
    words = tokenizer("tokenizer", 248)
    with built_on(device, dtype):
        transformer = diffusers.HiDreamImageTransformer2DModel(patch_size=2, in_channels=16, **real if full else narrow)
        encoders = (
            *(clip(full, projected=True, length=248), words),
            *(clip(full, large=False, projected=True, length=248), words),
            *(t5(full), tokenizer("tokenizer_2", 512)),
            *(transformers.LlamaForCausalLM(llama), chat_tokenizer()),
        )
        return finished(diffusers.HiDreamImagePipeline(scheduler, vae(full), *encoders, transformer))


def qwen_image(full: bool, device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32) -> Any:
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24] if full else [2, 3, 3]}
    text = stack(full, 3584, 28, 28, 18944, 152064) | {"num_key_value_heads": 4 if full else 2, "rope_parameters": rope}
    sizes = (32, 1280, 3420, 3584) if full else (1, 64, NARROW, NARROW)
    vision = dict(zip(("depth", "hidden_size", "intermediate_size", "out_hidden_size"), sizes, strict=True))
    config = transformers.Qwen2_5_VLConfig(text_config=text, vision_config=vision)
    narrow = {"num_layers": 1, "attention_head_dim": 16, "num_attention_heads": 2, "axes_dims_rope": (4, 6, 6)}
    narrow |= {"joint_attention_dim": NARROW}
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True)
    with built_on(device, dtype):
        transformer = diffusers.QwenImageTransformer2DModel(**({} if full else narrow))
        autoencoder = diffusers.AutoencoderKLQwenImage(base_dim=96 if full else 8)
        encoder = transformers.Qwen2_5_VLForConditionalGeneration(config)
        return finished(diffusers.QwenImagePipeline(scheduler, autoencoder, encoder, chat_tokenizer(), transformer))
