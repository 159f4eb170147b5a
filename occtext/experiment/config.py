"""An experiment's settings: a profile of params.yaml, under that file's top-level keys, under the caller's."""

import itertools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

from occtext.core.errors import InputError, note, unknown
from occtext.core.readers.text_reader import read_text
from occtext.core.readers.yaml_reader import read_yaml
from occtext.core.records import ASSETS, Runtime
from occtext.core.schema import Between, build, convert, parse_seeds
from occtext.core.trees import Tree, flatten, merge, note_repeats
from occtext.engine.backbone.checkpoint import FLUX_KEYS
from occtext.evaluation.judges import DEFAULT_SEGMENTER, Judges
from occtext.methods import METHODS

TEMPLATE = ASSETS / "project"
PARAMS_NAMES = ("params.yaml", "params.yml")
MAX_SWEEP = 1_000
METHOD_NAME = re.compile(r"\w[\w .+-]{0,59}")


@dataclass(frozen=True, kw_only=True)
class Cluster:
    address: str | None = None
    """An existing Ray cluster. By default one is started on loopback."""
    actors: Annotated[int, Between(1, 4096)] | None = None
    """By default one for each GPU; without GPUs, one for each CPU, up to 8."""
    shard_seeds: Annotated[int, Between(1, 1024)] = 8
    attempts: Annotated[int, Between(1, 10)] = 2
    """How often a sample may be tried alone after its actor crashed or hung."""
    timeout: Annotated[float, Between(1, 1e6)] = 1800.0
    """Seconds without a finished sample, loading included, after which an actor counts as hung."""


@dataclass(frozen=True, kw_only=True)
class Experiment:
    profile: str
    scenarios: str
    methods: tuple[str, ...]
    seeds: Any
    reader: Any
    detector: Any
    segmenter: Any = None
    pictures: dict[str, str] = field(default_factory=dict)
    """The folder of each method whose pictures another system made. All of these are among `methods`."""
    compare_to: str = "flux"
    published: bool = False
    """Whether the paper's figures stand beside the results."""
    sweep: Any = None
    runtime: Runtime = field(default_factory=Runtime)
    cluster: Cluster = Cluster()
    options: Any = field(default_factory=dict)
    """All other keys: FLUX's settings, and a section for each other method."""

    def judges(self) -> Judges:
        """The segmenter's name may be left out, since there is one built in."""
        segmenter = merge({"segmenter": DEFAULT_SEGMENTER}, {"segmenter": self.segmenter or {}})["segmenter"]
        return Judges.named(self.reader, self.detector, segmenter)

    @property
    def generated(self) -> tuple[str, ...]:
        """The methods that occtext runs."""
        return tuple(method for method in self.methods if method not in self.pictures)

    def sweep_points(self) -> list[Tree]:
        """Each combination of a mapping's lists; a list of such mappings is swept in turn."""
        grids = self.sweep if isinstance(self.sweep, list) else [self.sweep or {}]
        points: list[Tree] = []
        for grid in grids:
            axes = flatten(grid) if isinstance(grid, Mapping) else {"": None}
            if not all(isinstance(values, list) and values for values in axes.values()):
                raise InputError("sweep must give a list of values for each setting, as {glyph.strength: [0.1, 0.3]}")
            check_keys(merge(dict.fromkeys(axes)), option_keys(self.generated) | {"detector"})
            combinations = itertools.islice(itertools.product(*axes.values()), MAX_SWEEP + 1)
            points += [dict(zip(axes, values, strict=True)) for values in combinations]
        if len(points) > MAX_SWEEP:
            raise InputError(f"the sweep has more than the limit of {MAX_SWEEP} points")
        return points


OWN_KEYS = {f.name for f in fields(Experiment)} - {"options"}


