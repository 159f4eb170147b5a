"""An experiment's prompts for a system that runs elsewhere, each with the name that its picture is to have."""

import json
from pathlib import Path
from typing import Any

from occtext.core.errors import InputError, note
from occtext.core.files import write_atomically
from occtext.core.records import MAX_SAMPLES
from occtext.core.scenarios import read_scenarios
from occtext.experiment.reporting.formats import FORMULA, csv_text

from .config import Experiment
from .picture_folders import expected_name, listed

Request = dict[str, Any]


def requests_of(experiment: Experiment) -> list[Request]:
    scenarios = read_scenarios(Path(experiment.scenarios))
    if (count := len(scenarios) * len(experiment.seeds)) > MAX_SAMPLES:
        raise InputError(f"{count} samples are more than the limit of {MAX_SAMPLES}")
    return [
        {
            "scenario": scenario.id,
            "seed": seed,
            "file": expected_name(scenario.id, seed),
            "prompt": scenario.edit_prompt,
            "base_prompt": scenario.base_prompt,
            "text": scenario.text,
            "occluder": scenario.occluder,
            **dict(zip(("x0", "y0", "x1", "y1"), scenario.region, strict=True)),
        }
        for scenario in scenarios
        for seed in experiment.seeds
    ]


def as_jsonl(requests: list[Request]) -> bytes:
    return "".join(f"{json.dumps(request, ensure_ascii=False)}\n" for request in requests).encode()


def as_csv(requests: list[Request]) -> bytes:
    marked = {each["scenario"] for each in requests for cell in each.values() if FORMULA.match(str(cell))}
    if marked:
        note(f"{listed(sorted(marked))}: an apostrophe keeps a cell from being a formula; .jsonl has the exact text")
    text = csv_text([requests[0].keys(), *(request.values() for request in requests)])
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel takes only a marked file for UTF-8


FORMATS = {".csv": as_csv, ".jsonl": as_jsonl}


def write_requests(requests: list[Request], path: Path) -> None:
    if not (encode := FORMATS.get(path.suffix.lower())):
        raise InputError(f"{path} must end in {' or '.join(FORMATS)}")
    content = encode(requests)
    if not path.exists():
        write_atomically(path, content)
    elif path.read_bytes() != content:
        raise InputError(f"{path} exists and differs: move it, or name another file with --out")
