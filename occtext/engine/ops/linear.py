"""The matrix products, which are four fifths of a pass."""

import copy
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from .offload import move

FP8 = torch.float8_e4m3fn
FP8_MAX = 448.0
SCALED_TOGETHER = 128
"""The tokens of a head's V that share a scale: a tile of the attention kernel."""


class Quantised(NamedTuple):
    values: Tensor
    scale: Tensor
    """One for each row."""


Operand = Tensor | Quantised
"""The input of a matrix product."""


def quantise(x: Tensor) -> Quantised:
    x = x.float()
    scale = x.abs().amax(-1, keepdim=True).clamp_min(1e-12) / FP8_MAX
    return Quantised((x * scale.reciprocal()).to(FP8), scale)


def saturate(x: Tensor) -> Tensor:
    """FP8 with no scale. A plain cast would turn what is too large into NaN."""
    return x.clamp(-FP8_MAX, FP8_MAX).to(FP8)


def rounded_by_tile(v: Tensor) -> Tensor:
    """V, as (token, head, channel), with the rounding that the attention kernel gives it."""
    padded = F.pad(v, (0, 0, 0, 0, 0, -len(v) % SCALED_TOGETHER))
    values, scale = quantise(rearrange(padded, "(tile token) head c -> tile head (token c)", token=SCALED_TOGETHER))
    rounded = rearrange(values.float() * scale, "tile head (token c) -> (tile token) head c", token=SCALED_TOGETHER)
    return rounded[: len(v)].to(v.dtype)


class Linear(nn.Module):
    """A view of a stock layer's weights."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = nn.Buffer(weight.detach())
        self.bias = None if bias is None else nn.Buffer(bias.detach())

    def forward(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        if self.bias is None:
            return torch.mm(x, self.weight.T, out=out)
        return torch.addmm(self.bias, x, self.weight.T, out=out)


def merged(layer: Any) -> Any:
    """The layer with any active LoRA folded into a copy of its weights."""
    if hasattr(layer, "base_layer") and not (layer.merged or layer.disable_adapters):
        layer = copy.deepcopy(layer)
        layer.merge()
    return layer


def adopt(layer: Any) -> Linear:
    layer = merged(layer)
    return Linear(layer.weight, layer.bias)


class Fp8Linear(nn.Module):
    """Weights scaled by output channel, activations by token."""

    def __init__(self, source: Linear) -> None:
        super().__init__()
        weight, scale = quantise(source.weight)
        self.weight = nn.Buffer(weight.contiguous())
        self.scale = nn.Buffer(scale.view(1, -1))
        self.bias = None if source.bias is None else nn.Buffer(source.bias)
        self.dtype = source.weight.dtype

    def forward(self, x: Quantised, out: Tensor | None = None) -> Tensor:
        misaligned = x.scale.data_ptr() % 256  # as the image's may be, after the text's; cuBLAS needs alignment
        return self.product(x._replace(scale=x.scale.clone()) if misaligned else x, out)

    def product(self, x: Quantised, out: Tensor | None = None) -> Tensor:
        if x.values.is_cuda:
            factors = (x.values, self.weight.T, x.scale, self.scale)
            return torch._scaled_mm(*factors, self.bias, out_dtype=self.dtype, use_fast_accum=True, out=out)
        # The same rounding without the speed, so that quality can be measured anywhere.
        y = F.linear(x.values.to(self.dtype), self.weight.to(self.dtype)) * (x.scale * self.scale)
        y = (y if self.bias is None else y + self.bias).to(self.dtype)
        return y if out is None else out.copy_(y)


def to_fp8(block: nn.Module, device: torch.device) -> None:
    """Quantise, on the device, whichever layers are not quantised yet."""
    for name, layer in list(block.named_modules()):
        if isinstance(layer, Linear):
            block.set_submodule(name, Fp8Linear(move(layer, device)))
