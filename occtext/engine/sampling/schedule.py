"""The noise schedule is a list, and a step is a pure function: two streams would corrupt a scheduler's counter."""

from dataclasses import dataclass

from torch import Tensor

from occtext.core.strides import Stride, probe_strides, strides


@dataclass(frozen=True)
class Schedule:
    sigmas: list[float]
    """σ for each step, and a final 0."""
    fast: bool = False

    def strides(self) -> list[Stride]:
        return strides(len(self.sigmas) - 1, self.fast)

    def probe_strides(self, cutoff: int) -> list[Stride]:
        return probe_strides(cutoff, self.fast)

    def euler(self, latents: Tensor, velocity: Tensor, stride: Stride) -> Tensor:
        """Eq. 5."""
        change = self.sigmas[stride.end] - self.sigmas[stride.start]
        return (latents.float() + change * velocity).to(velocity.dtype)

    def noised(self, clean: Tensor, noise: Tensor, step: int) -> Tensor:
        return self.sigmas[step] * noise + (1 - self.sigmas[step]) * clean
