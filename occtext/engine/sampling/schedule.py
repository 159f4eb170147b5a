"""The noise schedule is a list, and a step is a pure function: two streams would corrupt a scheduler's counter."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from torch import Tensor

from occtext.core.settings import FAST_HEAD

FAST_TAIL = 5 / 16
"""The share of the later steps that the fast mode keeps."""

Stride = tuple[int, int]
"""From one step to the next that is taken."""


@dataclass(frozen=True)
class Schedule:
    sigmas: list[float]
    """The stock pipeline's σ for each step, and a final 0."""
    fast: bool = False

    @classmethod
    def of(cls, scheduler: Any, steps: int, tokens: int, fast: bool = False) -> "Schedule":
        config, scratch = scheduler.config, scheduler.from_config(scheduler.config)
        slope = (config.max_shift - config.base_shift) / (config.max_image_seq_len - config.base_image_seq_len)
        shift = config.base_shift + slope * (tokens - config.base_image_seq_len)
        scratch.set_timesteps(sigmas=np.linspace(1, 1 / steps, steps), mu=shift)
        return cls(scratch.sigmas.tolist(), fast)

    def strides(self) -> list[Stride]:
        """Every step. The fast mode thins those after the layout is settled, least where σ falls fastest."""
        end = len(self.sigmas) - 1
        head = min(end, int(FAST_HEAD * end) + 1) if self.fast else end
        remaining = np.linspace(1, 0, 1 + int(np.ceil(FAST_TAIL * (end - head))))
        tail = (end - round((end - head) * share**1.3) for share in remaining)
        return list(pairwise(sorted({*range(head), *tail, end})))

    def probe_strides(self, cutoff: int) -> list[Stride]:
        return list(pairwise([*range(0, cutoff, 2 if self.fast else 1), cutoff]))

    def euler(self, latents: Tensor, velocity: Tensor, stride: Stride) -> Tensor:
        """Eq. 5."""
        return (latents.float() + (self.sigmas[stride[1]] - self.sigmas[stride[0]]) * velocity).to(velocity.dtype)
