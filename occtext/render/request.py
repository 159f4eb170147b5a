"""All that one picture asks of a loaded model."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

import numpy as np
from PIL import Image

from occtext.core.records import Sample

Progress = Callable[[int, int], object]
"""Told after each pass of the transformer how many are done, and how many there will be."""


@dataclass(frozen=True)
class Backdrop:
    """A picture that the model did not make, for `layered` to draw into."""

    image: Image.Image
    """In RGB, at the size in the settings."""
    ink: np.ndarray
    """A boolean for each pixel: the lettering, or the box that holds it. A scenario with an `at` needs none set."""


@dataclass(frozen=True)
class Request:
    sample: Sample
    """The method, the scenario, the seed and, in its recipe, the settings."""
    mask: Image.Image | None = None
    """At the picture's size. It replaces Pass A's choice."""
    preview: bool = False
    """Stop after Pass A."""
    share: bool = False
    """Reuse what recent samples computed: a dual variant their first passes, a single one their Base Stream."""
    progress: Progress | None = None
    cancel: Event | None = None
    """Once it is set, the next pass raises `CancelledError`."""
    backdrop: Backdrop | None = None
    """It replaces the Base Stream."""
