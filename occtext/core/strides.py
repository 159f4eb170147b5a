"""Which of the denoising steps are taken: all of them, or fewer with `precision=fast`."""

import math
from itertools import pairwise
from typing import NamedTuple

FAST_HEAD = 0.4
"""The progress up to which the fast mode takes every step."""
FAST_TAIL = 5 / 16
"""The share of the later steps that it keeps."""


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


def between(steps: list[int]) -> list[Stride]:
    return [Stride(start, end) for start, end in pairwise(steps)]
