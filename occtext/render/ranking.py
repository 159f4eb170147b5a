"""Ordering a few pictures of one scenario by what the judges make of them."""

from collections.abc import Sequence
from dataclasses import asdict

from occtext.evaluation.detectors import Detr, GroundingDino
from occtext.evaluation.judges import DEFAULT_THRESHOLD
from occtext.evaluation.readers import RapidOcr
from occtext.evaluation.scores import measure

from .picture import Picture


def ranked(pictures: Sequence[Picture]) -> list[tuple[Picture, str]]:
    """Best first, by success, readability and alignment, each with a caption."""
    scenario = pictures[0].sample.scenario
    RapidOcr().check(scenario.text)
    detector = Detr() if scenario.occluder.casefold() in Detr().classes else GroundingDino()
    detect = detector.load("cpu")  # the GPU is the renderer's
    read = RapidOcr().load("cpu")

    judged = []
    for picture in pictures:
        (fragments,) = read([picture.image])
        (detections,) = detect([picture.image], scenario.occluder)
        reading = {"size": picture.image.size, "found": list(map(asdict, fragments))}
        found = measure(scenario, reading, detections, DEFAULT_THRESHOLD, picture.has_occluder)
        merit = (not found["failure"], found["text_sim"], found.get("occ_align", 0))
        judged.append((merit, picture, found["failure"] or f"reads {found['text_sim']:.0%}"))
    judged.sort(key=lambda row: row[0], reverse=True)
    return [(picture, caption) for _, picture, caption in judged]
