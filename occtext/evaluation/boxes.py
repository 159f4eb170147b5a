"""occ_align, and the other ratios of boxes."""

import math
from collections.abc import Sequence

from occtext.core.records import Box

from .findings import Fragment


def area(box: Box) -> float:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])


def intersection(a: Box, b: Box) -> Box:
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def covered(text: Box, occluder: Box) -> float:
    return area(intersection(text, occluder)) / area(text) if area(text) else 0.0


def alignment(text: Box, occluder: Box) -> float:
    """Eq. 19."""
    return math.sqrt(covered(text, occluder) * covered(occluder, text))


def bounds(fragments: Sequence[Fragment], size: Sequence[int]) -> Box:
    xs, ys = zip(*(corner for fragment in fragments for corner in fragment.corners), strict=True)
    return intersection((min(xs) / size[0], min(ys) / size[1], max(xs) / size[0], max(ys) / size[1]), (0, 0, 1, 1))


def grown(box: Box, share: float) -> Box:
    """By that share of its size on each side, within the picture."""
    dx = share * (box[2] - box[0])
    dy = share * (box[3] - box[1])
    return intersection((box[0] - dx, box[1] - dy, box[2] + dx, box[3] + dy), (0, 0, 1, 1))


def in_pixels(box: Box, size: Sequence[int]) -> tuple[int, int, int, int]:
    """Rounded outwards."""
    width, height = size
    x0, y0, x1, y1 = box
    return math.floor(x0 * width), math.floor(y0 * height), math.ceil(x1 * width), math.ceil(y1 * height)
