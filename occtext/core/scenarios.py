"""Scenarios from YAML files and tables. Every value is read as text, so NO and 007 stay what they are."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from occtext.core.readers.columns import Columns, column_name, note_ignored
from occtext.core.readers.table_reader import Row, read_table
from occtext.core.readers.yaml_reader import Document, Items, Null, read_yaml_as_text

from . import prompts
from .errors import InputError, note, unknown
from .keys import plain
from .records import Box, Scenario

MAX_SCENARIOS = 20_000
MAX_TEXT = 200
MAX_PROMPT = 20_000
FIELDS = [field.name for field in fields(Scenario)]
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1b\x7f]")  # the others are white space
CORNERS = ("x0", "y0", "x1", "y1")
COLUMNS = Columns(known=(*FIELDS, *CORNERS), identifying=("text", "occluder"), numeric=CORNERS)


def make_scenario(values: Mapping[str, Any]) -> Scenario:
    if others := values.keys() - COLUMNS.known:
        raise unknown("field", min(others), FIELDS)
    given = {name: clean(name, values.get(name) or "") for name in FIELDS if name not in ("region", "at")}
    given["occluder"] = prompts.without_article(given["occluder"])
    given["category"] = given["category"].lower()
    for name in ("id", "text", "occluder"):
        if not given[name]:
            raise InputError(f"{name} is empty")
    text = given["text"]
    occluder = given["occluder"]
    scene = given["scene"]
    if len(text) > MAX_TEXT:
        raise InputError(f"text is longer than the limit of {MAX_TEXT} characters")
    if not any(map(str.isalnum, text)):
        raise InputError("text has no letter or digit, so nothing of it could be read")
    check_id(given["id"])

    written = [given["base_prompt"], given["edit_prompt"]]
    if scene and not any(written):
        given["base_prompt"] = prompts.base_prompt(scene, text)
        given["edit_prompt"] = prompts.edit_prompt(scene, text, occluder)
    elif not all(written):
        raise InputError("give either a scene, or both base_prompt and edit_prompt")
    for name in ("base_prompt", "edit_prompt"):
        if not prompts.find_text(given[name], text):
            raise InputError(f"{name} does not contain the text {text!r}")
    if not prompts.find_occluder(given["edit_prompt"], occluder, text):
        raise InputError(f"edit_prompt does not name the occluder {occluder!r}")
    at = parse_region(values["at"], "at") if values.get("at") else None
    return Scenario(**given, region=region_of(values), at=at)


def clean(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be text; put it in quotes")
    if len(value) > MAX_PROMPT:
        raise InputError(f"{name} is longer than the limit of {MAX_PROMPT} characters")
    if value.isascii() and value.isprintable():  # nearly every value, and a fraction of the work
        return prompts.one_line(value)
    if control := CONTROL_CHARACTER.search(value):
        raise InputError(f"{name} holds the control character {control[0]!r}: remove it")
    value = unicodedata.normalize("NFC", prompts.without_invisibles(value))
    lines = map(prompts.one_line, value.splitlines())
    return ("\n" if name == "text" else " ").join(filter(None, lines))


def check_id(name: str) -> None:
    """An id names a folder, on any system."""
    if not re.fullmatch(r"\w[\w .+-]{0,59}", name) or name.endswith("."):
        raise InputError(
            f"the id {name!r} must start with a letter or digit, and hold at most 60 of those, spaces and _ . + -"
        )


def region_of(values: Mapping[str, Any]) -> Box:
    """From one value, or from a column for each edge."""
    region = values.get("region")
    corners = {name: values[name] for name in CORNERS if values.get(name, "") != ""}
    if not corners:
        return parse_region(region) if region else Scenario.region
    if region:
        raise InputError("give either region, or x0, y0, x1 and y1")
    if lacking := [name for name in CORNERS if name not in corners]:
        raise InputError(f"a region needs x0, y0, x1 and y1, and this one lacks {', '.join(lacking)}")
    return parse_region([str(corner).replace(",", ".") for corner in corners.values()])


def parse_region(value: Any, name: str = "region") -> Box:
    parts = [] if isinstance(value, Mapping) else value
    if isinstance(value, str):
        parts = re.split(r"[,;]?\s+|;", value.strip("[]() "))
        parts = [part.replace(",", ".") for part in parts] if len(parts) == 4 else value.strip("[]() ").split(",")
    try:
        x0, y0, x1, y1 = map(float, parts)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be four numbers x0,y0,x1,y1, not {value!r:.200}") from None
    if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1):
        raise InputError(f"{name} must be fractions from 0 to 1 with x0 < x1 and y0 < y1, not {value!r:.200}")
    return x0, y0, x1, y1


def read_scenarios(path: Path) -> list[Scenario]:
    rows = yaml_rows(path) if path.suffix.lower() in (".yaml", ".yml", ".json") else read_table(path, COLUMNS)
    scenarios: list[Scenario] = []
    lines: dict[str, int] = {}
    for row in rows:
        try:
            if len(scenarios) == MAX_SCENARIOS:
                raise InputError(f"there are more than the limit of {MAX_SCENARIOS} scenarios")
            scenario = make_scenario(row.values)
            if (first := lines.get(scenario.id.casefold())) is not None:
                raise InputError(f"the id {scenario.id!r} is already on line {first}")
        except InputError as error:
            raise InputError(f"{row.source}, line {row.line}: {error}") from None
        lines[scenario.id.casefold()] = row.line
        scenarios.append(scenario)
    if not scenarios:
        raise InputError(f"{path} holds no scenarios")
    return scenarios


def write_scenarios(scenarios: list[Scenario]) -> str:
    rows = [{name: value for name, value in plain(scenario).items() if value is not None} for scenario in scenarios]
    return yaml.dump(rows, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, default_flow_style=None)


def yaml_rows(path: Path) -> Iterator[Row]:
    entries = scenario_list(read_yaml_as_text(path), path)
    names_by_keys: dict[tuple[str, ...], list[str | None]] = {}
    ignored: dict[str, None] = {}
    for line, entry in zip(entries.lines, entries, strict=True):
        where = f"{path}, line {line}"
        if not isinstance(entry, dict):
            raise InputError(f"{where}: a scenario must be a mapping of id, text, occluder and scene")
        keys = tuple(entry)
        if keys not in names_by_keys:
            names_by_keys[keys] = COLUMNS.match(keys, where)
        values = {}
        for name, (key, value) in zip(names_by_keys[keys], entry.items(), strict=True):
            if name is None:
                ignored[key] = None
            elif not isinstance(value, Null):
                values[name] = value
            elif name in ("id", "text") and value.isalpha() and path.suffix.lower() != ".json":
                note(f"{where}: {name} is read as the word {value}; put it in quotes if that is meant")
                values[name] = value
        yield Row(str(path), line, values)
    note_ignored(path, "keys", ignored)


def scenario_list(document: Document, path: Path) -> Items:
    """The whole file, or its key `scenarios`."""
    entries = document.value
    if isinstance(entries, dict):
        others = dict(entries)
        key = next((key for key in others if column_name(key) == "scenarios"), None)
        entries = others.pop(key, document.value)
        if isinstance(entries, Items):
            aliased = set(map(id, document.aliased))
            unused = [key for key, value in others.items() if id(value) not in aliased]
            note_ignored(path, "keys outside the scenarios", unused)
    if not entries:
        raise InputError(f"{path} holds no scenarios")
    if not isinstance(entries, Items):
        raise InputError(f"{path} must hold a list of scenarios")
    return entries
