"""Taking other systems' pictures into a store. Their own files are only ever read."""

import io
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from occtext.core.errors import InputError
from occtext.core.progress import progress
from occtext.core.readers.picture_reader import as_shown, is_as_shown, opened, png
from occtext.core.records import Sample
from occtext.core.scenarios import read_scenarios
from occtext.core.settings import MAX_SIDE

from .config import Experiment
from .picture_folders import expected_name, folders_under
from .plan import Plan, arms_of_folder
from .store import EncodedSample, Store

SETTINGS_USED = ("profile", "scenarios", "reader", "detector", "segmenter", "compare_to", "runtime", "cluster")


def check_settings(chosen: Mapping[str, Any]) -> None:
    if unused := [name for name in chosen if name not in SETTINGS_USED]:
        raise InputError(f"score makes no picture, so {', '.join(unused)} cannot be set")


def plan_of_pictures(images: Path, experiment: Experiment, out: Path) -> Plan:
    """For `occtext score`. Every method is expected to have every scenario at every seed, so a gap shows."""
    scenarios = read_scenarios(Path(experiment.scenarios))
    folders = folders_under(images, scenarios, out)
    seeds = tuple(sorted({seed for folder in folders.values() for _, seed in folder.files}))
    experiment = replace(experiment, seeds=seeds, published=False, sweep=None, pictures={})
    arms = [arm for method, folder in folders.items() for arm in arms_of_folder(method, folder, experiment)]
    return Plan(experiment, scenarios, arms)


def check_apart(experiment: Experiment, out: Path) -> None:
    """DVC replaces what is in a run's folder."""
    for method, folder in experiment.pictures.items():
        if Path(folder).resolve().is_relative_to(out.resolve()):
            raise InputError(f"pictures.{method}: {folder} is inside {out}, where this run writes: move it out")


def files_of(plan: Plan) -> Iterator[tuple[Sample, Path]]:
    """The samples that have a file in a folder. A sweep's arms of one method share theirs."""
    for arm in {arm.method: arm for arm in plan.arms}.values():
        if arm.folder:
            for sample in plan.samples(arm):
                if path := arm.folder.files.get((sample.scenario.id, sample.seed)):
                    yield sample, path


def keys_by_method(plan: Plan) -> dict[str, dict[str, str]]:
    """The key of each file's sample, which changes with the file's bytes."""
    keys: dict[str, dict[str, str]] = {}
    for sample, _ in files_of(plan):
        keys.setdefault(sample.method, {})[expected_name(sample.scenario.id, sample.seed)] = sample.key
    return keys


def uncopied(plan: Plan, store: Store) -> list[tuple[Sample, Path]]:
    return [(sample, path) for sample, path in files_of(plan) if not store.is_done(sample)]


def copy_pictures(plan: Plan, store: Store) -> None:
    """So that the report can be moved, and the judges and the browser see the same picture."""
    if not (new := uncopied(plan, store)):
        return

    def copy(sample: Sample, path: Path) -> None:
        store.save(sample, decoded(path))

    with progress("copying", len(new), " pictures") as advance, ThreadPoolExecutor(4) as pool:
        for _ in pool.map(copy, *zip(*new, strict=True)):
            advance(1)


def check_readable(path: Path) -> None:
    with opened(path) as image:
        image.load()


def decoded(path: Path) -> EncodedSample:
    """A file that needs no change keeps its bytes."""
    try:
        content = path.read_bytes()
        with opened(io.BytesIO(content), path) as image:
            if is_as_shown(image) and max(image.size) <= MAX_SIDE:
                image.load()
                return EncodedSample("ok", image=content)
            shown = as_shown(image)
    except (InputError, OSError) as error:
        return EncodedSample("bad-picture", {"error": str(error)})
    shown.thumbnail((MAX_SIDE, MAX_SIDE))
    return EncodedSample("ok", image=png(shown))
