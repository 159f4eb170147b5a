"""Finding other systems' pictures, laid out as <scenario id>/<seed>.png in a folder for each system."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from occtext.core.errors import InputError, note
from occtext.core.files import file_hash
from occtext.core.progress import progress
from occtext.core.records import EXTERNAL, Recipe, Scenario, Weights

PICTURE = re.compile(r"\.(png|jpe?g|jfif|webp|tiff?|bmp|gif|avif|hei[cf]|jxl|exr|psd|svg)", re.IGNORECASE)
"""Some of these cannot be read. They are listed so that they fail by name."""
SEED = re.compile("[0-9]{1,18}")
DEEPEST = 6
NAMES_SHOWN = 8

Slot = tuple[str, int]
"""A scenario's id and a seed."""


@dataclass(frozen=True)
class PictureFolder:
    """One system's pictures."""

    source: str
    """What the reports name in place of its weights."""
    files: Mapping[Slot, Path]
    hashes: Mapping[Slot, str]

    @classmethod
    def of(cls, source: str, files: Mapping[Slot, Path]) -> "PictureFolder":
        hashes = {}
        with progress(f"reading {source}", len(files), " pictures") as advance:
            for slot, path in files.items():
                hashes[slot] = file_hash(path) if os.access(path, os.R_OK) else "unreadable"
                advance(1)
        return cls(source, files, hashes)

    @property
    def recipe(self) -> Recipe:
        weights = Weights(self.source, EXTERNAL)
        return Recipe(version=0, weights=(weights,), precision="unknown precision", settings={}, reads=())


class Search:
    """Each picture that it is given gets its slot, or is named."""

    def __init__(self, scenarios: Sequence[Scenario], layout: str) -> None:
        self.ids = {folded(scenario.id): scenario.id for scenario in scenarios}
        self.layout = layout
        self.example = layout.replace("ID", expected_name(scenarios[0].id, 0))
        self.found: dict[tuple[str, Slot], list[Path]] = defaultdict(list)
        self.strays: dict[tuple[Path, str], list[str]] = defaultdict(list)

    def add(self, method: str, folders: Sequence[str], path: Path) -> None:
        """`folders` lead from the method's own to the picture."""
        match folders:
            case [scenario] | [scenario, "samples"]:  # the second is GenEval's
                if folded(scenario) not in self.ids:
                    self.strays[path.parent, f"no scenario has the id {scenario!r}"].append(path.name)
                elif not SEED.fullmatch(path.stem):
                    self.strays[path.parent, "not named for a seed, as 0.png"].append(path.name)
                else:
                    self.found[method, (self.ids[folded(scenario)], int(path.stem))].append(path)
            case _:
                self.strays[path.parent, f"not in a folder {self.layout}"].append(path.name)

    def files_by_method(self, searched: Path) -> dict[str, dict[Slot, Path]]:
        unscored = [f"{folder}: {listed(names)}: {reason}" for (folder, reason), names in self.strays.items()]
        repeated = [" and ".join(map(str, paths)) for paths in self.found.values() if len(paths) > 1]
        if clashes := [f"{paths}: one seed, so keep one" for paths in repeated]:
            raise InputError("\n  ".join(["these pictures cannot be scored:", *clashes, *unscored]))
        if not self.found:
            raise InputError("\n  ".join([f"{searched} has no pictures such as {self.example}", *unscored]))
        if unscored:
            note("\n  ".join(["these pictures are not scored:", *unscored]))
        files: dict[str, dict[Slot, Path]] = defaultdict(dict)
        for (method, slot), paths in self.found.items():
            files[method][slot] = paths[0]
        return files


def folders_under(images: Path, scenarios: Sequence[Scenario], out: Path) -> dict[str, PictureFolder]:
    """For `occtext score`: every folder is a method, with whatever seeds it has."""
    search = Search(scenarios, "METHOD/ID")
    for path in pictures_under(images, skipped=out.resolve()):
        method, *below = path.relative_to(images).parts
        search.add(method, below[:-1], path)
    found = search.files_by_method(images)
    return {method: PictureFolder.of(f"{images.resolve().name}/{method}", files) for method, files in found.items()}


def folder_for_run(method: str, folder: Path, scenarios: Sequence[Scenario], seeds: Collection[int]) -> PictureFolder:
    """For a method of an ordinary run, which has its own seeds."""
    if not folder.is_dir():
        raise InputError(f"pictures.{method}: {folder} is not a folder; `occtext prompts` lists the files for it")
    search = Search(scenarios, "ID")
    for path in pictures_under(folder):
        search.add(method, path.relative_to(folder).parts[:-1], path)
    files = search.files_by_method(folder)[method]

    wanted = [(scenario.id, seed) for scenario in scenarios for seed in seeds]
    present = {slot: files[slot] for slot in wanted if slot in files}
    if others := [str(path.relative_to(folder)) for slot, path in files.items() if slot not in present]:
        if not present:
            raise InputError(f"{folder} has no picture at this run's seeds, only {listed(others)}")
        note(f"{folder}: {listed(others)}: not scored, because this run has other seeds")
    if gaps := [expected_name(*slot) for slot in wanted if slot not in present]:
        note(f"{method} lacks {len(gaps)} of {len(wanted)} pictures in {folder}: {listed(gaps)}")
    return PictureFolder.of(Path(os.path.abspath(folder)).name, present)


def expected_name(scenario_id: str, seed: int) -> str:
    return f"{scenario_id}/{seed}.png"


def pictures_under(folder: Path, skipped: Path | None = None, depth: int = DEEPEST) -> Iterator[Path]:
    """Hidden files, such as macOS's `._0.png`, are no pictures. The depth ends a loop of links."""
    for path in sorted(folder.glob("[!.]*")):
        if not path.is_dir():
            if PICTURE.fullmatch(path.suffix) and path.exists():
                yield path
        elif depth and path.resolve() != skipped:
            yield from pictures_under(path, skipped, depth - 1)


def folded(name: str) -> str:
    """File systems differ in case and in how they compose accents."""
    return unicodedata.normalize("NFC", name).casefold()


def listed(names: list[str]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
