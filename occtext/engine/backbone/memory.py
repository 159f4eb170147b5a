"""What a picture costs, and how much of the model stays on the GPU. Text encoders and modulation weights never do."""

import math

from occtext.core.settings import FluxSettings

from .family import Shape

# Live copies of a block's sequence, and of the decoder's widest full-resolution layer.
SEQUENCE_COPIES = 22
DECODER_COPIES = 5
REPLAY_COPIES = 14  # the CUDA graphs keep a block's memory for themselves
RESERVE = 0.65e9  # the autoencoder, two prompts' tables, library workspaces and the allocator's rounding
H100_OPERATIONS = {"bf16": 600e12, "fp8": 960e12, "fast": 960e12}
"""A second, from FLUX.1-dev's times in docs/performance.md."""


class Costs:
    def __init__(self, settings: FluxSettings, shape: Shape, vae_channels: list[int]) -> None:
        self.settings = settings
        self.shape = shape
        self.pixels = math.prod(settings.size)
        self.vae_channels = vae_channels
        self.tokens = self.pixels / 4 ** len(vae_channels)
        self.sequence = self.tokens + settings.text_tokens
        self.value_bytes = 4 if settings.precision == "fp32" else 2

    def working_bytes(self, base_only: bool = False) -> float:
        """What a picture needs beside the blocks. Every variant plans for the most K/V, so all get one policy.

        `base_only` is for the time in which only the Base Stream runs, and the autoencoder sees no whole picture.
        """
        settings = self.settings
        width = self.shape.width
        values = SEQUENCE_COPIES * self.sequence * width
        if not base_only:
            kept_layers = max((settings.mask.cutoff + 1) * len(settings.sites), len(self.shape.block_parameters))
            kv = kept_layers * 2 * self.tokens * width
            denoising = values + kv + self.sequence**2  # the last is a pull, in plain PyTorch
            values = max(denoising, DECODER_COPIES * self.pixels * max(self.vae_channels[:2]))
        return RESERVE + (values + REPLAY_COPIES * self.sequence * width) * self.value_bytes

    def least_bytes(self) -> float:
        """With every block in host memory: room to work, and for two blocks to visit."""
        return self.working_bytes() + 2 * max(self.shape.block_parameters) * self.value_bytes

    def h100_seconds_a_pass(self) -> float:
        """From the operations of the blocks' products and attention."""
        for_a_token = 2 * self.shape.token_parameters + 4 * self.sequence * self.shape.width
        operations = len(self.shape.block_parameters) * self.sequence * for_a_token
        return operations / H100_OPERATIONS.get(self.settings.precision, H100_OPERATIONS["bf16"])
