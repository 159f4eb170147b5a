"""Pictures from any other system, laid out as IMAGES/<method>/<scenario id>/<seed>.png."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PIL import UnidentifiedImageError

from .errors import InputError
from .evaluation.judges import parse_threshold
from .experiment import Experiment
from .picture import open_picture
from .plan import Arm, Plan
from .scenarios import read_scenarios
from .spec import Recipe, Weights
from .store import Outcome, Store, sha256
from .variants import VARIANTS

PICTURE = re.compile(r"(\d{1,18})\.(png|jpe?g|webp)", re.IGNORECASE)


def pictures(folder: Path) -> Iterator[tuple[int, Path]]:
    for path in sorted(folder.glob("[!.]*")):
        if match := PICTURE.fullmatch(path.name):
            yield int(match[1]), path
        elif PICTURE.fullmatch(f"0{path.suffix}"):
            raise InputError(f"{path} must be named for its seed, as 0{path.suffix}")


def checked(path: Path) -> Path:
    with suppress(UnidentifiedImageError):  # that picture alone fails, when it is judged
        open_picture(path).close()
    return path


def external_plan(images: Path, experiment: Experiment) -> Plan:
    """Every method is expected to have every scenario at every seed that any has, so a gap shows."""
    scenarios, arms, seeds = read_scenarios(Path(experiment.scenarios)), [], set()
    threshold = parse_threshold(experiment.detector.get("threshold"))
    for folder in sorted(images.glob("[!.]*/")):
        if found := {seed for scenario in scenarios for seed, _ in pictures(folder / scenario.id)}:
            weights = (Weights(folder.name, "external"),)
            recipe = Recipe(version=0, weights=weights, precision="unknown precision", settings={}, reads=())
            variant = VARIANTS.get(folder.name)
            arms.append(Arm(folder.name, recipe, threshold, [{}], variant.has_occluder if variant else True))
            seeds |= found
    if not arms:
        raise InputError(f"{images} has no pictures such as METHOD/{scenarios[0].id}/0.png")
    return Plan(replace(experiment, seeds=tuple(sorted(seeds)), published=False), scenarios, arms)


def take_in(images: Path, plan: Plan, store: Store) -> None:
    """Copy the pictures into the run's folder, so that its report can be moved."""
    for arm in plan.arms:
        paths = {(s.id, seed): path for s in plan.scenarios for seed, path in pictures(images / arm.method / s.id)}
        for sample in plan.samples(arm):
            path = paths.get((sample.scenario.id, sample.seed))
            content = checked(path).read_bytes() if path else b""
            if store.record(sample).get("sha256") != sha256(content):
                store.save(sample, Outcome("ok" if content else "missing", image=content))
