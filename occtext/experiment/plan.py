"""Every sample that an experiment asks for. Generation and scoring both read this, never a folder."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from occtext.core.errors import InputError, note, unknown
from occtext.core.records import MAX_SAMPLES, Recipe, Sample, Scenario
from occtext.core.scenarios import read_scenarios
from occtext.core.trees import Tree, merge
from occtext.engine.backbone.checkpoint import FLUX_KEYS
from occtext.evaluation.judges import Judges, parse_threshold
from occtext.methods import METHODS, Method, backbone_of, method_named

from .config import Experiment
from .picture_folders import PictureFolder, Slot, folder_for_run


@dataclass(frozen=True)
class Arm:
    """A row of the results: a method at one point of the sweep."""

    method: str
    recipe: Recipe
    threshold: float
    points: list[Tree]
    """For each point of the sweep that comes to this arm, the swept settings that act. The first names it."""
    has_occluder: bool = True
    positions: list[int] = field(default_factory=lambda: [0])
    """Of those points in the sweep."""
    folder: PictureFolder | None = None
    """For pictures from another system."""

    @property
    def contents(self) -> Mapping[Slot, str] | None:
        """The hash of each file in that folder."""
        return self.folder.hashes if self.folder else None

    @cached_property
    def backbone(self) -> str:
        """Empty for pictures from another system, and for a plug-in that names none."""
        return "" if self.folder else backbone_of(method_named(self.method), self.recipe)

    @property
    def label(self) -> str:
        swept = ", ".join(f"{key}={value}" for key, value in self.points[0].items())
        return f"{self.method} ({swept})" if swept else self.method


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    scenarios: list[Scenario]
    arms: list[Arm]
    edited_judges: Mapping[str, str] = field(default_factory=dict)
    """By its key, the hash of each judge's code that is not the code which the store first met."""

    @classmethod
    def of(cls, experiment: Experiment) -> "Plan":
        scenarios = read_scenarios(Path(experiment.scenarios))
        arms = [arm for method in dict.fromkeys(experiment.methods) for arm in arms_of(method, experiment, scenarios)]
        if (count := len(arms) * len(scenarios) * len(experiment.seeds)) > MAX_SAMPLES:
            raise InputError(f"{count} samples are more than the limit of {MAX_SAMPLES}")
        plan = cls(experiment, scenarios, arms)
        for scenario in scenarios:
            try:
                for arm in arms:
                    if not arm.folder:
                        method_named(arm.method).check(scenario, arm.recipe)
            except InputError as error:
                raise InputError(f"{experiment.scenarios}, scenario {scenario.id}: {error}") from None
        return plan

    @cached_property
    def judges(self) -> Judges:
        named = self.experiment.judges()
        named.check(self.scenarios)
        return Judges(*(replace(each, code=self.edited_judges.get(each.key, "")) for each in named))

    def samples(self, arm: Arm) -> Iterator[Sample]:
        for scenario in self.scenarios:
            for seed in self.experiment.seeds:
                content = "" if arm.contents is None else arm.contents.get((scenario.id, seed), "missing")
                yield Sample(arm.method, scenario, seed, arm.recipe, content)

    @cached_property
    def references(self) -> dict[str, str]:
        """By label, the arm that each is paired with: the one of `compare_to` at the same point of the sweep."""
        wanted = self.experiment.compare_to
        candidates = [arm for arm in self.arms if arm.method == wanted]
        candidates = candidates or [arm for arm in self.arms if arm.label == wanted]
        if not candidates:
            return {}
        at_position = {position: arm for arm in candidates for position in arm.positions}
        others = [arm for arm in self.arms if arm not in candidates]
        return {arm.label: at_position.get(arm.positions[0], candidates[0]).label for arm in others}

    def check_settings_act(self) -> None:
        """Refuse a `compare_to` that can name no row, and name what this run leaves unused."""
        wanted = self.experiment.compare_to
        rows = {name for arm in self.arms for name in (arm.method, arm.label)}
        if wanted not in rows:
            method = wanted.partition(" (")[0]
            if method in rows or method not in METHODS.paths:
                raise unknown("compare_to", wanted, rows)
            if wanted != Experiment.compare_to:
                note(f"there are no paired differences, because {method} is not among the methods")

        swept = {key for point in self.experiment.sweep_points() for key in point}
        acting = {key for arm in self.arms for point in arm.points for key in point}
        if idle := sorted(swept - acting):
            note(f"the sweep of {', '.join(idle)} changes nothing in these methods")


def arms_of(name: str, experiment: Experiment, scenarios: list[Scenario]) -> list[Arm]:
    """One for each point of the sweep that changes this method's pictures or scores."""
    if name in experiment.pictures:
        folder = folder_for_run(name, Path(experiment.pictures[name]), scenarios, experiment.seeds)
        return arms_of_folder(name, folder, experiment)
    return distinct(generated_arm(name, point, experiment) for point in experiment.sweep_points())


def generated_arm(name: str, point: Tree, experiment: Experiment) -> Arm:
    method = method_named(name)
    threshold = threshold_at(point, experiment)
    recipe = recipe_at(point, method, experiment)
    acting = {key: value for key, value in point.items() if acts(key, method, recipe)}
    if acting != point:
        recipe = recipe_at(acting, method, experiment)
    return Arm(name, recipe, threshold, [acting], method.has_occluder)


def arms_of_folder(name: str, folder: PictureFolder, experiment: Experiment) -> list[Arm]:
    """The pictures are made, so of a sweep only the detector's threshold acts."""
    has_occluder = method_named(name).has_occluder if name in METHODS.built_in else True

    def arm_at(point: Tree) -> Arm:
        acting = {key: value for key, value in point.items() if key.startswith("detector")}
        return Arm(name, folder.recipe, threshold_at(point, experiment), [acting], has_occluder, folder=folder)

    return distinct(map(arm_at, experiment.sweep_points()))


def distinct(one_for_each_point: Iterable[Arm]) -> list[Arm]:
    """Points with the same pictures and threshold come to one arm."""
    arms: dict[tuple[str, float], Arm] = {}
    for position, arm in enumerate(one_for_each_point):
        first = arms.setdefault((arm.recipe.key, arm.threshold), replace(arm, points=[], positions=[]))
        first.points.extend(arm.points)
        first.positions.append(position)
    return list(arms.values())


def threshold_at(point: Tree, experiment: Experiment) -> float:
    if any(key.startswith("detector") and key != "detector.threshold" for key in point):
        raise InputError("one table cannot hold the scores of two judges: sweep only detector.threshold")
    detector = merge({"detector": experiment.detector}, point)["detector"]
    return parse_threshold(detector.get("threshold") if isinstance(detector, dict) else None)


def recipe_at(point: Tree, method: Method, experiment: Experiment) -> Recipe:
    options = merge(experiment.options, point)
    if not method.section:
        return method.recipe({key: options[key] for key in FLUX_KEYS & options.keys()})
    section = options.get(method.section, {})
    if not isinstance(section, dict):
        raise InputError(f"{method.section} must be a section, as {method.section}.model=...")
    return method.recipe(section)


def acts(key: str, method: Method, recipe: Recipe) -> bool:
    section = key.partition(".")[0]
    if section in ("detector", method.section):
        return True
    return not method.section and section in FLUX_KEYS and recipe.is_changed_by(key)
