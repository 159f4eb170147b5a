"""Z-Image's one kind of block."""

from typing import Any

from torch import Tensor

from occtext.engine.backbone.heads import Heads
from occtext.engine.backbone.transformer import Block, Norms
from occtext.engine.ops.linear import Operand, adopt
from occtext.engine.ops.tokens import QKV, Tokens
from occtext.engine.ops.torch_ops import TorchOps


class ZBlock(Block):
    """Modulation rows: scale and gate for attention, then for the MLP. They hold the gains of its four norms."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        a = stock.attention
        self.heads = Heads(a.to_q, a.to_k, a.to_v, a.norm_q, a.norm_k)
        self.out = adopt(a.to_out[0])
        self.gate = adopt(stock.feed_forward.w1)
        self.up = adopt(stock.feed_forward.w3)
        self.down = adopt(stock.feed_forward.w2)
        self.eps = stock.attention_norm1.eps

    @staticmethod
    def entry(modulation: Tensor) -> Norms:
        return modulation[0], modulation[0]

    def project(self, ops: TorchOps, tokens: Tokens, n: int, out: QKV) -> None:
        self.heads(ops, tokens, *out)

    def update(
        self, ops: TorchOps, tokens: Tokens, n: int, modulation: Tensor, following: Norms, attended: Operand
    ) -> None:
        ops.advance_rms(tokens, self.eps, modulation[2], modulation[1], self.out(attended))
        hidden = ops.swiglu(self.gate(tokens.normed), self.up(tokens.normed))
        ops.advance_rms(tokens, self.eps, following[0].flatten(), modulation[3], self.down(hidden))
