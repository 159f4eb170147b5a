"""Pinning checkpoints, and fetching just the files that loading reads."""

import json
import os
import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path, PurePosixPath

from occtext.core.errors import InputError, SetupError, note
from occtext.core.files import file_hash
from occtext.core.keys import digest
from occtext.core.records import ASSETS, Weights

from . import hub

BUNDLED = {"mini": ASSETS / "mini-flux"}
SETTINGS_FILE = "occtext.yaml"
INDEX = "model_index.json"
TOP = ""
"""The only part of a repository that holds one model and no pipeline."""
SUPPLIED_APART = {"text_encoder_4", "tokenizer_4"}  # HiDream lists its Llama, which is another repository
WEIGHTLESS = re.compile("tokenizer|scheduler|feature_extractor|processor")
WEIGHT_FILE = re.compile(r"(?:diffusion_pytorch_)?model(?:-\d+-of-(\d+))?\.safetensors")
SMALL_FILE = re.compile(r"[^.]+\.safetensors\.index\.json|(?!.*\.index\.).+\.(json|txt|model|jinja)")


class NotCachedError(SetupError):
    """`sizes` has the bytes that each repository has yet to send."""

    cause = "not in the cache, which `occtext check --fetch` fills"

    def __init__(self, sizes: dict[str, int]) -> None:
        super().__init__(sizes)
        self.sizes = sizes

    def __str__(self) -> str:
        return f"{', '.join(self.sizes)}: {self.cause}"


def local_path(source: str) -> Path | None:
    path = BUNDLED.get(source) or Path(source).expanduser()
    return path if path.exists() else None


def is_on_hub(weights: Weights) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", weights.revision))


def folder(weights: Weights) -> Path:
    """Where the files are, once fetched. For a single file, the file."""
    if is_on_hub(weights):
        return hub.snapshot(weights.source, weights.revision)
    if path := local_path(weights.source):
        return path
    raise SetupError(f"{weights.source} is not on this machine: every node needs it at that path")


def location(weights: Weights) -> dict[str, str]:
    """The arguments of `from_pretrained`."""
    if is_on_hub(weights):
        return {"pretrained_model_name_or_path": weights.source, "revision": weights.revision}
    return {"pretrained_model_name_or_path": str(folder(weights))}


def pin(source: str, revision: str | None = None, role: str = "model", marker: str = INDEX) -> Weights:
    """`marker` is a small file that every checkpoint of this kind has."""
    if path := local_path(source):
        if path.is_dir() and not (path / marker).exists():
            raise InputError(f"{source} is not the kind of model folder needed here: it has no {marker}")
        # A link keeps its own name: in the hub's cache, its target's is a hash.
        return Weights(source if source in BUNDLED else os.path.abspath(path), contents_hash(path), role)
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) or source.endswith((".safetensors", ".gguf", ".pth")):
        raise InputError(f"{source!r} is not `mini`, a hub id such as owner/name, or a path that exists")
    return Weights(source, commit_of(source, revision, marker), role)


@cache
def commit_of(repository: str, revision: str | None, marker: str) -> str:
    """The cache's commit stands until the hub has one that loads differently."""
    if known := hub.cached_commit(repository, revision, marker):
        latest = known if known == revision else hub.latest_commit(repository, revision, marker)
        if latest is None or loads_alike(Weights(repository, known), latest):
            return known
    return hub.download_file(repository, revision, marker).parent.name


@cache
def loads_alike(weights: Weights, commit: str) -> bool:
    """Whether another commit of the repository differs only in files that are never read, such as its model card."""
    if commit == weights.revision:
        return True
    one, other = (hub.listing(weights.source, revision) for revision in (weights.revision, commit))
    if one.failure or other.failure:
        note(f"without the hub's listing, {weights} counts as other weights than its commit {commit[:10]}")
        return False
    read = read_names({*one.files, *other.files}, parts_of(weights))
    changed = [name for name in read if one.files.get(name) != other.files.get(name)]
    return not changed and any(name.endswith(".safetensors") for name in read)


