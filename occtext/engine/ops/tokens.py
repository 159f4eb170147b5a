"""What the blocks hand on to each other, and update in place."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .linear import FP8, Operand, Quantised

QKV = tuple[Tensor, ...]
"""Each as (token, head, channel)."""


@dataclass(frozen=True)
class Tokens:
    """The sequence, text first, or a stretch of it."""

    x: Tensor
    """The residual stream, as (token, channel)."""
    normed: Operand
    """LayerNorm of x, modulated for the product that comes next."""
    rope: Tensor

    def __getitem__(self, span: slice) -> "Tokens":
        return Tokens(self.x[span], part(self.normed, span), self.rope[span])


def empty_operand(x: Tensor, fp8: bool) -> Operand:
    if fp8:
        return Quantised(torch.empty_like(x, dtype=FP8), x.new_empty(len(x), 1, dtype=torch.float32))
    return torch.empty_like(x)


def part(x: Operand, span: slice) -> Operand:
    return x[span] if isinstance(x, Tensor) else Quantised(x.values[span], x.scale[span])


def assign(place: Operand, x: Operand) -> None:
    if isinstance(place, Tensor) and isinstance(x, Tensor):
        place.copy_(x)
        return
    for to, values in zip(place, x, strict=True):
        to.copy_(values)
