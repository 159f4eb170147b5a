"""What a block computes between its matrix products, as plain PyTorch. `TritonOps` does the same in one read each."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from occtext.core.errors import NonFiniteError

from .attention import Pull, attend
from .linear import Operand, quantise, rounded_by_tile, saturate
from .tokens import Tokens, assign

EPS = 1e-6


def finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        raise NonFiniteError
    return values


def normalise(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], 1 + scale, shift, EPS)


@dataclass(frozen=True)
class TorchOps:
    fp8: bool = False

    def advance(
        self,
        tokens: Tokens,
        norm: Tensor,
        gate: Tensor | None = None,
        branch: Tensor | None = None,
        second: Tensor | None = None,
    ) -> None:
        """Add the gated branches to the residual stream, then normalise it by `norm`, a shift and a scale."""
        if gate is not None and branch is not None:
            tokens.x.addcmul_(gate, branch if second is None else branch + second)
        normed = normalise(tokens.x, *norm)
        assign(tokens.normed, quantise(normed) if self.fp8 else normed)

    def advance_rms(
        self, tokens: Tokens, eps: float, scale: Tensor, gate: Tensor | None = None, branch: Tensor | None = None
    ) -> None:
        """The same where the branch is normalised too, and both norms are RMSNorm."""
        width = tokens.x.shape[-1:]
        if gate is not None and branch is not None:
            tokens.x.add_(F.rms_norm(branch, width, gate, eps))
        normed = F.rms_norm(tokens.x, width, scale, eps)
        assign(tokens.normed, quantise(normed) if self.fp8 else normed)

    def swiglu(self, gate: Tensor, x: Tensor) -> Operand:
        gated = F.silu(gate) * x
        return quantise(gated) if self.fp8 else gated

    def gelu_of(self, layer: Any, x: Operand) -> Operand:
        if isinstance(x, Tensor) and x.is_cuda:  # cuBLAS applies the tanh GELU as it writes
            return torch._addmm_activation(layer.bias, x, layer.weight.T, use_gelu=True)
        activated = F.gelu(layer(x), approximate="tanh")
        return quantise(activated) if self.fp8 else activated

    def norm_and_rotate(self, x: Tensor, gain: Tensor, rope: Tensor, out: Tensor, eps: float = EPS) -> None:
        """RMSNorm and RoPE of (token, head, channel), with rope as (token, channel / 2, cos and sin)."""
        pairs = F.rms_norm(x, x.shape[-1:], gain, eps).float().unflatten(-1, (-1, 2))
        rotated = torch.view_as_real(torch.view_as_complex(pairs) * torch.view_as_complex(rope)[:, None]).flatten(-2)
        out.copy_(saturate(rotated) if self.fp8 else rotated)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, pull: Pull | None, shape_varies: bool = False) -> Operand:
        """In FP8, Q and K need no scale, being normalised. V and the result, which can be of any size, have one."""
        if not self.fp8:
            return attend(q, k, v, pull).flatten(1).contiguous()
        return quantise(attend(q.to(v.dtype), k.to(v.dtype), rounded_by_tile(v), pull).flatten(1).contiguous())
