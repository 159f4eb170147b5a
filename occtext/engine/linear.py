"""The matrix products, which are four fifths of a pass."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

FP8 = torch.float8_e4m3fn
FP8_MAX = 448.0


class Linear(nn.Module):
    """A view of a stock layer's weights."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = nn.Buffer(weight.detach())
        self.bias = None if bias is None else nn.Buffer(bias.detach())

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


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

    def forward(self, x: Tensor) -> Tensor:
        return self.product(*quantise(x), x.dtype)

    def product(self, values: Tensor, scale: Tensor, dtype: torch.dtype) -> Tensor:
        if values.is_cuda:
            return torch._scaled_mm(values, self.weight.T, scale, self.scale, self.bias, None, dtype, True)
        # The same rounding without the speed, so that quality can be measured anywhere.
        y = F.linear(values.float(), self.weight.float()) * scale * self.scale
        return (y if self.bias is None else y + self.bias).to(dtype)


def gelu_quantise(x: Tensor) -> tuple[Tensor, Tensor]:
    return quantise(F.gelu(x, approximate="tanh"))


def feed_forward(x: Tensor, up: Linear | Fp8Linear, down: Linear | Fp8Linear) -> Tensor:
    """The hidden layer is the largest tensor of a pass, so the GELU never gets a trip through memory of its own."""
    if isinstance(down, Fp8Linear):
        return down.product(*gelu_quantise(up(x)), x.dtype)
    return down(linear_gelu(x, up.weight, up.bias) if x.is_cuda else F.gelu(up(x), approximate="tanh"))


def to_fp8(block: nn.Module, device: torch.device) -> None:
    """Quantise, on the device, whichever layers are not quantised yet."""
    for name, layer in list(block.named_modules()):
        if isinstance(layer, Linear):
            block.set_submodule(name, Fp8Linear(layer.to(device)))
