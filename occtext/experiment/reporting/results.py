"""A plan's scores, read from the store. No model is loaded."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

from occtext.core.keys import digest
from occtext.core.records import Sample
from occtext.evaluation.scores import Score, measure
from occtext.experiment.judging import finding_names
from occtext.experiment.plan import Arm, Plan
from occtext.experiment.store import Record, Store

from .summary import Summary

FROM_RECORD = ("image", "seconds", "peak_vram_gb", "peak_allocated_gb", "fallback", "device", "offload", "error")


@dataclass(frozen=True)
class RunScores:
    plan: Plan
    store: Store

    @cached_property
    def summaries(self) -> list[Summary]:
        return [Summary(arm.label, [self.score(arm, s) for s in self.plan.samples(arm)]) for arm in self.plan.arms]

    @cached_property
    def key(self) -> str:
        """Of all that the report and MLflow show."""
        plan = self.plan
        rows = [(arm.label, arm.recipe.key, arm.threshold) for arm in plan.arms]
        setting = (plan.experiment.profile, plan.judges.key, plan.references, plan.scenarios)
        return digest(os.path.relpath(self.store.root), setting, rows, repr(self.scores))

    @property
    def scores(self) -> list[Score]:
        return [score for summary in self.summaries for score in summary.scores]

    @cached_property
    def references(self) -> dict[str, Summary]:
        """By label, what each row is paired with."""
        summaries = {summary.label: summary for summary in self.summaries}
        return {label: summaries[reference] for label, reference in self.plan.references.items()}

    @property
    def failed(self) -> list[Score]:
        return [score for score in self.scores if score.status != "ok"]

    def score(self, arm: Arm, sample: Sample) -> Score:
        scenario = sample.scenario
        judges = self.plan.judges
        record = self.store.record(sample)
        row: Record = {
            "method": arm.label,
            "scenario": scenario.id,
            "seed": sample.seed,
            "status": record["status"],
            "category": scenario.category,
            "text": scenario.text,
            "occluder": scenario.occluder,
            "backbone": arm.backbone,
            "weights": " + ".join(map(str, arm.recipe.weights)),
            "precision": arm.recipe.precision,
            **{role: named.title for role, named in judges._asdict().items()},
            **{name: record.get(name) for name in FROM_RECORD},
        }
        if record["status"] != "ok":
            return replace(Score(**row), error=self.error(record, f"{self.store.stem(sample)}.json"))
        found = {}
        for role, name in finding_names(judges, scenario, record["sha256"], arm.has_occluder).items():
            found[role] = finding = self.store.read(name) or {"status": "unscored"}
            awaits_success = role == "segmenter" and finding["status"] == "unscored"  # as stored by a release before
            if finding["status"] != "ok" and not awaits_success:
                return replace(Score(**row), status=finding["status"], error=self.error(finding, name))
        score = Score(**row, **measure(scenario, found, arm.threshold))
        score.overlay["maps"] = record.get("maps")
        return score

    def error(self, record: Record, name: str) -> str | None:
        return f"{record['error']}; the traceback is in {name}" if "traceback" in record else record.get("error")
