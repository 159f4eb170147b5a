"""Ordering a few pictures of one scenario by what the judges make of them."""

from collections.abc import Sequence

from occtext.core.errors import SetupError
from occtext.core.readers.picture_reader import png
from occtext.evaluation.detectors import Detr
from occtext.evaluation.judges import DEFAULT_THRESHOLD, Judges
from occtext.evaluation.panel import Case, Panel
from occtext.evaluation.scores import measure

from .picture import Picture


def ranked(pictures: Sequence[Picture]) -> list[tuple[Picture, str]]:
    """Best first, by success, readability and alignment, each with a caption."""
    scenario = pictures[0].sample.scenario
    detector = "detr" if scenario.occluder.casefold() in Detr().classes else "grounding-dino"
    judges = Judges.named({"name": "rapidocr"}, {"name": detector})
    judges.check([scenario])
    panel = Panel(judges, lambda named: named.judge.load("cpu"))  # the GPU is the renderer's

    judged = []
    for picture in pictures:
        roles = judges._fields if picture.has_occluder else ("reader", "detector")
        (findings,) = panel.findings([Case(png(picture.image), scenario.text, scenario.occluder, roles, {})])
        if errors := [finding["error"] for finding in findings.values() if finding["status"] != "ok"]:
            raise SetupError(f"a judge failed: {errors[0]}")
        found = measure(scenario, findings, DEFAULT_THRESHOLD)
        merit = (not found["failure"], found["text_sim"], found.get("occ_align", 0))
        judged.append((merit, picture, found["failure"] or f"reads {found['text_sim']:.0%}"))
    judged.sort(key=lambda row: row[0], reverse=True)
    return [(picture, caption) for _, picture, caption in judged]
