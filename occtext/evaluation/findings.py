"""What the judges return, and what a judge is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from ..spec import Box, Weights

if TYPE_CHECKING:
    from PIL.Image import Image

Point = tuple[float, float]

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


class Judge(Protocol):
    """A frozen dataclass whose fields are its settings. Making one loads nothing."""

    def identity(self) -> tuple[Weights, ...]:
        """The weights, pinned. With the settings, they key what the judge found."""

    def fetch(self, download: bool = True) -> None:
        """Put the weights in the cache, or with `download=False` raise `SetupError` if they are not there."""

    def load(self, device: str) -> Read | Detect: ...


class Read(Protocol):
    def __call__(self, images: Sequence[Image]) -> list[list[Fragment]]: ...


class Detect(Protocol):
    def __call__(self, images: Sequence[Image], name: str) -> list[list[Detection]]: ...
