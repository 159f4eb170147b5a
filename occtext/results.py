"""A plan's scores, read from the store. No model is loaded."""

from dataclasses import dataclass, replace
from functools import cached_property

from .evaluation.findings import Detection
from .evaluation.judges import Judges
from .evaluation.scores import Score, measure
from .evaluation.summary import Summary
from .plan import Arm, Plan
from .spec import Sample
from .store import Record, Store

FROM_RECORD = ("image", "seconds", "peak_vram_gb", "peak_allocated_gb", "fallback", "device", "offload", "error")


def finding_names(store: Store, judges: Judges, sample: Sample, record: Record) -> dict[str, str]:
    """A finding is keyed by the judge and the picture's bytes, and for the detector by what it looks for."""
    return {
        "reader": store.finding_name(judges.reader.key, record["sha256"], ""),
        "detector": store.finding_name(judges.detector.key, record["sha256"], sample.scenario.occluder),
    }


@dataclass(frozen=True)
class Results:
    plan: Plan
    store: Store

    @cached_property
    def summaries(self) -> list[Summary]:
        return [Summary(arm.label, [self.score(arm, s) for s in self.plan.samples(arm)]) for arm in self.plan.arms]

    @property
    def scores(self) -> list[Score]:
        return [score for summary in self.summaries for score in summary.scores]

    @property
    def reference(self) -> Summary | None:
        return next((s for s in self.summaries if s.label == self.plan.experiment.compare_to), None)

    @property
    def failed(self) -> list[Score]:
        return [score for score in self.scores if score.status != "ok"]

    def score(self, arm: Arm, sample: Sample) -> Score:
        scenario, judges, record = sample.scenario, self.plan.judges, self.store.record(sample)
        row: Record = {
            "method": arm.label,
            "scenario": scenario.id,
            "seed": sample.seed,
            "status": record["status"],
            "category": scenario.category,
            "text": scenario.text,
            "occluder": scenario.occluder,
            "weights": " + ".join(map(str, arm.recipe.weights)),
            "precision": arm.recipe.precision,
            "reader": judges.reader.title,
            "detector": judges.detector.title,
            **{name: record.get(name) for name in FROM_RECORD},
        }
        if record["status"] != "ok":
            return Score(**row)
        found = {}
        for seat, name in finding_names(self.store, judges, sample, record).items():
            found[seat] = finding = self.store.read(name) or {"status": "unscored"}
            if finding["status"] != "ok":
                return replace(Score(**row), status=finding["status"], error=finding.get("error"))
        detections = [Detection(**detection) for detection in found["detector"]["found"]]
        score = Score(**row, **measure(scenario, found["reader"], detections, arm.threshold, arm.has_occluder))
        score.overlay["maps"] = record.get("maps")
        return score
