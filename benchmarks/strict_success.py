"""Success that was not bought by avoiding the letters: the occluder hides some of the base picture's ink, and is
not judged to be behind it. The run must include flux-sgmi, which is the base picture.

python -m benchmarks.strict_success OUT key=value...     # the settings of the run
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from occtext.core.records import Box
from occtext.core.trees import assignments
from occtext.evaluation.scores import Score
from occtext.experiment.config import read_experiment
from occtext.experiment.plan import Plan
from occtext.experiment.reporting.results import RunScores
from occtext.experiment.reporting.statistics import estimate
from occtext.experiment.store import Store

DISTINCT = 60
"""In levels of 255, in any channel."""
LEAST_HIDDEN = 0.01


def hidden_ink(root: Path, score: Score, base: Score) -> float:
    """The share of the base's ink, inside the occluder's box, that is now unlike both ink and ground."""
    before, after = (np.asarray(Image.open(root / str(s.image)).convert("RGB"), float) for s in (base, score))

    def inside(box: Box) -> np.ndarray:
        y, x = (np.indices(before.shape[:2]).T / before.shape[:2]).T
        return (box[0] <= x) & (x < box[2]) & (box[1] <= y) & (y < box[3])

    def unlike(pixels: np.ndarray, colour: np.ndarray) -> np.ndarray:
        return np.abs(pixels - colour).max(-1) > DISTINCT

    lettering = inside(base.overlay["lettering"])
    ground = np.median(before[lettering], axis=0)
    ink = lettering & unlike(before, ground)
    hidden = ink & inside(score.overlay["occluder"]) & unlike(after, ground) & unlike(after, np.median(before[ink], 0))
    return (hidden & unlike(after, before)).sum() / ink.sum()


if __name__ == "__main__":
    results = RunScores(Plan.of(read_experiment(assignments(sys.argv[2:]))), Store(Path(sys.argv[1])))
    bases = {(s.scenario, s.seed): s for s in results.scores if s.method == "flux-sgmi"}

    def strict(score: Score) -> bool:
        base = bases[score.scenario, score.seed]
        if not (score.success and score.depth != "behind" and base.overlay["lettering"]):
            return False
        return hidden_ink(results.store.root, score, base) >= LEAST_HIDDEN

    for summary in (summary for summary in results.summaries if summary.estimates["success"]):
        print(f"{summary.label}: {estimate((s.scenario, strict(s)) for s in summary.scored):.3f}, n {summary.count}")
