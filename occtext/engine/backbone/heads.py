"""Q, K and V as the attention operator sees them."""

from typing import Any

from torch import Tensor, nn

from occtext.engine.ops.linear import adopt
from occtext.engine.ops.tokens import Tokens
from occtext.engine.ops.torch_ops import TorchOps


class Heads(nn.Module):
    def __init__(self, q: Any, k: Any, v: Any, q_norm: Any, k_norm: Any) -> None:
        super().__init__()
        self.q = adopt(q)
        self.k = adopt(k)
        self.v = adopt(v)
        self.q_gain = nn.Buffer(q_norm.weight.detach())
        self.k_gain = nn.Buffer(k_norm.weight.detach())
        self.eps = q_norm.eps

    def forward(self, ops: TorchOps, tokens: Tokens, q: Tensor, k: Tensor, v: Tensor) -> None:
        for layer, gain, out in ((self.q, self.q_gain, q), (self.k, self.k_gain, k)):
            projected = layer(tokens.normed, None if ops.fp8 else out.flatten(1))
            ops.norm_and_rotate(projected.view_as(out), gain, tokens.rope, out, self.eps)
        self.v(tokens.normed, v.flatten(1))
