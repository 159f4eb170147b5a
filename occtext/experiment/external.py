"""Pictures from any other system, laid out as IMAGES/<method>/<scenario id>/<seed>.png."""

import io
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from occtext.core.errors import InputError, note
from occtext.core.files import file_hash
from occtext.core.progress import progress
from occtext.core.readers.picture_reader import as_shown, is_as_shown, opened, png
from occtext.core.records import EXTERNAL, Recipe, Sample, Scenario, Weights
from occtext.core.scenarios import read_scenarios
from occtext.core.settings import MAX_SIDE
from occtext.methods import METHODS, method_named

from .config import Experiment
from .plan import Arm, Plan, threshold_at
from .store import EncodedSample, Store

PICTURE = re.compile(r"\.(png|jpe?g|jfif|webp|tiff?|bmp|gif|avif|hei[cf]|jxl|exr|psd|svg)", re.IGNORECASE)
"""Some of these cannot be read. They are listed so that they fail by name."""
SEED = re.compile("[0-9]{1,18}")
SETTINGS_USED = ("profile", "scenarios", "reader", "detector", "compare_to", "runtime", "cluster")
DEEPEST = 6
NAMES_SHOWN = 8

Slot = tuple[str, str, int]
"""A method, a scenario's id and a seed."""


@dataclass(frozen=True)
class ExternalPictures:
    """A folder's pictures, as an experiment whose samples are already made."""

    plan: Plan
    files: Mapping[Slot, Path]

    @classmethod
    def of(cls, images: Path, experiment: Experiment, out: Path) -> "ExternalPictures":
        """Every method is expected to have every scenario at every seed that any has, so a gap shows."""
        scenarios = read_scenarios(Path(experiment.scenarios))
        files = find_pictures(images, scenarios, out)
        contents: dict[str, dict[tuple[str, int], str]] = defaultdict(dict)
        with progress("reading", len(files), " pictures") as advance:
            for (method, scenario, seed), path in files.items():
                contents[method][scenario, seed] = file_hash(path) if os.access(path, os.R_OK) else "unreadable"
                advance(1)
        seeds = tuple(sorted({seed for _, _, seed in files}))
        experiment = replace(experiment, seeds=seeds, published=False, sweep=None)
        arms = [external_arm(images, method, hashes, experiment) for method, hashes in contents.items()]
        return cls(Plan(experiment, scenarios, arms), files)

    def copy_into(self, store: Store) -> None:
        """So that the report can be moved, and the judges and the browser see the same picture."""
        samples = [sample for arm in self.plan.arms for sample in self.plan.samples(arm)]
        new = [sample for sample in samples if slot_of(sample) in self.files and not store.is_done(sample)]

        def copy(sample: Sample) -> None:
            store.save(sample, decoded(self.files[slot_of(sample)]))

        with progress("copying", len(new), " pictures") as advance, ThreadPoolExecutor(4) as pool:
            for _ in pool.map(copy, new):
                advance(1)


def check_settings(chosen: Mapping[str, Any]) -> None:
    if unused := [name for name in chosen if name not in SETTINGS_USED]:
        raise InputError(f"score makes no picture, so {', '.join(unused)} cannot be set")


def slot_of(sample: Sample) -> Slot:
    return sample.method, sample.scenario.id, sample.seed


def external_arm(images: Path, method: str, contents: Mapping[tuple[str, int], str], experiment: Experiment) -> Arm:
    weights = Weights(f"{images.resolve().name}/{method}", EXTERNAL)
    recipe = Recipe(version=0, weights=(weights,), precision="unknown precision", settings={}, reads=())
    has_occluder = method_named(method).has_occluder if method in METHODS.built_in else True
    return Arm(method, recipe, threshold_at({}, experiment), [{}], has_occluder, contents=contents)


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


def find_pictures(images: Path, scenarios: list[Scenario], out: Path) -> dict[Slot, Path]:
    """Each picture has its slot, or is named."""
    ids = {folded(scenario.id): scenario.id for scenario in scenarios}
    slots: dict[Slot, list[Path]] = defaultdict(list)
    strays: dict[tuple[Path, str], list[str]] = defaultdict(list)
    for path in pictures_under(images, out):
        match path.relative_to(images).parts:
            case (method, scenario, _) | (method, scenario, "samples", _):  # the second is GenEval's
                if folded(scenario) not in ids:
                    strays[path.parent, f"no scenario has the id {scenario!r}"].append(path.name)
                elif not SEED.fullmatch(path.stem):
                    strays[path.parent, "not named for a seed, as 0.png"].append(path.name)
                else:
                    slots[method, ids[folded(scenario)], int(path.stem)].append(path)
            case _:
                strays[path.parent, "not in a folder METHOD/ID"].append(path.name)

    unscored = [f"{folder}: {listed(names)}: {reason}" for (folder, reason), names in strays.items()]
    clashes = [f"{' and '.join(map(str, paths))}: one seed, so keep one" for paths in slots.values() if len(paths) > 1]
    if clashes:
        raise InputError("\n  ".join(["these pictures cannot be scored:", *clashes, *unscored]))
    if not slots:
        raise InputError("\n  ".join([f"{images} has no pictures such as METHOD/{scenarios[0].id}/0.png", *unscored]))
    if unscored:
        note("\n  ".join(["these pictures are not scored:", *unscored]))
    return {slot: paths[0] for slot, paths in slots.items()}


def pictures_under(folder: Path, out: Path, depth: int = DEEPEST) -> Iterator[Path]:
    """Hidden files, such as macOS's `._0.png`, are no pictures. The depth ends a loop of links."""
    for path in sorted(folder.glob("[!.]*")):
        if not path.is_dir():
            if PICTURE.fullmatch(path.suffix) and path.exists():
                yield path
        elif depth and path.resolve() != out.resolve():
            yield from pictures_under(path, out, depth - 1)


def folded(name: str) -> str:
    """File systems differ in case and in how they compose accents."""
    return unicodedata.normalize("NFC", name).casefold()


def listed(names: list[str]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
