"""The matrix products, which are four fifths of a pass."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

FP8 = torch.float8_e4m3fn
FP8_MAX = 448.0


class Linear(nn.Module):
    """A view of a stock layer's weights, with an optional GELU."""

    def __init__(self, weight: Tensor, bias: Tensor | None, gelu: bool = False) -> None:
        super().__init__()
        self.weight = nn.Buffer(weight.detach())
        self.bias = None if bias is None else nn.Buffer(bias.detach())
        self.gelu = gelu

    def forward(self, x: Tensor) -> Tensor:
        if self.gelu and x.is_cuda:
            return linear_gelu(x, self.weight, self.bias)
        y = F.linear(x, self.weight, self.bias)
        return F.gelu(y, approximate="tanh") if self.gelu else y


@torch.library.custom_op("occtext::linear_gelu", mutates_args=(), device_types="cuda")
def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """cuBLAS applies the tanh GELU as it writes. The op is opaque so that the compiler leaves it whole."""
    return torch._addmm_activation(bias, x, weight.T, use_gelu=True)


linear_gelu.register_fake(lambda x, weight, bias: x.new_empty(len(x), len(weight)))


def quantise(x: Tensor) -> tuple[Tensor, Tensor]:
    """FP8 values, and a scale for each row."""
    x = x.float()
    scale = x.abs().amax(-1, keepdim=True).clamp_min(1e-12) / FP8_MAX
    return (x * scale.reciprocal()).to(FP8), scale


class Fp8Linear(nn.Module):
    """Weights scaled by output channel, activations by token."""

    def __init__(self, source: Linear) -> None:
        super().__init__()
        weight, scale = quantise(source.weight)
        self.weight, self.scale = nn.Buffer(weight.contiguous()), nn.Buffer(scale.view(1, -1))
        self.bias = None if source.bias is None else nn.Buffer(source.bias)
        self.gelu = source.gelu

    def forward(self, x: Tensor) -> Tensor:
        values, scale = quantise(x)
        if x.is_cuda:
            y = torch._scaled_mm(
                values, self.weight.T, scale, self.scale, self.bias, out_dtype=x.dtype, use_fast_accum=True
            )
        else:  # the same rounding without the speed, so that quality can be measured anywhere
            y = F.linear(values.float(), self.weight.float()) * scale * self.scale
            y = (y if self.bias is None else y + self.bias).to(x.dtype)
        return F.gelu(y, approximate="tanh") if self.gelu else y


def to_fp8(block: nn.Module, device: torch.device) -> None:
    """Quantise, on the device, whichever layers are not quantised yet."""
    for name, layer in list(block.named_modules()):
        if isinstance(layer, Linear):
            block.set_submodule(name, Fp8Linear(layer.to(device)))
