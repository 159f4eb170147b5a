"""How often `success` is right, on composites whose truth is known.

python -m benchmarks.judge [--reader easyocr] [--count 96] [--parts PART...] [--scale 4] [--tuning]
"""

import argparse
from collections import Counter
from itertools import islice
from typing import Any

from PIL import Image, ImageOps

from occtext.core.readers.picture_reader import png
from occtext.core.scenarios import make_scenario
from occtext.evaluation.judges import DEFAULT_THRESHOLD, Judges
from occtext.evaluation.panel import Case, Panel
from occtext.evaluation.scores import measure

from .composites import PARTS, REPORTED, SUCCESSES, TUNING, composites


def panel_with(reader: str) -> Panel:
    return Panel(Judges.named({"name": reader}, {"name": "detr"}), lambda named: named.judge.load("cpu"))


def judged(panel: Panel, image: Image.Image, text: str, occluder: str) -> dict[str, Any]:
    """The picture's columns of scores.csv, by the path that a run takes."""
    scenario = make_scenario({"id": "composite", "text": text, "occluder": occluder, "scene": "a sign"})
    (findings,) = panel.findings([Case(png(image), text, occluder, Judges._fields, {})])
    return measure(scenario, findings, DEFAULT_THRESHOLD)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reader", default="rapidocr")
    parser.add_argument("--count", type=int, default=96, help="for each part")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--scale", type=int, help="also judge each picture this much larger, and count equal verdicts")
    parser.add_argument("--tuning", action="store_true", help="the composites on which the judge may be adjusted")
    arguments = parser.parse_args()
    panel = panel_with(arguments.reader)
    for part in arguments.parts:
        right = 0
        equal = 0
        verdicts = Counter[str]()
        for each in islice(composites(TUNING if arguments.tuning else REPORTED, part), arguments.count):
            found = judged(panel, each.image, each.text, each.occluder)
            right += found["success"] == (part in SUCCESSES)
            verdicts[found["failure"] or "success"] += 1
            if arguments.scale:
                larger = ImageOps.scale(each.image, arguments.scale, Image.Resampling.LANCZOS)
                equal += judged(panel, larger, each.text, each.occluder)["success"] == found["success"]
        agreement = f", the same when larger in {equal}" if arguments.scale else ""
        print(f"{part}: right in {right} of {arguments.count}{agreement}; {dict(verdicts.most_common())}", flush=True)


if __name__ == "__main__":
    main()
