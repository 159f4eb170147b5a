"""Every sample that an experiment asks for. Generation and scoring both read this, never a folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .checkpoint import FLUX_KEYS
from .errors import InputError
from .evaluation.judges import Judges, parse_threshold
from .experiment import Experiment
from .methods import method_named
from .scenarios import read_scenarios
from .schema import Tree, merge
from .spec import MAX_SAMPLES, Recipe, Sample, Scenario


@dataclass(frozen=True)
class Arm:
    """A row of the results: a method at one point of the sweep."""

    method: str
    recipe: Recipe
    threshold: float
    points: list[Tree]
    """The swept settings that matter to this method. Several points may come to the same, and the first names it."""
    has_occluder: bool = True

    @property
    def label(self) -> str:
        swept = ", ".join(f"{key}={value}" for key, value in self.points[0].items())
        return f"{self.method} ({swept})" if swept else self.method


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    scenarios: list[Scenario]
    arms: list[Arm]

    @classmethod
    def of(cls, experiment: Experiment) -> "Plan":
        scenarios = read_scenarios(Path(experiment.scenarios))
        arms = [arm for method in dict.fromkeys(experiment.methods) for arm in arms_of(method, experiment)]
        if (count := len(arms) * len(scenarios) * len(experiment.seeds)) > MAX_SAMPLES:
            raise InputError(f"{count} samples are more than the limit of {MAX_SAMPLES}")
        plan = cls(experiment, scenarios, arms)
        for scenario in scenarios:
            try:
                for arm in arms:
                    method_named(arm.method).check(scenario, arm.recipe)
            except InputError as error:
                raise InputError(f"{experiment.scenarios}, scenario {scenario.id}: {error}") from None
        return plan

    @cached_property
    def judges(self) -> Judges:
        judges = Judges.named(self.experiment.reader, self.experiment.detector)
        for occluder in dict.fromkeys(scenario.occluder for scenario in self.scenarios):
            judges.check(occluder)
        return judges

    def samples(self, arm: Arm) -> Iterator[Sample]:
        for scenario in self.scenarios:
            for seed in self.experiment.seeds:
                yield Sample(arm.method, scenario, seed, arm.recipe)


def arms_of(name: str, experiment: Experiment) -> list[Arm]:
    """One for each point of the sweep that changes this method's pictures or scores."""
    method = method_named(name)
    arms: dict[tuple[str, float], Arm] = {}
    for point in experiment.sweep_points():
        options = merge(experiment.options, {"detector": experiment.detector}, point)
        if any(key.startswith("detector") and key != "detector.threshold" for key in point):
            raise InputError("one table cannot hold the scores of two judges: sweep only detector.threshold")
        own = options.get(method.section, {}) if method.section else {k: options[k] for k in FLUX_KEYS & options.keys()}
        if not isinstance(own, dict):
            raise InputError(f"{method.section} must be a section, as {method.section}.model=...")
        recipe = method.recipe(own)
        detector = options["detector"]
        threshold = parse_threshold(detector.get("threshold") if isinstance(detector, dict) else None)
        heeded = {"detector", *([method.section] if method.section else FLUX_KEYS - set(recipe.ignores))}
        relevant = {key: value for key, value in point.items() if key.partition(".")[0] in heeded}
        arms.setdefault((recipe.key, threshold), Arm(name, recipe, threshold, [], method.has_occluder)).points.append(
            relevant
        )
    return list(arms.values())
