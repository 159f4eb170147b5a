"""Finding the object that was asked for in a picture, and cutting it out."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from PIL import Image

from occtext.core.records import Box
from occtext.evaluation.boxes import area, covered, grown, in_pixels
from occtext.evaluation.findings import Detect, Segment
from occtext.evaluation.judges import DETECTORS, NamedJudge, parse_threshold
from occtext.evaluation.segmenter import Sam2

from .matting import Cutout, matte, without_ground, without_scraps

DEFAULT_DETECTOR = {"name": "grounding-dino"}
DEVICE = "cpu"  # the GPU is the renderer's
LEAST_IN_MASK = 0.6
"""Of a detection's box. With less, it is something that the picture had before."""
LEAST_AREA = 0.03
"""Of the mask."""
MOST_AREA = 0.9
"""Of the picture."""
SAME_OBJECT = 0.8
MOST_GAIN = 1.3
"""In area. A handle or a tail adds little, and a patch of ground much."""
MARGIN = 0.06
"""A detector's box often cuts off a saucer or a tail, which the segmenter would then leave out."""


class Cutter:
    """`notes` are the model's, and may name the detector that suits it. `size` is that of its pictures."""

    def __init__(self, notes: Mapping[str, Any], size: tuple[int, int]) -> None:
        detector = notes.get("detector", DEFAULT_DETECTOR)
        self.detector = NamedJudge.of(DETECTORS, detector, shared=["threshold"])
        self.threshold = parse_threshold(detector.get("threshold"))
        self.segmenter = Sam2(side=256 if min(size) < 512 else 1024)
        self.loaded: tuple[Detect, Segment] | None = None

    def load(self) -> tuple[Detect, Segment]:
        if not self.loaded:
            self.detector.fetch()
            self.loaded = cast(Detect, self.detector.judge.load(DEVICE)), self.segmenter.load(DEVICE)
        return self.loaded

    def cut_out(self, image: Image.Image, name: str, mask: np.ndarray) -> Cutout | None:
        """`mask` has a boolean for each pixel that it may be drawn in. None if no such object formed there."""
        boxes = self.boxes(image, name, mask) or self.boxes_from_close_up(image, name, mask)
        if not boxes:
            return None
        best = boxes[0]
        outline = self.outline(image, best)
        # An umbrella is often seen with more confidence as its canopy alone.
        whole = max((box for box in boxes if covered(best, box) > SAME_OBJECT), key=area)
        if whole != best:
            wider = self.outline(image, whole)
            outline = wider if outline.sum() < wider.sum() < MOST_GAIN * outline.sum() else outline
        return matte(image, outline) if outline.sum() >= LEAST_AREA * mask.sum() else None

    def outline(self, image: Image.Image, box: Box) -> np.ndarray:
        _, segment = self.load()
        outline = segment(image, grown(box, MARGIN))
        if not 0 < outline.mean() < MOST_AREA:
            return np.zeros_like(outline)
        return without_scraps(without_ground(image, outline))

    def boxes(self, image: Image.Image, name: str, mask: np.ndarray) -> list[Box]:
        """Best first."""
        detect, _ = self.load()
        (detections,) = detect([image], name)
        confident = sorted((each for each in detections if each.score >= self.threshold), key=lambda each: -each.score)
        return [each.box for each in confident if lies_in(mask, each.box)]

    def boxes_from_close_up(self, image: Image.Image, name: str, mask: np.ndarray) -> list[Box]:
        """A detector overlooks what is small in a bare picture."""
        left, top, right, bottom = Image.fromarray(mask).getbbox() or (0, 0, *image.size)
        found = self.boxes(image.crop((left, top, right, bottom)), name, mask[top:bottom, left:right])
        corners = (np.reshape(found, (-1, 2, 2)) * (right - left, bottom - top) + (left, top)) / image.size
        return [(x0, y0, x1, y1) for x0, y0, x1, y1 in corners.reshape(-1, 4).tolist()]


def lies_in(mask: np.ndarray, box: Box) -> bool:
    left, top, right, bottom = in_pixels(box, mask.shape[::-1])
    within = mask[top:bottom, left:right]
    return within.sum() > LEAST_IN_MASK * within.size