def read_experiment(chosen: Mapping[str, Any], params: Path | None = None) -> Experiment:
    params = params or find_params()
    top = read_yaml(params)
    if not isinstance(top, dict) or not isinstance(top.get("profiles"), dict):
        raise InputError(f"{params} has no profiles: `occtext init` in an empty folder writes an example")
    profiles = top.pop("profiles")
    named = chosen.get("profile") or top.get("profile")
    if named is None:
        raise InputError(f"{params} names no profile: choose from {', '.join(profiles)}")
    name = convert(str, named, "profile")
    if name not in profiles:
        raise unknown("profile", name, profiles)
    if not isinstance(profiles[name], dict):
        raise InputError(f"{params}: the profile {name} must hold settings, indented below its name")
    tree = merge(profiles[name], top, chosen, {"profile": name})
    if params.parent == TEMPLATE and (font := flatten(profiles[name]).get("glyph.font")):
        tree = merge(tree, {"glyph.font": str(TEMPLATE / font)}, chosen)  # it is bundled too
    for key in ("scenarios", "methods", "seeds", "reader", "detector"):
        if tree.get(key) in (None, "", []):
            raise InputError(f"{key} is not set, in the profile {name} or elsewhere")
    if "scenarios" not in chosen:
        tree["scenarios"] = params.parent / convert(str, tree["scenarios"], "scenarios")
    own = {key: tree.pop(key) for key in OWN_KEYS & tree.keys()}
    own["seeds"] = parse_seeds(own["seeds"])
    own["pictures"] = picture_folders(profiles[name], top, chosen)
    experiment = build(Experiment, own | {"options": tree})
    experiment = replace(experiment, methods=(*experiment.generated, *experiment.pictures))
    check_keys(tree, option_keys(experiment.generated) | OWN_KEYS)
    overriding = merge(top, chosen)
    meant_for_these_methods = overriding if "methods" in overriding else tree
    if idle := sorted(meant_for_these_methods.keys() & idle_keys(experiment.generated)):
        note(f"no method of this run reads {', '.join(idle)}; a baseline has its own section, as sdxl.steps=20")
    return experiment


def picture_folders(*layers: Mapping[str, Any]) -> dict[str, str]:
    """Later layers win, and null takes a folder out. The layers are flattened, since a name may hold a dot."""
    folders: Tree = {}
    for layer in layers:
        for key, value in layer.items():
            if key == "pictures" and value is None:
                folders.clear()
            elif key == "pictures" and isinstance(value, Mapping):
                folders |= flatten({convert(str, name, "a name in pictures"): path for name, path in value.items()})
            elif key == "pictures":
                raise InputError(f"pictures must give each folder a name, as pictures.NAME=FOLDER, not {value!r:.200}")
            elif str(key).startswith("pictures."):
                folders[key.removeprefix("pictures.")] = value
    return {name: checked_folder(name, folder) for name, folder in folders.items() if folder is not None}


def checked_folder(name: str, folder: Any) -> str:
    if not METHOD_NAME.fullmatch(name):
        raise InputError(f"pictures: the name {name!r} must be at most 60 letters, digits, spaces and _ . + -")
    if name in METHODS.paths:
        raise InputError(f"pictures.{name}: occtext has a method of that name; choose another, as {name}-elsewhere")
    if not (path := convert(str, folder, f"pictures.{name}")):
        raise InputError(f"pictures.{name} names no folder")
    return os.path.expanduser(path)


def find_params() -> Path:
    """Outside any project, the file that `occtext init` writes applies."""
    if here := [path for path in map(Path, PARAMS_NAMES) if path.exists()]:
        for other in here[1:]:
            note(f"{other} is ignored, because there is a {here[0]}")
        return here[0]
    # Results, databases and plug-ins are found from the working directory: a run from here would start them afresh.
    for path in (folder / name for folder in Path.cwd().parents for name in PARAMS_NAMES):
        if is_project_params(path):
            raise InputError(
                f"this folder is inside the project of {path}: run from {path.parent}, or start another with "
                "`occtext init`"
            )
    note("there is no params.yaml here, so the bundled one applies; `occtext init` writes it out")
    return TEMPLATE / "params.yaml"


def is_project_params(path: Path) -> bool:
    """Any DVC project has a params.yaml. Only its text is searched, so that a faulty one is still recognised."""
    try:
        return "profiles" in read_text(path)
    except InputError:
        return False


def idle_keys(methods: tuple[str, ...]) -> set[str]:
    """The settings that none of these methods reads. A plug-in may read any."""
    paths = {METHODS.paths.get(name, "") for name in methods}
    if not all(path.startswith("occtext.") for path in paths):
        return set()
    flux_keys = FLUX_KEYS if METHODS.paths["flux"] in paths else set()
    return option_keys(methods) - set(methods) - flux_keys


def option_keys(methods: tuple[str, ...]) -> set[str]:
    sections = {name.rpartition(":")[2] for name in (*METHODS.paths, *methods)}
    return FLUX_KEYS | {name for name in sections if METHODS.paths.get(name) != METHODS.paths["flux"]}


def check_keys(tree: Tree, known: set[str]) -> None:
    for key in tree:
        if key not in known:
            raise unknown("setting", key, known)


def overrides(settings: Mapping[str, Any], **named: Any) -> Tree:
    """Free-form settings, under those of the named ones that were given."""
    given = {name: value for name, value in named.items() if value is not None}
    note_repeats(settings, given)
    return merge(settings, given)
