"""The memory in which a pass works. It stays in place, because a CUDA graph is bound to its addresses."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .linear import FP8, Operand
from .tokens import QKV, Tokens, empty_operand, part


@dataclass(frozen=True)
class Workspace:
    tokens: Tokens
    heads: QKV
    attended: Operand
    modulation: Tensor
    """That of the step."""

    @classmethod
    def empty(cls, length: int, text: Tensor, rope: Tensor, modulation: Tensor, fp8: bool) -> "Workspace":
        """For so many tokens. The tensors give the other dimensions and the types."""
        x = text.new_empty(length, text.shape[1])
        channels = 2 * rope.shape[1]
        normed_type = FP8 if fp8 else x.dtype
        heads = (torch.empty_like(x, dtype=dtype) for dtype in (normed_type, normed_type, x.dtype))
        return cls(
            tokens=Tokens(x, empty_operand(x, fp8), rope.new_empty(length, *rope.shape[1:])),
            heads=tuple(each.unflatten(1, (-1, channels)) for each in heads),
            attended=empty_operand(x, fp8),
            modulation=torch.empty_like(modulation),
        )

    def __getitem__(self, span: slice) -> "Workspace":
        heads = tuple(each[span] for each in self.heads)
        return Workspace(self.tokens[span], heads, part(self.attended, span), self.modulation)
