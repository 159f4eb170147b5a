"""Which of a folder's files occtext wrote and nothing uses. Nothing else ever deletes a stored sample."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from occtext.core.records import EXTERNAL
from occtext.core.scenarios import read_scenarios

from .judging import queries
from .plan import Plan
from .store import KEY, Record, Store, finding_name, sha256

SCRATCH = f".{'[0-9a-f]' * 32}.partial"
"""What a write that was killed leaves."""


class Unused:
    """Samples are in use if the scores list them, or if the last run begun or the experiment `plan` asks for them."""

    def __init__(self, store: Store, plan: Plan) -> None:
        self.store = store
        self.records = {stem: record for stem, record in store.records() if "image" in record}
        planned = {store.stem(sample) for arm in plan.arms for sample in plan.samples(arm)}
        self.used = {*planned, *self.scored(), *self.begun()} & self.records.keys()
        places = {place_of(self.records[stem]) for stem in self.used}
        unused = self.records.keys() - self.used
        self.replaced = {stem for stem in unused if place_of(self.records[stem]) in places}
        self.unreplaced = unused - self.replaced
        """Of other methods, models, scenarios or seeds: an earlier run's result, which MLflow may still show."""

    def scored(self) -> Iterator[str]:
        """Found by their keys, which survive whatever a spreadsheet does to the file."""
        path = self.store.root / "scores.csv"
        keys = set(re.findall(rf"-({KEY})\.png", path.read_text("latin-1"))) if path.exists() else set()
        return (stem for stem in self.records if stem.rpartition("-")[2] in keys)

    def begun(self) -> Iterator[str]:
        """A run that was stopped has written its plan, and no scores."""
        folder = self.store.root / "plan"
        if not (folder / "recipes.json").exists():
            return
        plan = json.loads((folder / "recipes.json").read_text())
        prompts = {s.id: (s.base_prompt, s.edit_prompt) for s in read_scenarios(folder / "scenarios.yaml")}
        files = {key for keys in plan.get("pictures", {}).values() for key in keys.values()}
        for stem, record in self.records.items():
            if is_from_folder(record):
                if stem.rpartition("-")[2] in files:
                    yield stem
                continue
            scenario = record["scenario"]
            same_prompts = prompts.get(scenario["id"]) == (scenario["base_prompt"], scenario["edit_prompt"])
            if same_prompts and record["recipe"] in plan["methods"].values() and record["seed"] in plan["seeds"]:
                yield stem

    def files(self, stems: set[str]) -> list[Path]:
        """Those of these samples, with the findings about no other picture. A picture that was edited stays."""
        root = self.store.root
        stems = {stem for stem in stems if is_as_written(root / f"{stem}.png", self.records[stem])}
        kept_pictures = {self.records[stem]["sha256"] for stem in self.records.keys() - stems}
        judges = [folder.name for folder in root.glob(f"findings/{KEY}")]
        names = set()
        for stem in stems:
            record = self.records[stem]
            names |= {f"{stem}.png", f"{stem}.maps.png", f"{stem}.json"}
            if record["sha256"] not in kept_pictures:
                asked = queries(record["scenario"]["text"], record["scenario"]["occluder"]).values()
                names |= {finding_name(judge, record["sha256"], query) for judge in judges for query in asked}
        scratch = chain(root.glob(f"images/*/*/{SCRATCH}"), root.glob(f"findings/*/{SCRATCH}"))
        return sorted(path for path in (*(root / name for name in names), *scratch) if path.exists())


def place_of(record: Record) -> tuple[object, ...]:
    """Samples in the same place differ only in their settings, so one can replace another."""
    scenario = record["scenario"]
    prompts = (scenario["base_prompt"], scenario["edit_prompt"])
    return record["method"], *record["sources"][:1], scenario["id"], prompts, record["seed"]


def is_from_folder(record: Record) -> bool:
    """All such pictures have one recipe, so only their keys tell them apart."""
    return any(weights["revision"] == EXTERNAL for weights in record["recipe"]["weights"])


def is_as_written(picture: Path, record: Record) -> bool:
    return not picture.exists() or sha256(picture.read_bytes()) == record["sha256"]
