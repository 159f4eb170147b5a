"""A quarter of FLUX's weights see only the timestep, the guidance and the pooled prompt, never the picture.

They are run once for a prompt, over all steps together, and never occupy the device.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from occtext.engine.ops.offload import visiting


class Modulation(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.embedder = stock.time_text_embed
        self.guided = stock.config.guidance_embeds
        groups = [[block.norm1_context, block.norm1] for block in stock.transformer_blocks]
        groups += [[block.norm] for block in stock.single_transformer_blocks] + [[stock.norm_out]]
        self.layers = nn.ModuleList(norm.linear for group in groups for norm in group)
        self.rows = [sum(norm.linear.out_features for norm in group) // stock.inner_dim for group in groups]

    def forward(self, pooled: Sequence[Tensor], sigmas: list[float], guidances: Sequence[float]) -> list[Tensor]:
        """For each prompt, as (step, row, channel). `rows` splits a step among the blocks and then the output layer."""
        device = pooled[0].device
        with visiting(self.embedder, device):
            embeddings = [self.embed(each, sigmas, guidance) for each, guidance in zip(pooled, guidances, strict=True)]
        by_layer = []
        for layer in self.layers:
            with visiting(layer, device):
                by_layer.append([layer(embedding) for embedding in embeddings])
        tables = (torch.cat(parts, dim=1) for parts in zip(*by_layer, strict=True))
        return [rearrange(table, "step (row channel) -> step row channel", row=sum(self.rows)) for table in tables]

    def embed(self, pooled: Tensor, sigmas: list[float], guidance: float) -> Tensor:
        # The stock pipeline rounds the timestep through the model's precision, twice.
        timesteps = (torch.tensor(sigmas, device=pooled.device) * 1000).to(pooled.dtype) / 1000 * 1000
        conditions = [timesteps, torch.full_like(timesteps, guidance) * 1000] if self.guided else [timesteps]
        return F.silu(self.embedder(*conditions, pooled.expand(len(sigmas), -1)))
