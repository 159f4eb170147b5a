"""What FLUX.1 does before its blocks, and after them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from occtext.engine.backbone.autoencoder import Grid
from occtext.engine.backbone.transformer import Block, Conditioning, Transformer
from occtext.engine.ops.linear import adopt
from occtext.engine.ops.tokens import Tokens
from occtext.engine.ops.torch_ops import normalise

from .blocks import DoubleBlock, SingleBlock
from .modulation import Modulation


class Flux1Transformer(Transformer):
    def adopt(self, stock: Any) -> list[Block]:
        self.modulation = Modulation(stock)
        self.rows = self.modulation.rows
        self.positions = stock.pos_embed
        self.embed_text = adopt(stock.context_embedder).to(self.device)
        self.embed_image = adopt(stock.x_embedder).to(self.device)
        self.head = adopt(stock.proj_out).to(self.device)
        return [*map(DoubleBlock, stock.transformer_blocks), *map(SingleBlock, stock.single_transformer_blocks)]

    def condition(
        self, texts: Sequence[Tensor], pooled: Sequence[Tensor], sigmas: list[float], guidances: list[float], grid: Grid
    ) -> list[Conditioning]:
        """For each prompt."""
        image_ids = torch.cartesian_prod(torch.arange(1), torch.arange(grid[0]), torch.arange(grid[1]))
        ids = torch.cat([image_ids.new_zeros(len(texts[0]), 3), image_ids])
        rope = torch.stack(self.positions(ids), dim=-1)[:, ::2].contiguous().to(self.device)
        tables = self.modulation(pooled, sigmas[:-1], guidances)
        return [
            Conditioning(text=self.embed_text(text), modulation=table, rope=rope, longest=len(rope))
            for text, table in zip(texts, tables, strict=True)
        ]

    def embed(self, latents: Tensor) -> Tensor:
        return self.embed_image(latents)

    def normalise(self, tokens: Tokens, norm: Tensor) -> None:
        self.ops.advance(tokens, norm)

    def velocity(self, image: Tensor, modulation: Tensor) -> Tensor:
        scale, shift = modulation
        return self.head(normalise(image, shift, scale))
