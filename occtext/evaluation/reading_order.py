"""The orders in which OCR fragments may be read: along lines, along turned lines, or down columns.

Readers list a box's corners from the picture's top left, however the lettering is turned. So a box's shape says
along which axis its letters run, and the target's script says from which end.
"""

import cmath
import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from .findings import Fragment

DOWN = 1j
UP = -1j

NARROWEST_LETTER = 0.15
NARROWEST_IDEOGRAPH = 0.5
"""The least width of a character, as a share of its line's height."""


class Placed(NamedTuple):
    """A fragment whose corners, as x + iy, go clockwise from the top left of its letters."""

    fragment: Fragment
    corners: Sequence[complex]

    @property
    def along(self) -> complex:
        left, right, low_right, low_left = self.corners
        return ((right - left) + (low_right - low_left)) / 2

    @property
    def height(self) -> float:
        return abs(self.corners[3] - self.corners[0])

    @property
    def letters(self) -> list[str]:
        return [character for character in self.fragment.text if character.isalnum()]

    def turned_towards(self, direction: complex) -> "Placed":
        """By a quarter turn at most: a reader that says which way letters run is believed."""
        choices = [Placed(self.fragment, [*self.corners[start:], *self.corners[:start]]) for start in (0, 1, 3)]
        return max(choices, key=lambda choice: math.cos(cmath.phase(choice.along / direction)))


def reading_orders(fragments: Sequence[Fragment], target: str) -> list[list[Fragment]]:
    """One for each direction that the boxes allow, of the fragments that can run that way."""
    if len(fragments) < 2:
        return [list(fragments)]
    boxes = [Placed(fragment, [complex(*corner) for corner in fragment.corners]) for fragment in fragments]
    layouts = [in_lines([box for box in boxes if fits_its_letters(box)])]
    # Upright ideographs in columns lie as a line turned clockwise does: downwards, and the next to the left.
    ideographic = any(map(is_ideograph, target))
    for direction in (DOWN,) if ideographic else (DOWN, UP):
        layouts.append(in_vertical_lines(boxes, direction, ideographic))
    return [[fragment for line in lines for fragment in as_written(line, target)] for lines in layouts]


def is_ideograph(character: str) -> bool:
    """Or kana or Hangul, which are as square and also set in columns."""
    return character.isalpha() and unicodedata.east_asian_width(character) == "W"


def fits_its_letters(box: Placed) -> bool:
    """Whether they can stand side by side in it."""
    least_width = sum(NARROWEST_IDEOGRAPH if is_ideograph(letter) else NARROWEST_LETTER for letter in box.letters)
    return len(box.letters) < 2 or abs(box.along) >= box.height * min(least_width, 1)


def in_vertical_lines(boxes: Sequence[Placed], direction: complex, ideographic: bool) -> list[list[Fragment]]:
    """Nothing, unless some lettering does run that way: upright words must not be read backwards."""
    turned = [box.turned_towards(direction) for box in boxes]
    words = [box for box in turned if len(box.letters) > 1 and abs(box.along) > box.height]
    single_letters = [box for box in turned if len(box.letters) == 1]
    lines = in_lines(words + single_letters)
    has_a_column = ideographic and any(len(line) > 1 for line in lines)
    return lines if words or has_a_column else []


def in_lines(boxes: Sequence[Placed]) -> list[list[Fragment]]:
    """Lines from the top and fragments from the left, in the frame of the lettering's own tilt."""
    level = cmath.rect(1, -cmath.phase(sum(box.along for box in boxes)))
    placed = sorted(
        ((sum(box.corners) / 4 * level, box.height, box.fragment) for box in boxes),
        key=lambda item: (item[0].real, item[0].imag, item[2].text),
    )
    # Each fragment joins the line whose last fragment is level with it. That also follows a tilt that the
    # reader reported as a staircase of upright boxes.
    lines: list[list[tuple[complex, float, Fragment]]] = []
    for centre, height, fragment in placed:
        offsets = [abs(centre.imag - line[-1][0].imag) / max(height, line[-1][1], 1e-9) for line in lines]
        if min(offsets, default=math.inf) < 0.6:
            lines[offsets.index(min(offsets))].append((centre, height, fragment))
        else:
            lines.append([(centre, height, fragment)])
    lines.sort(key=lambda line: sum(centre.imag for centre, _, _ in line) / len(line))
    return [[fragment for _, _, fragment in line] for line in lines]


def runs_leftwards(text: str) -> bool | None:
    """By its first letter, as Unicode has it. Digits alone have no direction."""
    classes = map(unicodedata.bidirectional, text)
    return next((name != "L" for name in classes if name in ("L", "R", "AL")), None)


def as_written(line: Sequence[Fragment], target: str) -> list[Fragment]:
    """A line, given from the left, in the target's direction. Words of the other direction keep their own."""
    leftwards = bool(runs_leftwards(target))

    def is_contrary(fragment: Fragment) -> bool:
        direction = runs_leftwards(fragment.text)
        if direction is None:
            # The pieces of one number run rightwards in any script; separate numbers follow the line.
            return leftwards and not re.search(r"\d\s+\d", target)
        return direction != leftwards

    ordered: list[Fragment] = []
    for contrary, run in groupby(reversed(line) if leftwards else line, is_contrary):
        words = list(run)
        ordered += reversed(words) if contrary else words
    return ordered
