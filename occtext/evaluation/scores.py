"""One sample's metrics, from what the judges found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from occtext.core.records import Scenario

from .boxes import alignment, area, bounds, covered
from .depth import depth
from .findings import Detection, Fragment
from .text import match_text

SUCCESS_VERSION = 2
"""Raised whenever `success` changes its meaning, so that MLflow never compares the two."""
SUCCESS_MEANS = (
    "the object is there, it hides at least 2% of the lettering's ink from in front, "
    "and the word still reads: at most a quarter of its letters are wrong, or one of three"
)

READABLE = 0.75
COVERAGE = (0.05, 0.5)
WHOLE_FRAME = 0.9


@dataclass(kw_only=True)
class Score:
    """A row of scores.csv; docs/metrics.md defines each column. None is "does not apply" or "not known"."""

    method: str
    scenario: str
    seed: int
    status: str
    image: str | None = None
    text_sim: float | None = None
    occ_align: float | None = None
    detected: bool | None = None
    success: bool | None = None
    seconds: float | None = None
    peak_vram_gb: float | None = None
    peak_allocated_gb: float | None = None
    category: str = ""
    text: str = ""
    occluder: str = ""
    read: str | None = None
    exact: bool | None = None
    text_sim_whole: float | None = None
    covered: float | None = None
    occ_align_found: float | None = None
    depth: str | None = None
    confidence: float | None = None
    whole_frame: bool | None = None
    false_positive: bool | None = None
    fallback: bool | None = None
    failure: str | None = None
    device: str | None = None
    offload: str | None = None
    weights: str = ""
    precision: str = ""
    reader: str = ""
    detector: str = ""
    error: str | None = None
    overlay: dict[str, Any] = field(default_factory=dict)
    """Boxes and maps for the report; not a column."""


def measure(
    scenario: Scenario,
    reading: Mapping[str, Any],
    detections: Sequence[Detection],
    threshold: float,
    has_occluder: bool,
) -> dict[str, Any]:
    """`has_occluder` says whether the occluder was asked for. If not, a detection is a false positive."""
    match = match_text([Fragment(**found) for found in reading["found"]], scenario.text)
    read = " ".join(fragment.text for fragment in match.fragments)
    lettering = bounds(match.fragments, reading["size"]) if match.fragments else None
    best = max(detections, key=lambda detection: detection.score, default=None)
    box = best.box if best and best.score >= threshold else None
    values = {
        "read": read,
        "text_sim": match.similarity,
        "text_sim_whole": match.whole_image,
        "exact": match.similarity == 1,
        "confidence": best.score if best else 0.0,
        "whole_frame": area(box) >= WHOLE_FRAME if box else None,
        "overlay": {"region": scenario.region, "lettering": lettering, "occluder": box},
    }
    if not has_occluder:
        return values | {"false_positive": bool(box), "failure": "unreadable" if match.similarity < READABLE else None}

    share = covered(scenario.region, box) if box else 0.0
    faults = {
        "no occluder": not box,
        "misses the text": share < COVERAGE[0],
        "covers too much": share > COVERAGE[1],
        "unreadable": match.similarity < READABLE,
    }
    return values | {
        "detected": bool(box),
        "occ_align": alignment(scenario.region, box) if box else 0.0,
        "occ_align_found": alignment(lettering, box) if box and lettering else 0.0,
        "covered": share,
        "depth": depth(scenario.text, read, lettering, box) if box else "unknown",
        "success": not any(faults.values()),
        "failure": next((name for name, present in faults.items() if present), None),
    }
