"""What the judges return, and what a judge is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from occtext.core.records import Box

if TYPE_CHECKING:
    import numpy as np
    from PIL.Image import Image

Point = tuple[float, float]
Depth = Literal["front", "behind", "apart", "unknown"]

SCORE_FLOOR = 0.05
"""Boxes are stored down to this score, so that any threshold above it can be applied later."""


@dataclass(frozen=True)
class Fragment:
    text: str
    corners: Sequence[Point]
    """In pixels, clockwise from the top left of the lettering."""
    confidence: float = 1.0


@dataclass(frozen=True)
class Detection:
    box: Box
    score: float


@dataclass(frozen=True)
class Occlusion:
    """How one object stands to the lettering."""

    box: Box
    score: float
    depth: Depth
    hidden: float | None
    """The share of the lettering's ink."""
    similarity: float
    """Of the best reading, with the object painted out or not."""


def finding_record(found: Fragment | Detection) -> dict[str, Any]:
    """In plain numbers. A box that cannot be right fails its picture, rather than score it."""
    if isinstance(found, Fragment):
        corners = [(float(x), float(y)) for x, y in found.corners]
        if len(corners) != 4:
            raise ValueError(f"a Fragment has four corners, not {len(corners)}")
        return {"text": str(found.text), "corners": corners, "confidence": float(found.confidence)}
    x0, y0, x1, y1 = map(float, found.box)
    if not (-1 <= x0 <= x1 <= 2 and -1 <= y0 <= y1 <= 2 and math.isfinite(found.score)):
        raise ValueError(f"a Detection has a score, and x0, y0, x1, y1 as fractions of the picture, not {found}")
    return {"box": (x0, y0, x1, y1), "score": float(found.score)}


class Judge(Protocol):
    """A frozen dataclass whose fields are its settings. Making one loads nothing.

    It may also have:
    - `version`, to be raised when what it finds changes for a reason that its own code does not show;
    - `identity() -> tuple[Weights, ...]`, its weights, pinned. With the settings, they key what it found;
    - `fetch(download)`, which puts them in the cache, or with `download=False` raises `SetupError` if they are not;
    - `check(subject)`, which raises `InputError` for lettering or an occluder that it cannot judge.
    """

    def load(self, device: str) -> Read | Detect | Segment: ...


class Read(Protocol):
    def __call__(self, images: Sequence[Image]) -> list[list[Fragment]]: ...


class Detect(Protocol):
    def __call__(self, images: Sequence[Image], name: str) -> list[list[Detection]]: ...


class Segment(Protocol):
    def __call__(self, image: Image, box: Box) -> np.ndarray:
        """The object in the box, as a boolean for each pixel."""
