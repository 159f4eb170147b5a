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
        detect, segment = self.load()
        (detections,) = detect([image], name)
        found = [each for each in detections if each.score >= self.threshold and lies_in(mask, each.box)]
        if not found:
            return None
        best = max(found, key=lambda each: each.score).box
        # An umbrella is also seen as its canopy alone, and often with more confidence.
        whole = max((each.box for each in found if covered(best, each.box) > SAME_OBJECT), key=area)
        outline = segment(image, grown(whole, MARGIN))
        if not LEAST_AREA * mask.sum() <= outline.sum() < MOST_AREA * outline.size:
            return None
        return matte(image, without_scraps(without_ground(image, outline)))


def lies_in(mask: np.ndarray, box: Box) -> bool:
    left, top, right, bottom = in_pixels(box, mask.shape[::-1])
    within = mask[top:bottom, left:right]
    return within.sum() > LEAST_IN_MASK * within.size
