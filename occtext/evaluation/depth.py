"""Evidence of front against behind, which overlap alone cannot give.

An object in front hides letters. Lettering that reads right across the middle of an object lies on top of it.
"""

from typing import Literal

from occtext.core.records import Box

from .boxes import covered
from .text import normalise

Depth = Literal["front", "behind", "unknown"]

CORE = 0.6
"""The share of a box's width and height that the object itself can be trusted to fill."""


def shrink(box: Box, share: float) -> Box:
    dx = (box[2] - box[0]) * (1 - share) / 2
    dy = (box[3] - box[1]) * (1 - share) / 2
    return box[0] + dx, box[1] + dy, box[2] - dx, box[3] - dy


def depth(target: str, read: str, lettering: Box | None, occluder: Box) -> Depth:
    """Where the occluder stands. `lettering` bounds the fragments that were `read`."""
    target = normalise(target)
    read = normalise(read)
    if not lettering or not read:
        return "unknown"
    letters_under = len(target) * covered(shrink(lettering, CORE), shrink(occluder, CORE)) * CORE
    if target in read:
        return "behind" if letters_under >= 1 else "unknown"
    return "front" if len(read) < len(target) and covered(lettering, occluder) > 0 else "unknown"
