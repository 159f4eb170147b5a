"""Triton kernels for the two places where the compiler's own leave time behind. Each reads its input once."""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _gelu_quantise(x: tl.tensor, out: tl.tensor, scales: tl.tensor, width: tl.constexpr, block: tl.constexpr):  # type: ignore[no-untyped-def]
    row, columns = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    v = tl.load(x + row * width + columns, columns < width, 0.0).to(tl.float32)
    v = v / (1 + tl.exp2(v * (-2.3022082 - 0.10294324 * v * v)))  # the tanh GELU, written as a sigmoid
    scale = tl.maximum(tl.max(tl.abs(v)), 1e-12) / 448.0
    tl.store(out + row * width + columns, (v * (1 / scale)).to(out.dtype.element_ty), columns < width)
    tl.store(scales + row, scale)


def gelu_quantise(x: Tensor, warps: int = 16) -> tuple[Tensor, Tensor]:
    rows, width = x.shape
    out, scales = torch.empty_like(x, dtype=torch.float8_e4m3fn), x.new_empty(rows, 1, dtype=torch.float32)
    _gelu_quantise[(rows,)](x, out, scales, width, triton.next_power_of_2(width), num_warps=warps)
    return out, scales


@triton.jit
def _norm_and_rotate(  # type: ignore[no-untyped-def]
    x: tl.tensor,
    gain: tl.tensor,
    rope: tl.tensor,
    out: tl.tensor,
    stride: tl.constexpr,
    heads: tl.constexpr,
    together: tl.constexpr,
    channels: tl.constexpr,
):
    token, channel = tl.program_id(0).to(tl.int64), tl.arange(0, channels)[None, :]
    within = (tl.program_id(1) * together + tl.arange(0, together)[:, None]) * channels + channel
    v = tl.load(x + token * stride + within).to(tl.float32)
    v = v * tl.rsqrt(tl.sum(v * v, 1)[:, None] / channels + 1e-6) * tl.load(gain + channel).to(tl.float32)
    a, b = tl.split(tl.reshape(v, (together, channels // 2, 2)))
    cos, sin = tl.split(tl.reshape(tl.load(rope + token * channels + channel), (1, channels // 2, 2)))
    rotated = tl.reshape(tl.join(a * cos - b * sin, a * sin + b * cos), (together, channels))
    tl.store(out + token * heads * channels + within, rotated)


def norm_and_rotate(x: Tensor, gain: Tensor, rope: Tensor, warps: int = 2) -> Tensor:
    tokens, heads, channels = x.shape
    out, together = x.new_empty(x.shape), heads & -heads
    _norm_and_rotate[(tokens, heads // together)](x, gain, rope, out, x.stride(0), heads, together, channels, num_warps=warps)
    return out
