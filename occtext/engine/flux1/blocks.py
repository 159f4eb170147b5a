"""FLUX's two kinds of block."""

from typing import Any

from torch import Tensor, nn

from occtext.engine.backbone.heads import Heads
from occtext.engine.backbone.transformer import Block, Norms
from occtext.engine.ops.linear import Linear, Operand, adopt, merged
from occtext.engine.ops.tokens import QKV, Tokens, part
from occtext.engine.ops.torch_ops import TorchOps


class Modality(nn.Module):
    """The weights that a double block keeps for text, or for the image."""

    def __init__(self, heads: Heads, out: Any, feed_forward: Any) -> None:
        super().__init__()
        self.heads = heads
        self.out = adopt(out)
        self.up = adopt(feed_forward.net[0].proj)
        self.down = adopt(feed_forward.net[2])

    def update(self, ops: TorchOps, tokens: Tokens, attended: Operand, modulation: Tensor, following: Tensor) -> None:
        ops.advance(tokens, modulation[3:5], modulation[2], self.out(attended))
        ops.advance(tokens, following, modulation[5], self.down(ops.gelu_of(self.up, tokens.normed)))


class DoubleBlock(Block):
    """Modulation rows: shift, scale and gate for attention and for the MLP, first of the text and then of the image."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        a = stock.attn
        text = Heads(a.add_q_proj, a.add_k_proj, a.add_v_proj, a.norm_added_q, a.norm_added_k)
        self.text = Modality(text, a.to_add_out, stock.ff_context)
        self.image = Modality(Heads(a.to_q, a.to_k, a.to_v, a.norm_q, a.norm_k), a.to_out[0], stock.ff)

    @staticmethod
    def entry(modulation: Tensor) -> Norms:
        return modulation[:2], modulation[6:8]

    def project(self, ops: TorchOps, tokens: Tokens, n: int, out: QKV) -> None:
        self.text.heads(ops, tokens[:n], *(each[:n] for each in out))
        self.image.heads(ops, tokens[n:], *(each[n:] for each in out))

    def update(
        self, ops: TorchOps, tokens: Tokens, n: int, modulation: Tensor, following: Norms, attended: Operand
    ) -> None:
        self.text.update(ops, tokens[:n], part(attended, slice(n)), modulation[:6], following[0])
        self.image.update(ops, tokens[n:], part(attended, slice(n, None)), modulation[6:], following[1])


class SingleBlock(Block):
    """Modulation rows: shift, scale, gate."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        a = stock.attn
        both = merged(stock.proj_out)
        width = stock.proj_out.out_features
        self.heads = Heads(a.to_q, a.to_k, a.to_v, a.norm_q, a.norm_k)
        self.up = adopt(stock.proj_mlp)
        # Two products over the two parts of the weight, instead of a copy to concatenate their inputs.
        self.out = Linear(both.weight[:, :width], both.bias)
        self.down = Linear(both.weight[:, width:], None)

    @staticmethod
    def entry(modulation: Tensor) -> Norms:
        return modulation[:2], modulation[:2]

    def project(self, ops: TorchOps, tokens: Tokens, n: int, out: QKV) -> None:
        self.heads(ops, tokens, *out)

    def update(
        self, ops: TorchOps, tokens: Tokens, n: int, modulation: Tensor, following: Norms, attended: Operand
    ) -> None:
        branches = self.out(attended), self.down(ops.gelu_of(self.up, tokens.normed))
        ops.advance(tokens, following[0], modulation[2], *branches)
