"""A run's folder, and the one owner of "done": a sample's record, written atomically after its picture."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from occtext.core.errors import SetupError
from occtext.core.files import IntactFiles, write_atomically
from occtext.core.keys import digest
from occtext.core.records import Sample, Weights

FORMAT = 1
KEY = "[0-9a-f]" * 20
"""Matches a key in a file's name."""
Record = dict[str, Any]


@dataclass(frozen=True)
class EncodedSample:
    """What an actor sends back for a sample. Nodes share no disk, so it carries the bytes."""

    status: str
    facts: Record = field(default_factory=dict)
    image: bytes = b""
    maps: bytes = b""


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.intact = IntactFiles(root)

    def stem(self, sample: Sample) -> str:
        return f"{folder_of(sample.method)}/{sample.scenario.id}/{sample.seed}-{sample.key}"

    def records(self, folder: str = "images/*") -> Iterator[tuple[str, Record]]:
        """Every stored record with its stem, whatever asked for it."""
        for path in self.root.glob(f"{folder}/*/*-{KEY}.json"):
            name = path.relative_to(self.root).as_posix()
            if record := self.read(name):
                yield name.removesuffix(".json"), record

    def pins(self, method: str) -> Iterator[tuple[Weights, ...]]:
        """The weights of each of the method's finished samples, whatever its settings."""
        for _, record in self.records(folder_of(method)):
            if record["status"] == "ok":
                stored = zip(record["sources"], record["recipe"]["weights"], strict=True)
                yield tuple(Weights(source, **weights) for source, weights in stored)

    def save(self, sample: Sample, made: EncodedSample) -> None:
        stem = self.stem(sample)
        record = {
            "format": FORMAT,
            "status": made.status,
            "method": sample.method,
            "scenario": asdict(sample.scenario),
            "seed": sample.seed,
            "sources": [weights.source for weights in sample.recipe.weights],
            "recipe": sample.recipe.describe(),
            **made.facts,
        }
        if made.maps:
            record["maps"] = f"{stem}.maps.png"
            write_atomically(self.root / record["maps"], made.maps)
        if made.image:
            record |= {"image": f"{stem}.png", "bytes": len(made.image), "sha256": sha256(made.image)}
            write_atomically(self.root / record["image"], made.image)
        write_atomically(self.root / f"{stem}.json", json.dumps(record, ensure_ascii=False))

    def record(self, sample: Sample) -> Record:
        """Its status is `ok` only if the picture is there and whole."""
        stem = self.stem(sample)
        record = self.read(f"{stem}.json") or {"status": "missing"}
        if record["status"] != "ok":
            return record
        try:
            whole = self.intact.holds(f"{self.root}/{stem}.png", record["sha256"])
        except FileNotFoundError:
            return {"status": "missing"}
        return record if whole else {"status": "damaged"}

    def is_done(self, sample: Sample) -> bool:
        return self.record(sample)["status"] == "ok"

    def picture(self, sample: Sample) -> bytes | None:
        record = self.record(sample)
        return (self.root / record["image"]).read_bytes() if record["status"] == "ok" else None

    def save_finding(self, name: str, finding: Record) -> None:
        write_atomically(self.root / name, json.dumps({"format": FORMAT, **finding}, ensure_ascii=False))

    def read(self, name: str) -> Record | None:
        try:
            with open(f"{self.root}/{name}", "rb") as file:
                record = json.load(file)
        except (FileNotFoundError, ValueError):  # a record cut short by a power failure is no record
            return None
        if record["format"] > FORMAT:
            raise SetupError(f"{self.root / name} was written by a newer occtext: upgrade to read it")
        return record

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.root / ".lock").acquire(timeout=0)
        except Timeout:
            raise SetupError(f"another run is writing to {self.root}: wait for it, or choose another --out") from None
        with lock:
            yield
            self.intact.save()


def finding_name(judge: str, image_hash: str, query: str) -> str:
    return f"findings/{judge}/{digest(image_hash, query)}.json"


def folder_of(method: str) -> str:
    return "images/" + re.sub(r"[^\w-]", "_", method)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
