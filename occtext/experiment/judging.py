"""Which findings a sample has, and which of a plan's are lacking."""

from dataclasses import dataclass

from occtext.core.records import Sample, Scenario
from occtext.evaluation.judges import Judges
from occtext.evaluation.panel import Case

from .plan import Plan
from .store import Store, finding_name


def queries(text: str, occluder: str) -> dict[str, str]:
    """What each judge is told beside the picture, by role."""
    return {"reader": "", "detector": occluder, "segmenter": f"{occluder}\n{text}"}


def finding_names(judges: Judges, scenario: Scenario, picture_hash: str, has_occluder: bool) -> dict[str, str]:
    """By role. The segmenter's finding rests on the other two judges, so all three key it."""
    keys = {"reader": judges.reader.key, "detector": judges.detector.key}
    if has_occluder:
        keys["segmenter"] = judges.key
    asked = queries(scenario.text, scenario.occluder)
    return {role: finding_name(key, picture_hash, asked[role]) for role, key in keys.items()}


@dataclass(frozen=True)
class Unjudged:
    sample: Sample
    names: dict[str, str]
    """Of all its findings."""
    lacking: tuple[str, ...]

    def case(self, store: Store) -> Case | None:
        """None if the picture has gone since."""
        if not (picture := store.picture(self.sample)):
            return None
        known = {role: store.read(name) or {} for role, name in self.names.items() if role not in self.lacking}
        return Case(picture, self.sample.scenario.text, self.sample.scenario.occluder, self.lacking, known)


def unjudged(plan: Plan, store: Store) -> list[Unjudged]:
    """Equal pictures once, and in the order of their occluders, since a detector takes one for a batch."""
    found = {}
    for arm in plan.arms:
        for sample in plan.samples(arm):
            if (record := store.record(sample))["status"] != "ok":
                continue
            names = finding_names(plan.judges, sample.scenario, record["sha256"], arm.has_occluder)
            lacking = tuple(role for role, name in names.items() if (store.read(name) or {}).get("status") != "ok")
            if lacking:
                found[tuple(names.values())] = Unjudged(sample, names, lacking)
    return sorted(found.values(), key=lambda each: each.sample.scenario.occluder)
