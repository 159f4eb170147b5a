"""`TorchOps` as Triton kernels, each of which reads its input once.

torch.compile's own took over twice as long (docs/performance.md). These are specialised on the model's
width alone, so no prompt, seed, mask or picture size compiles anything, and Triton keeps them on disk.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from .attention import Pull
from .flash import FUSED, LARGEST, TILINGS, flash_attention
from .linear import Operand
from .tokens import Tokens, empty_operand
from .torch_ops import EPS, TorchOps

EPSILON = tl.constexpr(EPS)


@triton.jit
def _store(v: tl.tensor, place: tl.tensor, real: tl.tensor, out: tl.tensor, out_scale: tl.tensor) -> None:
    """One token of an operand, quantised if it has a scale."""
    if out_scale is not None:
        step = tl.maximum(tl.max(tl.abs(v)), 1e-12) / LARGEST
        tl.store(out_scale + tl.program_id(0), step)
        v = v * (1 / step)
    tl.store(out + place, v.to(out.dtype.element_ty), real)


@triton.jit
def _load(pointer: tl.tensor, real: tl.tensor) -> tl.tensor:
    return tl.load(pointer, real, 0.0).to(tl.float32)


@triton.jit(do_not_specialize_on_alignment=["out_scale"])
def _advance(
    x: tl.tensor,
    norm: tl.tensor,
    gate: tl.tensor,
    branch: tl.tensor,
    second: tl.tensor,
    out: tl.tensor,
    out_scale: tl.tensor,
    width: tl.constexpr,
    block: tl.constexpr,
) -> None:
    channel = tl.arange(0, block)
    place, real = tl.program_id(0).to(tl.int64) * width + channel, channel < width
    v = _load(x + place, real)
    if gate is not None:
        update = _load(branch + place, real)
        if second is not None:
            update += _load(second + place, real)
        v = (v + _load(gate + channel, real) * update).to(x.dtype.element_ty)
        tl.store(x + place, v, real)
        v = v.to(tl.float32)
    v = tl.where(real, v - tl.sum(v) / width, 0.0)
    v = v * tl.rsqrt(tl.sum(v * v) / width + EPSILON) * (1 + _load(norm + width + channel, real))
    _store(v + _load(norm + channel, real), place, real, out, out_scale)


@triton.jit(do_not_specialize_on_alignment=["out_scale"])
def _advance_rms(
    x: tl.tensor,
    eps: tl.constexpr,
    scale: tl.tensor,
    gate: tl.tensor,
    branch: tl.tensor,
    out: tl.tensor,
    out_scale: tl.tensor,
    width: tl.constexpr,
    block: tl.constexpr,
) -> None:
    channel = tl.arange(0, block)
    place, real = tl.program_id(0).to(tl.int64) * width + channel, channel < width
    v = _load(x + place, real)
    if gate is not None:
        update = _load(branch + place, real)
        update *= tl.rsqrt(tl.sum(update * update) / width + eps)
        v = (v + _load(gate + channel, real) * update).to(x.dtype.element_ty)
        tl.store(x + place, v, real)
        v = v.to(tl.float32)
    _store(v * tl.rsqrt(tl.sum(v * v) / width + eps) * _load(scale + channel, real), place, real, out, out_scale)


@triton.jit
def _swiglu(
    x: tl.tensor, gate: tl.tensor, out: tl.tensor, out_scale: tl.tensor, width: tl.constexpr, block: tl.constexpr
) -> None:
    channel = tl.arange(0, block)
    place, real = tl.program_id(0).to(tl.int64) * width + channel, channel < width
    g = _load(gate + place, real)
    _store(g * tl.sigmoid(g) * _load(x + place, real), place, real, out, out_scale)


@triton.jit
def _quantise(
    x: tl.tensor, gelu: tl.constexpr, out: tl.tensor, out_scale: tl.tensor, width: tl.constexpr, block: tl.constexpr
) -> None:
    channel = tl.arange(0, block)
    place, real = tl.program_id(0).to(tl.int64) * width + channel, channel < width
    v = _load(x + place, real)
    if gelu:
        v = v / (1 + tl.exp2(v * (-2.3022082 - 0.10294324 * v * v)))  # the tanh form, written as a sigmoid
    _store(v, place, real, out, out_scale)


@triton.jit
def _norm_and_rotate(
    x: tl.tensor,
    gain: tl.tensor,
    rope: tl.tensor,
    out: tl.tensor,
    eps: tl.constexpr,
    heads: tl.constexpr,
    together: tl.constexpr,
    channels: tl.constexpr,
) -> None:
    token, channel = tl.program_id(0).to(tl.int64), tl.arange(0, channels)[None, :]
    place = (token * heads + tl.program_id(1) * together + tl.arange(0, together)[:, None]) * channels + channel
    v = tl.load(x + place).to(tl.float32)
    v = v * tl.rsqrt(tl.sum(v * v, 1)[:, None] / channels + eps) * tl.load(gain + channel).to(tl.float32)
    a, b = tl.split(tl.reshape(v, (together, channels // 2, 2)))
    cos, sin = tl.split(tl.reshape(tl.load(rope + token * channels + channel), (1, channels // 2, 2)))
    tl.store(out + place, tl.reshape(tl.join(a * cos - b * sin, a * sin + b * cos), (together, channels)))


def by_token(kernel: Any, x: Tensor, *inputs: object, out: Operand) -> None:
    (tokens, width), outputs = x.shape, (out, None) if isinstance(out, Tensor) else out
    block = 1 << (width - 1).bit_length()
    kernel[(tokens,)](x, *inputs, *outputs, width, block, num_warps=min(8, max(1, block // 1024)), **FUSED)


def quantised(x: Tensor, gelu: bool = False) -> Operand:
    by_token(_quantise, x, gelu, out=(out := empty_operand(x, fp8=True)))
    return out


class TritonOps(TorchOps):
    """Every tensor is contiguous."""

    def advance(
        self,
        tokens: Tokens,
        norm: Tensor,
        gate: Tensor | None = None,
        branch: Tensor | None = None,
        second: Tensor | None = None,
    ) -> None:
        by_token(_advance, tokens.x, norm, gate, branch, second, out=tokens.normed)

    def advance_rms(
        self, tokens: Tokens, eps: float, scale: Tensor, gate: Tensor | None = None, branch: Tensor | None = None
    ) -> None:
        by_token(_advance_rms, tokens.x, eps, scale, gate, branch, out=tokens.normed)

    def swiglu(self, gate: Tensor, x: Tensor) -> Operand:
        by_token(_swiglu, x, gate, out=(out := empty_operand(x, self.fp8)))
        return out

    def gelu_of(self, layer: Any, x: Operand) -> Operand:
        return quantised(layer(x), gelu=True) if self.fp8 else super().gelu_of(layer, x)

    def norm_and_rotate(self, x: Tensor, gain: Tensor, rope: Tensor, out: Tensor, eps: float = EPS) -> None:
        tokens, heads, channels = x.shape
        together = heads & -heads  # the largest power of two that divides them
        _norm_and_rotate[(tokens, heads // together)](
            x, gain, rope, out, eps, heads, together, channels, num_warps=2, **FUSED
        )

    def attend(self, q: Tensor, k: Tensor, v: Tensor, pull: Pull | None, shape_varies: bool = False) -> Operand:
        hopper = q.is_cuda and torch.cuda.get_device_capability(q.device)[0] == 9
        able = hopper and q.dtype in TILINGS and q.shape[-1] >= 32  # the shortest FP8 product
        # cuDNN is faster at plain bf16, but stops to make a plan for each new shape.
        if not able or not (self.fp8 or pull or shape_varies):
            return super().attend(q, k, v, pull)
        attended = flash_attention(q, k, v, pull)
        return quantised(attended) if self.fp8 else attended
