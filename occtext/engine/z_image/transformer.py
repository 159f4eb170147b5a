"""What Z-Image does before its blocks, and after them.

The stock model puts the image first and packs a token's channels last. Neither order changes the result, so here
both are as for every backbone.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from occtext.engine.backbone.autoencoder import Grid
from occtext.engine.backbone.transformer import Block, Conditioning, Transformer
from occtext.engine.ops.linear import adopt
from occtext.engine.ops.offload import visiting
from occtext.engine.ops.tokens import Tokens
from occtext.engine.ops.torch_ops import EPS

from .blocks import ZBlock
from .modulation import Modulation

PATCH = "2-1"
MULTIPLE = 32
"""Learned tokens fill up the text, and the image, to a multiple of it."""


class ZImageTransformer(Transformer):
    def adopt(self, stock: Any) -> list[Block]:
        self.config = stock.config
        self.image_only_blocks = len(stock.noise_refiner)
        self.modulation = Modulation(stock, stock.all_final_layer[PATCH])
        self.rows = self.modulation.rows
        self.text_layers: list[nn.Module] = [stock.cap_embedder, *stock.context_refiner]
        self.text_filler = stock.cap_pad_token.detach().to(self.device)
        self.image_filler = stock.x_pad_token.detach().to(self.device)
        self.embed_image = adopt(stock.all_x_embedder[PATCH]).to(self.device)
        self.head = adopt(stock.all_final_layer[PATCH].linear).to(self.device)
        return [ZBlock(block) for block in (*stock.noise_refiner, *stock.layers)]

    def condition(self, texts: Sequence[Tensor], sigmas: list[float], grid: Grid, limit: int) -> list[Conditioning]:
        """For each prompt, of at most `limit` tokens."""
        image_tokens = grid[0] * grid[1]
        fillers = self.image_filler.expand(-image_tokens % MULTIPLE, -1)
        longest = limit + -limit % MULTIPLE + len(fillers) + image_tokens
        table = self.modulation(sigmas[:-1], self.device)
        return [
            Conditioning(
                text=torch.cat([text, fillers]),
                modulation=table,
                rope=self.rope(positions(len(text), len(fillers), grid)),
                longest=longest,
                fillers=len(fillers),
            )
            for text in self.refined(texts)
        ]

    def refined(self, texts: Sequence[Tensor]) -> list[Tensor]:
        """The text's own blocks see neither the picture nor the timestep, so they run once for a prompt."""
        embedder, *refiners = self.text_layers
        with visiting(embedder, self.device):
            texts = [torch.cat([embedder(text), self.text_filler.expand(-len(text) % MULTIPLE, -1)]) for text in texts]
        ropes = [torch.view_as_complex(self.rope(positions(len(text), 0, (0, 0)))) for text in texts]
        for block in refiners:
            with visiting(block, self.device):
                texts = [block(text[None], None, rope[None])[0] for text, rope in zip(texts, ropes, strict=True)]
        return list(texts)

    def rope(self, places: Tensor) -> Tensor:
        return rope_of(places, self.config).to(self.device)

    def embed(self, latents: Tensor) -> Tensor:
        return self.embed_image(rearrange(latents, "n (c pixel) -> n (pixel c)", pixel=4).to(self.head.weight.dtype))

    def normalise(self, tokens: Tokens, norm: Tensor) -> None:
        self.ops.advance_rms(tokens, self.config.norm_eps, norm)

    def velocity(self, image: Tensor, modulation: Tensor) -> Tensor:
        towards_picture = self.head(F.layer_norm(image, image.shape[-1:], modulation[0], eps=EPS))
        return -rearrange(towards_picture, "n (pixel c) -> n (c pixel)", pixel=4).float()


def positions(words: int, fillers: int, grid: Grid) -> Tensor:
    """On the first axis the stock model counts the fillers, then the words, then the image.

    Only differences matter to RoPE, so here the image is at 0, and its K is the same under a prompt of any length.
    """
    first_axis = torch.cat([torch.arange(-words, 0), torch.full([fillers], -words - 1)])
    image = torch.cartesian_prod(torch.arange(1), torch.arange(grid[0]), torch.arange(grid[1]))
    return torch.cat([F.pad(first_axis[:, None], (0, 2)), image]).double()


def rope_of(places: Tensor, config: Any) -> Tensor:
    exponents = (torch.arange(0, size, 2, dtype=torch.float64) / size for size in config.axes_dims)
    frequencies = [config.rope_theta**-exponent for exponent in exponents]
    angles = torch.cat([torch.outer(*axis) for axis in zip(places.T, frequencies, strict=True)], dim=1)
    return torch.stack([angles.cos(), angles.sin()], dim=-1).float()
