"""The lines of lettering that a reader found, cut out of the picture: level, and all at one height."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from PIL import Image
from rapidfuzz.distance import Levenshtein

from .findings import Fragment
from .reading_order import Placed
from .text import normalise

HEIGHT = 48
"""Of a line in its strip, in pixels. A strip has half of that again above and below."""
INK_HEIGHT = 0.7
"""The share of that which its letters take."""
LEAST_MARGIN = 2
"""At each end of a strip, in letters: room for any that the reader could not see."""


@dataclass(frozen=True)
class Line:
    """Points are x + iy, in the picture's pixels."""

    text: str
    """The part of the target that belongs here."""
    read: str
    centre: complex
    along: complex
    """From one end of what was read to the other."""
    height: float

    @property
    def scale(self) -> float:
        return HEIGHT / self.height

    @property
    def margin(self) -> int:
        lost = max(0, len(self.text) - len(self.read))
        letter = max(HEIGHT / 2, abs(self.along) * self.scale / len(self.read))
        return round((LEAST_MARGIN + lost) * letter)

    def around(self, ink: np.ndarray, tilt: float) -> "Line":
        """The line on which the `ink` of this one's strip lies. A reader's box may be loose, or hold the object too."""
        rows, columns = np.nonzero(ink)
        turn = cmath.rect(1, tilt)
        points = (columns + 1j * rows - complex(ink.shape[1] / 2, HEIGHT)) / turn / self.scale
        half_length = abs(self.along) / 2  # the ends stay, for letters that lie on the object are not in `ink`
        top, bottom = np.quantile(points.imag, [0.02, 0.98])
        direction = turn * self.along / abs(self.along)
        centre = self.centre + direction * 1j * (top + bottom) / 2
        height = max((bottom - top) / INK_HEIGHT, self.height / 4)
        return replace(self, centre=centre, along=direction * 2 * half_length, height=height)

    def strip(self, image: Image.Image) -> np.ndarray:
        """Black beyond the picture."""
        size = (round(abs(self.along) * self.scale) + 2 * self.margin, 2 * HEIGHT)
        reduction = max(1, math.floor(1 / self.scale))  # an affine transform does not average
        step = self.along / abs(self.along) / self.scale / reduction
        origin = self.centre / reduction - step * complex(*size) / 2
        matrix = (step.real, -step.imag, origin.real, step.imag, step.real, origin.imag)
        strip = image.reduce(reduction).transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
        return np.asarray(strip, np.float32)


def lines_of(fragments: Sequence[Fragment], target: str) -> list[Line]:
    """`fragments` are those that matched the target, in reading order."""
    groups: list[list[Placed]] = []
    for fragment in fragments:
        box = upright(Placed(fragment, [complex(*corner) for corner in fragment.corners]))
        if not (normalise(fragment.text) and box.height and box.along):
            continue
        if groups and is_level_with(groups[-1][-1], box):
            groups[-1].append(box)
        else:
            groups.append([box])
    readings = [" ".join(box.fragment.text for box in group) for group in groups]
    texts = shared_out(" ".join(target.split()), readings)
    return [line_through(*each) for each in zip(groups, texts, readings, strict=True) if normalise(each[1])]


def upright(box: Placed) -> Placed:
    """A box that is taller than its word could be holds a line that runs downwards."""
    return box.turned_towards(1j) if len(box.letters) > 1 and box.height > 1.5 * abs(box.along) else box


def is_level_with(one: Placed, other: Placed) -> bool:
    offset = (sum(other.corners) - sum(one.corners)) / 4 / (one.along / abs(one.along))
    return abs(offset.imag) < 0.6 * max(one.height, other.height)


def line_through(boxes: Sequence[Placed], text: str, read: str) -> Line:
    along = sum(box.along for box in boxes)
    direction = along / abs(along)
    corners = np.concatenate([box.corners for box in boxes]) / direction
    low = complex(corners.real.min(), corners.imag.min())
    high = complex(corners.real.max(), corners.imag.max())
    return Line(text, read, (low + high) / 2 * direction, (high - low).real * direction, (high - low).imag)


def shared_out(target: str, readings: Sequence[str]) -> list[str]:
    """The target, broken where the lines that were read break, or at a space next to that."""
    edits = Levenshtein.editops(" ".join(readings).lower(), target.lower())
    spaces = [index for index, character in enumerate(target) if character == " "]
    breaks = []
    position = -1
    for reading in readings[:-1]:
        position += len(reading) + 1
        shift = sum({"insert": 1, "delete": -1}.get(edit.tag, 0) for edit in edits if edit.src_pos <= position)
        breaks.append(next((space for space in spaces if abs(space - position - shift) <= 1), position + shift))
    return [target[start:end].strip() for start, end in pairwise([0, *breaks, len(target)])] if readings else []
