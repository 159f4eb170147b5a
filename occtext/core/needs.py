"""What a method asks of a machine, compared with what the machine has before anything is downloaded."""

import math
from dataclasses import dataclass

from .errors import SetupError

GB = 1e9
LARGEST_UNASKED_ON_CPU = 4 * GB
OLDEST_CARD = {"bf16": (8, 0), "fp8": (8, 9), "fast": (8, 9)}
"""By precision. An older card has no fused attention in bf16, so whole matrices would be formed, outside any plan."""


@dataclass(frozen=True, kw_only=True)
class Machine:
    """One device, and the memory of its host."""

    device: str
    gpu_bytes: float = math.inf
    """What is free of it."""
    capability: tuple[int, int] | None = None
    """None on a CPU."""
    host_bytes: float = math.inf
    no_gpu: str = ""
    """Why `auto` took the CPU."""

    def __str__(self) -> str:
        if self.capability:
            return f"{self.device}, {self.gpu_bytes / GB:.1f} GB free"
        return f"{self.device}, because {self.no_gpu}" if self.no_gpu else self.device


@dataclass(frozen=True, kw_only=True)
class Needs:
    title: str
    precision: str = ""
    weight_bytes: float = 0
    """As loaded."""
    least_gpu_bytes: float = 0
    """With the weights offloaded."""
    resident_bytes: float = 0
    """The weights that stay on a card with room for them."""
    picture_bytes: float = 0
    """Of a stored PNG, at about a byte a pixel."""
    h100_seconds: float | None = None
    """An estimate for one picture."""

    def problems(self, machine: Machine) -> list[str]:
        found = []
        if machine.no_gpu and self.weight_bytes > LARGEST_UNASKED_ON_CPU:
            found.append(
                f"a model of this size takes hours a picture on a CPU, and {machine.no_gpu}: "
                "try the miniature with --model mini, or ask for the CPU with runtime.device=cpu"
            )
        if machine.capability and machine.capability < (oldest := OLDEST_CARD.get(self.precision, (0, 0))):
            instead = "bf16" if machine.capability >= OLDEST_CARD["bf16"] else "fp32"
            found.append(
                f"{self.precision} needs compute capability {oldest[0]}.{oldest[1]}, "
                f"which the {machine.device} lacks: use precision={instead}"
            )
        if self.least_gpu_bytes > machine.gpu_bytes:
            found.append(
                f"{self.title} needs {self.least_gpu_bytes / GB:.1f} GB of GPU memory even with its weights offloaded, "
                f"and {machine.gpu_bytes / GB:.1f} GB is free: use a larger card or a smaller size"
            )
        on_card = min(machine.gpu_bytes, self.resident_bytes) if machine.capability else 0
        if self.weight_bytes - on_card > machine.host_bytes:
            found.append(
                f"{self.title} keeps {(self.weight_bytes - on_card) / GB:.0f} GB of weights in host memory, and this "
                f"machine has {machine.host_bytes / GB:.0f} GB with its swap: try the miniature with --model mini"
            )
        return found

    def require(self, machine: Machine) -> None:
        if problems := self.problems(machine):
            raise SetupError(problems[0])