def contents_hash(path: Path) -> str:
    """The model card and the settings file are left out: neither is weights."""
    if path.is_file():
        return digest(file_hash(path))
    names = sorted(file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
    counted = [n for n in names if n != SETTINGS_FILE and not n.endswith(".md") and "/." not in f"/{n}"]
    return digest([(name, file_hash(path / name)) for name in counted])


def listing(weights: Weights) -> hub.Listing:
    if is_on_hub(weights):
        return hub.listing(weights.source, weights.revision)
    root = folder(weights)
    paths = (path for path in (*root.glob("*"), *root.glob("*/*")) if path.is_file())
    return hub.Listing({path.relative_to(root).as_posix(): hub.File(path.stat().st_size, "") for path in paths})


def small_file(weights: Weights, name: str) -> Path | None:
    """One of a checkpoint's files, if it has it."""
    if (path := folder(weights) / name).exists():
        return path
    listed = listing(weights)
    if name in listed.files:
        return hub.download_file(weights.source, weights.revision, name)
    if listed.failure and name != SETTINGS_FILE:  # a cache filled by other programs never holds that one
        raise SetupError(listed.failure)
    return None


def parts_of(weights: Weights) -> set[str]:
    """The folders that loading reads."""
    index = small_file(weights, INDEX) if INDEX in listing(weights).files else None
    if not index:
        return {TOP}
    listed = json.loads(index.read_text(encoding="utf-8")).items()
    return {name for name, kind in listed if name[0] != "_" and isinstance(kind, list) and kind[0]} - SUPPLIED_APART


def part_of(name: str) -> str:
    return name.rpartition("/")[0]


def is_weight_file(name: str) -> bool:
    return bool(WEIGHT_FILE.fullmatch(PurePosixPath(name).name))


def read_names(names: Iterable[str], parts: Collection[str]) -> list[str]:
    """Without the single-file copies, the variants and the other formats that lie beside them."""
    return sorted(
        name
        for name in names
        if name in (INDEX, SETTINGS_FILE)
        or (part_of(name) in parts and (is_weight_file(name) or SMALL_FILE.fullmatch(PurePosixPath(name).name)))
    )


def needed_files(weights: Weights, replaced: Collection[str] = ()) -> dict[str, hub.File]:
    """Of the `replaced` parts, whose weights come from elsewhere, only the configuration is needed."""
    listed = listing(weights)
    parts = parts_of(weights)
    names = read_names(listed.files, parts)
    names = [name for name in names if not (part_of(name) in replaced and ".safetensors" in name)]
    for part in sorted(parts - {*replaced}) if is_on_hub(weights) else []:
        if not is_whole(part, [PurePosixPath(name).name for name in names if part_of(name) == part]):
            lack = f"{weights.source} lacks the safetensors or the settings of its {part or 'model'}"
            raise SetupError(listed.failure or f"{lack}; no other format, and no variant, is fetched")
    return {name: listed.files[name] for name in names}


def is_whole(part: str, names: list[str]) -> bool:
    """Whether these files could be all of a part. Shards say in their names how many they are."""
    if WEIGHTLESS.search(part):
        return bool(names)
    shards = [int(match[1] or 1) for name in names if (match := WEIGHT_FILE.fullmatch(name))]
    return "config.json" in names and len(shards) >= max(shards, default=1)


def weight_bytes(weights: Weights, replaced: Collection[str] = ()) -> int:
    return sum(file.size for name, file in needed_files(weights, replaced).items() if is_weight_file(name))


def fetch(*checkpoints: Weights, replaced: Collection[str] = (), download: bool = True) -> None:
    """Put the needed files in the cache, or with `download=False` raise `NotCachedError` if any is not there."""
    sizes = {}
    for weights in filter(is_on_hub, checkpoints):
        files = needed_files(weights, replaced)
        if not (lacking := hub.lacking(weights.source, weights.revision, files)):
            continue
        if download:
            hub.download(weights.source, weights.revision, files)
        else:
            sizes[weights.source] = sum(lacking.values())
    if sizes:
        raise NotCachedError(sizes)


def fetch_part(weights: Weights, part: str) -> Path:
    """The folder of a part that has no weights, such as a tokenizer."""
    for name in read_names(listing(weights).files, [part]):
        small_file(weights, name)
    if not (path := folder(weights) / part).exists():
        raise SetupError(listing(weights).failure or f"{weights.source} has no {part}")
    return path
