"""What FLUX costs, and how much of it stays on the GPU. Text encoders and modulation weights never do."""

from collections.abc import Mapping
from typing import Any

from occtext.core.settings import FluxSettings

# Live copies of a block's sequence, and of the decoder's widest full-resolution layer.
SEQUENCE_COPIES = 22
DECODER_COPIES = 5
REPLAY_COPIES = 14  # the CUDA graphs keep a block's memory for themselves
RESERVE = 0.65e9  # the autoencoder, two prompts' tables, library workspaces and the allocator's rounding
H100_OPERATIONS = {"bf16": 600e12, "fp8": 960e12, "fast": 960e12}
"""A second, from FLUX.1-dev's times in docs/performance.md."""


def working_bytes(
    settings: FluxSettings, transformer: Mapping[str, Any], vae: Mapping[str, Any], base_only: bool = False
) -> float:
    """What a picture needs beside the blocks. Every variant plans for the most K/V, so all get one policy.

    `base_only` is for the time in which only the Base Stream runs, and nothing is decoded at full size.
    """
    pixels = settings.size[0] * settings.size[1]
    channels = vae["block_out_channels"]
    tokens = pixels / 4 ** len(channels)
    width = transformer["num_attention_heads"] * transformer["attention_head_dim"]
    sequence = tokens + settings.text_tokens
    values = SEQUENCE_COPIES * sequence * width
    if not base_only:
        blocks = transformer["num_layers"] + transformer["num_single_layers"]
        kv = max((settings.mask.cutoff + 1) * len(settings.sites), blocks) * 2 * tokens * width
        denoising = values + kv + sequence**2  # the last is a pull, in plain PyTorch
        values = max(denoising, DECODER_COPIES * pixels * max(channels[:2]))
    return RESERVE + (values + REPLAY_COPIES * sequence * width) * (4 if settings.precision == "fp32" else 2)


def least_bytes(settings: FluxSettings, transformer: Mapping[str, Any], vae: Mapping[str, Any]) -> float:
    """With every block in host memory: room to work, and for two double blocks to visit."""
    width = transformer["num_attention_heads"] * transformer["attention_head_dim"]
    return working_bytes(settings, transformer, vae) + 48 * width**2 * (4 if settings.precision == "fp32" else 2)


def block_parameters(transformer: Mapping[str, Any]) -> float:
    """Those that can stay on the GPU."""
    width = transformer["num_attention_heads"] * transformer["attention_head_dim"]
    return (24 * transformer["num_layers"] + 12 * transformer["num_single_layers"]) * width**2


def h100_seconds_a_pass(settings: FluxSettings, transformer: Mapping[str, Any], vae: Mapping[str, Any]) -> float:
    """From the operations of the blocks' products and attention."""
    width = transformer["num_attention_heads"] * transformer["attention_head_dim"]
    blocks = transformer["num_layers"] + transformer["num_single_layers"]
    sequence = settings.size[0] * settings.size[1] / 4 ** len(vae["block_out_channels"]) + settings.text_tokens
    operations = blocks * sequence * width * (24 * width + 4 * sequence)
    return operations / H100_OPERATIONS.get(settings.precision, H100_OPERATIONS["bf16"])
