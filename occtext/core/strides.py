"""Which of the denoising steps are taken: all of them, or fewer with `precision=fast`."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .settings import FluxSettings

FAST_HEAD = 0.4
"""The progress up to which the fast mode takes every step."""
FAST_TAIL = 5 / 16
"""The share of the later steps that it keeps."""
EARLIEST_CONTEXT = 0.3
"""The progress before which the base is too noisy to tell the object about its ground."""


class Stride(NamedTuple):
    """From one step to the next that is taken."""

    start: int
    end: int


def strides(steps: int, fast: bool) -> list[Stride]:
    """The fast mode thins the steps after the layout is settled, least where σ falls fastest."""
    head = min(steps, int(FAST_HEAD * steps) + 1) if fast else steps
    kept = math.ceil(FAST_TAIL * (steps - head))
    shares_left = (1 - index / kept for index in range(kept))
    tail = (steps - round((steps - head) * share**1.3) for share in shares_left)
    return between(sorted({*range(head), *tail, steps}))


def probe_strides(cutoff: int, fast: bool) -> list[Stride]:
    """Pass A's way to the cutoff."""
    return between([*range(0, cutoff, 2 if fast else 1), cutoff])


class LayerStep(NamedTuple):
    """One step of `layered`'s object."""

    stride: Stride
    is_alone: bool
    is_forming: bool
    refresh: int | None
    """The step at whose noise the base's K/V are now computed, if they are."""


def layer_steps(settings: FluxSettings) -> list[LayerStep]:
    layer = settings.layer
    count = min(layer.steps, settings.steps)
    thinned = strides(count, fast=settings.precision == "fast")
    taken = [Stride(*(round(end * settings.steps / count) for end in stride)) for stride in thinned]
    alone = sum(stride.start < layer.alone_until * settings.steps for stride in taken[:-1])
    groups = min(math.ceil(layer.refreshes * len(taken) / count), len(taken) - alone)
    bounds = (alone + index * (len(taken) - alone) // groups for index in range(groups + 1))
    earliest = int(EARLIEST_CONTEXT * settings.steps)
    refreshes = {start: max(taken[(start + end) // 2].start, earliest) for start, end in pairwise(bounds)}
    return [
        LayerStep(stride, index < alone, stride.start < layer.forming_until * settings.steps, refreshes.get(index))
        for index, stride in enumerate(taken)
    ]


def between(steps: list[int]) -> list[Stride]:
    return [Stride(start, end) for start, end in pairwise(steps)]
