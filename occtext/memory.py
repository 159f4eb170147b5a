"""How much of FLUX stays on the GPU. Text encoders and modulation weights never do."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from .errors import SetupError
from .settings import FluxSettings

# Live copies of a block's sequence, and of the decoder's widest full-resolution layer.
SEQUENCE_COPIES = 22
DECODER_COPIES = 5
REPLAY_COPIES = 14  # the CUDA graphs keep a block's memory for themselves
RESERVE = 0.65e9  # the autoencoder, two prompts' tables, library workspaces and the allocator's rounding


def working_bytes(settings: FluxSettings, transformer: Mapping[str, Any], vae: Mapping[str, Any]) -> float:
    """What a picture needs beside the blocks. Every variant plans for the dual stream, so all get one policy."""
    pixels, channels = settings.size[0] * settings.size[1], vae["block_out_channels"]
    tokens = pixels / 4 ** len(channels)
    width = transformer["num_attention_heads"] * transformer["attention_head_dim"]
    kv = (settings.mask.cutoff + 1) * len(settings.sites) * 2 * tokens * width
    sequence = tokens + settings.text_tokens
    denoising = kv + SEQUENCE_COPIES * sequence * width + sequence**2  # the last is a pull, in plain PyTorch
    decoding = DECODER_COPIES * pixels * max(channels[:2])
    return RESERVE + (max(denoising, decoding) + REPLAY_COPIES * sequence * width) * (
        4 if settings.precision == "fp32" else 2
    )


def least_bytes(settings: FluxSettings, transformer: Mapping[str, Any], vae: Mapping[str, Any]) -> float:
    """With every block in host memory: room to work, and for one double block to visit."""
    width = transformer["num_attention_heads"] * transformer["attention_head_dim"]
    return working_bytes(settings, transformer, vae) + 24 * width**2 * (4 if settings.precision == "fp32" else 2)


def require(needed: float, budget: float, what: str) -> None:
    if needed > budget:
        raise SetupError(
            f"{what} needs {needed / 1e9:.1f} GB of GPU memory even with its weights offloaded, "
            f"and {budget / 1e9:.1f} GB is free: use a larger card or a smaller size"
        )


def resident_blocks(block_bytes: list[int], room: float) -> int:
    if sum(block_bytes) <= room:
        return len(block_bytes)
    return sum(total + max(block_bytes) <= room for total in accumulate(block_bytes))
