"""Whether an object stands in front of the lettering, from the picture alone. docs/metrics.md gives the steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from PIL import Image

from occtext.core.records import Box

from .boxes import alignment, bounds, in_pixels
from .cover import Cover, cover_of
from .findings import Depth, Detect, Detection, Fragment, Occlusion, Read, Segment
from .ink import widened
from .strips import lines_of
from .text import Match, match_text, reads

LEAST_HIDDEN = 0.02

WORKING_SIDE = 1024
"""Larger pictures are reduced to it."""
SECOND_SIDE = 512
"""A word that does not read is tried again at it."""
MOST_OBJECTS = 3
LIKELY = 0.5
SURE = 0.75
"""Scores of a detection. Below the first there is a closer look, which has three chances and so needs the second."""
CLOSE_UP = 0.65
"""Of the picture's shorter side."""
SIMILARITY = attrgetter("similarity")


@dataclass(frozen=True)
class OcclusionJudge:
    read: Read
    detect: Detect
    segment: Segment

    def __call__(
        self,
        image: Image.Image,
        text: str,
        occluder: str,
        fragments: Sequence[Fragment],
        detections: Sequence[Detection],
    ) -> list[Occlusion]:
        """One for each such object. `fragments` and `detections` are what was found in the whole picture."""
        scale = min(1, WORKING_SIDE / max(image.size))
        image = resized(image, scale)
        match = match_text(scaled(fragments, scale), text)
        objects = distinct(detections)
        if not objects or objects[0].score < LIKELY:
            objects = self.closer_look(image, occluder, match) or objects
        return [self.examine(image, text, match, found) for found in objects]

    def closer_look(self, image: Image.Image, occluder: str, match: Match) -> list[Detection]:
        """A detector often takes an object on a sign for part of the sign, until most of the sign is cut away."""
        lettering = bounds(match.fragments, image.size) if match.fragments else (0, 0.5, 1, 0.5)
        for window in close_ups(lettering, image.size):
            (found,) = self.detect([image.crop(in_pixels(window, image.size))], occluder)
            if sure := [each for each in distinct(found) if each.score >= SURE]:
                return [Detection(placed_in(window, each.box), each.score) for each in sure]
        return []

    def examine(self, image: Image.Image, text: str, first: Match, found: Detection) -> Occlusion:
        outline = np.asarray(self.segment(image, found.box), bool)
        match = self.best_reading(image, outline, text, first)
        depth, hidden = verdict(cover_of(image, lines_of(match.fragments, text), outline))
        return Occlusion(found.box, found.score, depth, hidden, match.similarity)

    def best_reading(self, image: Image.Image, outline: np.ndarray, text: str, first: Match) -> Match:
        """Readers take an object for a letter, or give up beside it. What they read changes with the size."""
        bare = painted_out(image, outline)
        best = max(self.match(bare, text), first, key=SIMILARITY)
        for view in (bare, image):
            if not reads(best.similarity, text):
                best = max(best, self.match(view, text, SECOND_SIDE / max(image.size)), key=SIMILARITY)
        return best

    def match(self, image: Image.Image, text: str, scale: float = 1) -> Match:
        (fragments,) = self.read([resized(image, scale)])
        return match_text(scaled(fragments, 1 / scale), text)


def resized(image: Image.Image, scale: float) -> Image.Image:
    return image.resize([max(1, round(side * scale)) for side in image.size], Image.Resampling.LANCZOS)


def scaled(fragments: Sequence[Fragment], scale: float) -> list[Fragment]:
    return [Fragment(each.text, (scale * np.array(each.corners)).tolist()) for each in fragments]


def verdict(cover: Cover | None) -> tuple[Depth, float | None]:
    """And the share of the ink that is hidden, to the percent, which is as well as it is known."""
    if not cover:
        return "unknown", None
    share = round(cover.overlapping / cover.whole, 2)
    if share < LEAST_HIDDEN:
        return "apart", share
    if cover.on_top > cover.missing:  # there is some of both, since letters touch the object and fonts differ
        return "behind", 0.0
    return "front", share


def distinct(detections: Sequence[Detection]) -> list[Detection]:
    """The best, and the likely ones that are other objects."""
    kept: list[Detection] = []
    for each in sorted(detections, key=lambda each: -each.score):
        if not kept or (each.score >= LIKELY and all(alignment(each.box, other.box) < 0.5 for other in kept)):
            kept.append(each)
    return kept[:MOST_OBJECTS]


def close_ups(lettering: Box, size: tuple[int, int]) -> Iterator[Box]:
    """Squares about the lettering's middle, and about each of its ends."""
    side = CLOSE_UP * min(size) / np.array(size)
    low, high = np.reshape(lettering, (2, 2))
    middle = (low + high) / 2
    half_length = (high - low) / 2 * np.eye(2)[np.argmax((high - low) * size)]
    for centre in (middle, middle + half_length, middle - half_length):
        x0, y0 = np.clip(centre - side / 2, 0, 1 - side).tolist()
        yield x0, y0, x0 + float(side[0]), y0 + float(side[1])


def placed_in(window: Box, box: Box) -> Box:
    """From fractions of the window to those of the picture."""
    left, top, right, bottom = window
    width = right - left
    height = bottom - top
    return left + box[0] * width, top + box[1] * height, left + box[2] * width, top + box[3] * height


def painted_out(image: Image.Image, outline: np.ndarray) -> Image.Image:
    """In the colour that is around it."""
    edge = max(1, round(min(image.size) / 256))
    inside = widened(outline, edge)
    around = widened(inside, 5 * edge) & ~inside
    pixels = np.array(image)
    if around.any():
        pixels[inside] = np.median(pixels[around], axis=0)
    return Image.fromarray(pixels)
