"""Ordering a few pictures of one scenario by what the judges make of them."""

from collections.abc import Sequence
from dataclasses import asdict

from occtext.evaluation.detectors import Detr, GroundingDino
from occtext.evaluation.judges import DEFAULT_THRESHOLD
from occtext.evaluation.readers import RapidOcr
from occtext.evaluation.scores import measure

from .renderer import Picture
from .variants import VARIANTS


def ranked(pictures: Sequence[Picture]) -> list[tuple[Picture, str]]:
    """Best first, by success, readability and alignment, each with a caption."""
    scenario, expected = pictures[0].sample.scenario, VARIANTS[pictures[0].sample.method].has_occluder
    detector = Detr() if scenario.occluder.casefold() in Detr().classes else GroundingDino()
    detector.fetch()
    read, detect = RapidOcr().load("cpu"), detector.load("cpu")  # the GPU is the generator's
    judged = []
    for picture in pictures:
        reading = {"size": picture.image.size, "found": list(map(asdict, read([picture.image])[0]))}
        found = measure(scenario, reading, detect([picture.image], scenario.occluder)[0], DEFAULT_THRESHOLD, expected)
        merit = (not found["failure"], found["text_sim"], found.get("occ_align", 0))
        judged.append((merit, picture, found["failure"] or f"reads {found['text_sim']:.0%}"))
    return [(picture, caption) for _, picture, caption in sorted(judged, key=lambda row: row[0], reverse=True)]
