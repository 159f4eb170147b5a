"""What a block computes between its matrix products, as plain PyTorch. `kernels` does the same in one read each."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .linear import Quantised, quantise

EPS = 1e-6
Operand = Tensor | Quantised
"""The input of a matrix product."""


@dataclass(frozen=True)
class Arithmetic:
    fp8: bool = False

    def operand(self, x: Tensor) -> Operand:
        return quantise(x) if self.fp8 else x

    def modulate(self, x: Tensor, shift: Tensor, scale: Tensor) -> Operand:
        return self.operand(F.layer_norm(x, x.shape[-1:], 1 + scale, shift, EPS))

    def gelu_of(self, layer: Any, x: Operand) -> Operand:
        if isinstance(x, Tensor) and x.is_cuda:  # cuBLAS applies the tanh GELU as it writes
            return torch._addmm_activation(layer.bias, x, layer.weight.T, use_gelu=True)
        return self.operand(F.gelu(layer(x), approximate="tanh"))

    def norm_and_rotate(self, x: Tensor, gain: Tensor, rope: Tensor) -> Tensor:
        """RMSNorm and RoPE of (token, head, channel), with rope as (token, channel / 2, cos and sin)."""
        pairs = F.rms_norm(x, x.shape[-1:], gain, EPS).float().unflatten(-1, (-1, 2))
        rotated = torch.view_as_complex(pairs) * torch.view_as_complex(rope)[:, None]
        return torch.view_as_real(rotated).flatten(-2).to(x.dtype)

    def add_gated(self, x: Tensor, gate: Tensor, branch: Tensor, second: Tensor | None = None) -> None:
        """The residual connection, in place."""
        x.addcmul_(gate, branch if second is None else branch + second)
