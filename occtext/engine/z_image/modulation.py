"""The weights that see only the timestep. They are run over all steps together, and never occupy the device."""

from typing import Any

import torch
from einops import rearrange
from torch import Tensor, nn

from occtext.engine.ops.offload import visiting


class BlockModulation(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.linear = stock.adaLN_modulation
        self.norms = nn.ModuleList([stock.attention_norm1, stock.attention_norm2, stock.ffn_norm1, stock.ffn_norm2])

    def forward(self, time: Tensor) -> Tensor:
        scales, gates = rearrange(
            self.linear(time).float(), "step (branch kind c) -> kind step branch c", branch=2, kind=2
        )
        rows = rearrange([1 + scales, gates.tanh()], "kind step branch c -> step (branch kind) c")
        return (rows * torch.stack(list(self.norms.parameters()))).to(time.dtype)


class Modulation:
    def __init__(self, stock: Any, head: Any) -> None:
        self.embedder = stock.t_embedder
        self.time_scale = stock.config.t_scale
        self.layers = [BlockModulation(block) for block in (*stock.noise_refiner, *stock.layers)]
        self.head = head.adaLN_modulation
        self.rows = [4] * len(self.layers) + [1]

    def __call__(self, sigmas: list[float], device: torch.device) -> Tensor:
        """As (step, row, channel). Its time runs from the noise at 0, and is rounded as in the stock pipeline."""
        times = (1000 - torch.tensor(sigmas, device=device) * 1000) / 1000
        with visiting(self.embedder, device):
            embedded = self.embedder(times * self.time_scale)
        rows = []
        for layer in self.layers:
            with visiting(layer, device):
                rows.append(layer(embedded))
        with visiting(self.head, device):
            return torch.cat([*rows, 1 + self.head(embedded)[:, None]], dim=1)
