"""Where the lettering of a user's own picture is, and so where an object hides part of it. Points are (x, y)."""

from dataclasses import dataclass, field
from threading import Lock

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from occtext.core.errors import InputError
from occtext.core.readers.columns import listed
from occtext.core.recent import Recent
from occtext.evaluation.boxes import bounds, in_pixels
from occtext.evaluation.findings import Fragment, Read
from occtext.evaluation.readers import RapidOcr
from occtext.evaluation.text import match_text, normalise

from .artwork import Artwork

READING_SIDES = (960, 400, 2000)
"""The reader misses letters that are very large or very small, so it looks at up to three sizes."""
LEAST_LIKENESS = 0.6
LINE_HEIGHT = 48
"""In pixels, as which ink is told from ground."""
INK_QUANTILE = 0.9
"""Thin letters still fill a tenth of their line, and specks that are brighter do not."""
MOST_POINTS = 4000
BOX_ADVICE = "give the occluder's box instead (--at)"
LETTERINGS_KEPT = 1000


@dataclass(frozen=True, eq=False)
class OwnLettering:
    text: str
    ink: np.ndarray = field(repr=False)
    """Evenly spread points of its strokes, in the picture's pixels."""
    height: float
    """Of a line."""

    @property
    def letters(self) -> int:
        return len(normalise(self.text))


class LetteringFinder:
    """It remembers, so that checking a picture and drawing on it read it once."""

    def __init__(self) -> None:
        self.read = RapidOcr().load("cpu")
        self.found: Recent[OwnLettering] = Recent(LETTERINGS_KEPT)
        self.turn = Lock()

    def find(self, artwork: Artwork, text: str | None) -> OwnLettering:
        with self.turn:
            return self.found.get((artwork.digest, text), lambda: find_lettering(artwork, text, self.read))


def find_lettering(artwork: Artwork, text: str | None, read: Read) -> OwnLettering:
    """Without a text, the largest line."""
    seen: list[str] = []
    for side in READING_SIDES:
        (fragments,) = read([artwork.whole_view(side)])
        lines = [scaled(fragment, max(artwork.size) / side) for fragment in fragments if normalise(fragment.text)]
        if found := spelling(lines, text) if text else largest_line(lines):
            line_height = float(np.median([height_of(line) for line in found]))
            return OwnLettering(
                text or " ".join(line.text for line in found), ink_of(artwork, found, line_height), line_height
            )
        seen = seen or [line.text for line in lines]
    lack = f"{text!r} was not found" if text else "no lettering was found"
    reading = f", which reads {listed(map(repr, seen))}" if seen else ""
    raise InputError(f"{lack} in {artwork.name or 'the picture'}{reading}: {BOX_ADVICE}")


def largest_line(pieces: list[Fragment]) -> list[Fragment]:
    """From the left. The reader often gives large lettering word by word."""
    if not pieces:
        return []
    largest = max(pieces, key=height_of)
    height = height_of(largest)

    def is_beside(piece: Fragment) -> bool:
        _, drop = np.mean(piece.corners, axis=0) - np.mean(largest.corners, axis=0)
        return bool(abs(drop) < height / 2 and height_of(piece) > height / 2)

    return sorted(filter(is_beside, pieces), key=lambda piece: piece.corners[0][0])


def spelling(lines: list[Fragment], text: str) -> list[Fragment]:
    """The lines that spell the text, or the part of one that does. The largest is meant, not the small print."""
    wanted = normalise(text)
    match = match_text(lines, text)
    parts = [part for line in lines if (part := part_of(line, wanted))]
    whole = list(match.fragments) if match.similarity >= LEAST_LIKENESS else []
    largest = max(parts, key=height_of, default=None)
    is_smaller = largest and whole and height_of(largest) < 0.7 * height_of(whole[0])
    return [largest] if largest and not is_smaller else whole


def part_of(line: Fragment, wanted: str) -> Fragment | None:
    """As if its letters were equally wide."""
    letters = normalise(line.text)
    if (start := letters.find(wanted)) < 0:
        return None
    first, last = start / len(letters), (start + len(wanted)) / len(letters)
    left, right, low_right, low_left = np.array(line.corners)
    upper = [left + share * (right - left) for share in (first, last)]
    lower = [low_left + share * (low_right - low_left) for share in (last, first)]
    is_level = len(letters) == len(wanted) or np.hypot(*(right - left)) > np.hypot(*(low_left - left))
    return Fragment(wanted, [(x, y) for x, y in upper + lower]) if is_level else line


def scaled(fragment: Fragment, scale: float) -> Fragment:
    return Fragment(fragment.text, [(x * scale, y * scale) for x, y in fragment.corners])


def height_of(line: Fragment) -> float:
    left, right, _, low_left = np.array(line.corners)
    return float(min(np.hypot(*(right - left)), np.hypot(*(low_left - left))))


def ink_of(artwork: Artwork, lines: list[Fragment], line_height: float) -> np.ndarray:
    """Within the lines, what differs most from the ground around it."""
    edges = np.add(in_pixels(bounds(lines, artwork.size), artwork.size), round(line_height) * np.array([-1, -1, 1, 1]))
    scale = LINE_HEIGHT / line_height
    width, height = ((edges[2:] - edges[:2]) * scale).round().astype(int).tolist()
    view = artwork.view(tuple(edges), (width, height))
    inside = Image.new("1", view.size)
    for line in lines:
        ImageDraw.Draw(inside).polygon(((line.corners - edges[:2]) * scale).ravel().tolist(), 1)

    coarse = ndimage.median_filter(np.asarray(view.reduce(4)), (LINE_HEIGHT // 2, LINE_HEIGHT // 2, 1))
    ground = np.asarray(Image.fromarray(coarse).resize(view.size), float)
    unlike = np.linalg.norm(np.asarray(view) - ground, axis=-1)
    is_inside = np.asarray(inside)
    is_ink = is_inside & (unlike >= np.quantile(unlike[is_inside], INK_QUANTILE) / 2)
    points = np.argwhere(is_ink)[:, ::-1] + 0.5
    return points[:: 1 + len(points) // MOST_POINTS] / scale + edges[:2]
