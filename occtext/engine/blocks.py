"""FLUX's two kinds of block, cut in half at the attention operator.

`project` makes Q, K and V, and `update` takes the attention's output. All that the method does happens between the
two, so each half is one graph whatever the step, site or mask. A sequence is (token, channel), text tokens first.
"""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .linear import Linear, feed_forward

EPS = 1e-6
QKV = tuple[Tensor, Tensor, Tensor]


def modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], 1 + scale, shift, EPS)


def norm_and_rotate(x: Tensor, gain: Tensor, rope: Tensor) -> Tensor:
    """RMSNorm and RoPE of (token, head, channel), with rope as (token, channel / 2, cos and sin)."""
    pairs = F.rms_norm(x, x.shape[-1:], gain, EPS).float().unflatten(-1, (-1, 2))
    if torch.compiler.is_compiling():  # the compiler cannot fuse complex numbers
        (a, b), (cos, sin) = pairs.unbind(-1), rope[:, None].unbind(-1)
        return torch.stack([a * cos - b * sin, a * sin + b * cos], dim=-1).flatten(-2).to(x.dtype)
    rotated = torch.view_as_complex(pairs) * torch.view_as_complex(rope)[:, None]
    return torch.view_as_real(rotated).flatten(-2).to(x.dtype)


def merged(layer: Any) -> Any:
    """The layer with any active LoRA folded into a copy of its weights."""
    if hasattr(layer, "base_layer") and not (layer.merged or layer.disable_adapters):
        layer = copy.deepcopy(layer)
        layer.merge()
    return layer


def adopt(layer: Any) -> Linear:
    layer = merged(layer)
    return Linear(layer.weight, layer.bias)


class Heads(nn.Module):
    """Q, K and V as the attention operator sees them."""

    def __init__(self, q: Any, k: Any, v: Any, q_norm: Any, k_norm: Any) -> None:
        super().__init__()
        self.q, self.k, self.v = adopt(q), adopt(k), adopt(v)
        self.q_gain, self.k_gain = nn.Buffer(q_norm.weight.detach()), nn.Buffer(k_norm.weight.detach())

    def forward(self, x: Tensor, rope: Tensor) -> QKV:
        q, k, v = (layer(x).unflatten(-1, (-1, len(self.q_gain))) for layer in (self.q, self.k, self.v))
        return norm_and_rotate(q, self.q_gain, rope), norm_and_rotate(k, self.k_gain, rope), v


class Modality(nn.Module):
    """The weights that a double block keeps for text, or for the image."""

    def __init__(self, heads: Heads, out: Any, mlp: Any) -> None:
        super().__init__()
        self.heads, self.out = heads, adopt(out)
        self.up, self.down = adopt(mlp.net[0].proj), adopt(mlp.net[2])

    def project(self, x: Tensor, modulation: Tensor, rope: Tensor) -> QKV:
        shift, scale = modulation[:2]
        return self.heads(modulate(x, shift, scale), rope)

    def update(self, x: Tensor, attended: Tensor, modulation: Tensor) -> Tensor:
        attention_gate, shift, scale, gate = modulation[2:]
        x = x.addcmul(attention_gate, self.out(attended))
        return x.addcmul(gate, feed_forward(modulate(x, shift, scale), self.up, self.down))


class DoubleBlock(nn.Module):
    """Modulation rows: six for the text, then six for the image."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        a = stock.attn
        text = Heads(a.add_q_proj, a.add_k_proj, a.add_v_proj, a.norm_added_q, a.norm_added_k)
        self.text = Modality(text, a.to_add_out, stock.ff_context)
        self.image = Modality(Heads(a.to_q, a.to_k, a.to_v, a.norm_q, a.norm_k), a.to_out[0], stock.ff)

    def project(self, x: Tensor, modulation: Tensor, rope: Tensor, n: int) -> QKV:
        text = self.text.project(x[:n], modulation[:6], rope[:n])
        image = self.image.project(x[n:], modulation[6:], rope[n:])
        q, k, v = (torch.cat(parts) for parts in zip(text, image, strict=True))
        return q, k, v

    def update(self, x: Tensor, attended: Tensor, modulation: Tensor, n: int) -> Tensor:
        text = self.text.update(x[:n], attended[:n], modulation[:6])
        return torch.cat([text, self.image.update(x[n:], attended[n:], modulation[6:])])


class SingleBlock(nn.Module):
    """Modulation rows: shift, scale, gate."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        a, both, width = stock.attn, merged(stock.proj_out), stock.proj_out.out_features
        self.heads, self.up = Heads(a.to_q, a.to_k, a.to_v, a.norm_q, a.norm_k), adopt(stock.proj_mlp)
        # Two products over the two parts of the weight, instead of a copy to concatenate their inputs.
        self.out = Linear(both.weight[:, :width], both.bias)
        self.down = Linear(both.weight[:, width:], None)

    def project(self, x: Tensor, modulation: Tensor, rope: Tensor, n: int) -> QKV:
        shift, scale, _ = modulation
        return self.heads(modulate(x, shift, scale), rope)

    def update(self, x: Tensor, attended: Tensor, modulation: Tensor, n: int) -> Tensor:
        shift, scale, gate = modulation
        return x.addcmul(gate, self.out(attended) + feed_forward(modulate(x, shift, scale), self.up, self.down))


Block = DoubleBlock | SingleBlock
