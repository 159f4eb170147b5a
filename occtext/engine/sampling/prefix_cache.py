"""Until the glyph window opens, the dual variants of a seed make the same passes. Only the first need run them."""

from collections.abc import Callable
from typing import Any

import torch
from accelerate.utils import send_to_device

from occtext.core.strides import Stride


class PrefixCache:
    """Results wait in host memory: their K/V would otherwise add to the decoder's peak."""

    def __init__(self, device: torch.device, steps: int) -> None:
        self.device = device
        self.steps = steps
        self.kept: dict[tuple[str, Stride], Any] = {}

    def once(self, stream: str, stride: Stride, compute: Callable[[], Any]) -> Any:
        if (stream, stride) in self.kept:
            return send_to_device(self.kept[stream, stride], self.device, non_blocking=True)
        result = compute()
        if stride.start < self.steps:
            self.kept[stream, stride] = send_to_device(result, "cpu", non_blocking=True)
        return result
