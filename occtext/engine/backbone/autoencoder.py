"""Between pictures in [-1, 1], latent planes (channel, y, x) and tokens of 2 × 2 latent pixels."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from einops import rearrange
from torch import Tensor

from occtext.engine.ops.threads import one_thread

Grid = tuple[int, int]
"""Rows and columns of tokens."""


def pack(planes: Tensor) -> Tensor:
    return rearrange(planes, "c (h p) (w q) -> (h w) (c p q)", p=2, q=2)


def unpack(tokens: Tensor, grid: Grid) -> Tensor:
    return rearrange(tokens, "(h w) (c p q) -> c (h p) (w q)", h=grid[0], p=2, q=2)


class Autoencoder:
    def __init__(self, stock: Any, latent_type: torch.dtype | None = None) -> None:
        self.stock = stock
        self.config = stock.config
        self.latent_type = latent_type or stock.dtype
        self.token_side = 2 ** len(self.config.block_out_channels)

    def grid(self, size: tuple[int, int]) -> Grid:
        """The smallest grid that covers a picture of this width and height."""
        return -(-size[1] // self.token_side), -(-size[0] // self.token_side)

    def noise(self, grid: Grid, seed: int) -> Tensor:
        """z_0, as the stock pipeline draws it from a CPU generator, so it is the same on every device.

        It is drawn in fp32, because what a seed gives in bf16 depends on the version of PyTorch.
        """
        shape = (self.config.latent_channels, 2 * grid[0], 2 * grid[1])
        planes = torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float32)
        return pack(planes).to(self.stock.device, self.latent_type)

    @one_thread()
    def encode(self, picture: Tensor) -> Tensor:
        planes = self.stock.encode(picture[None].to(self.stock.device, self.stock.dtype)).latent_dist.mode()[0]
        return (planes.float() - self.config.shift_factor) * self.config.scaling_factor

    @one_thread()
    def decode(self, planes: Tensor) -> Tensor:
        """Eq. 17."""
        planes = planes.to(self.stock.dtype)
        return self.stock.decode(planes[None] / self.config.scaling_factor + self.config.shift_factor).sample[0]

    @contextmanager
    def releasing_cache(self) -> Iterator[None]:
        """Empty the allocator's cache whenever the decoder's tensors grow: its pieces are too small to be used."""
        stages = self.stock.decoder.up_blocks
        with ExitStack() as hooks:
            for layer in (*stages, *(stage.upsamplers[0] for stage in stages[:-1])):
                hooks.enter_context(layer.register_forward_pre_hook(lambda *_: torch.cuda.empty_cache()))
            yield
