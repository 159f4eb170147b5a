"""Scenarios from YAML and CSV files. Every value is read as text, so NO and 007 stay what they are."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from . import prompts
from .errors import InputError, unknown
from .schema import check_yaml, read_text
from .spec import Box, Scenario

MAX_SCENARIOS = 20_000
MAX_TEXT = 200
MAX_PROMPT = 20_000
FIELDS = [field.name for field in fields(Scenario)]

Rows = Iterator[tuple[int, Mapping[str, Any]]]


def make_scenario(values: Mapping[str, Any]) -> Scenario:
    given = {name: clean(name, values.get(name) or "") for name in FIELDS if name != "region"}
    given["occluder"] = re.sub(r"^(an?|the) ", "", given["occluder"], flags=re.IGNORECASE).rstrip(".")
    given["category"] = given["category"].lower()
    for name in ("id", "text", "occluder"):
        if not given[name]:
            raise InputError(f"{name} is empty")
    text, occluder, scene = given["text"], given["occluder"], given["scene"]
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
    region = values.get("region")
    return Scenario(**given, region=parse_region(region) if region else Scenario.region)


def clean(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be text; put it in quotes")
    if len(value) > MAX_PROMPT:
        raise InputError(f"{name} is longer than the limit of {MAX_PROMPT} characters")
    value = unicodedata.normalize("NFC", prompts.without_invisibles(value))
    lines = map(prompts.one_line, value.splitlines())
    return ("\n" if name == "text" else " ").join(filter(None, lines))


def check_id(name: str) -> None:
    """An id names a folder, on any system."""
    if not re.fullmatch(r"\w[\w .+-]{0,59}", name) or name.endswith("."):
        raise InputError(
            f"the id {name!r} must start with a letter or digit, and hold at most 60 of those, spaces and _ . + -"
        )


def parse_region(value: Any) -> Box:
    parts = value
    if isinstance(value, str):
        parts = re.split(r"[,;]?\s+|;", value.strip("[]() "))
        parts = [part.replace(",", ".") for part in parts] if len(parts) == 4 else value.strip("[]() ").split(",")
    try:
        x0, y0, x1, y1 = map(float, parts)
    except (TypeError, ValueError):
        raise InputError(f"region must be four numbers x0,y0,x1,y1, not {value!r}") from None
    if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1):
        raise InputError(f"region must be fractions from 0 to 1 with x0 < x1 and y0 < y1, not {value!r}")
    return x0, y0, x1, y1


def read_scenarios(path: Path) -> list[Scenario]:
    read_rows = yaml_rows if path.suffix.lower() in (".yaml", ".yml", ".json") else table_rows
    scenarios: list[Scenario] = []
    lines: dict[str, int] = {}
    for line, row in read_rows(read_text(path), path):
        try:
            if len(scenarios) == MAX_SCENARIOS:
                raise InputError(f"there are more than the limit of {MAX_SCENARIOS} scenarios")
            scenario = make_scenario(row)
            if (first := lines.get(scenario.id.casefold())) is not None:
                raise InputError(f"the id {scenario.id!r} is already on line {first}")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        lines[scenario.id.casefold()] = line
        scenarios.append(scenario)
    if not scenarios:
        raise InputError(f"{path} holds no scenarios")
    return scenarios


def write_scenarios(scenarios: list[Scenario]) -> str:
    rows = [vars(scenario) | {"region": list(scenario.region)} for scenario in scenarios]
    return yaml.dump(rows, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, default_flow_style=None)


def field_name(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().casefold())


def check_headings(names: list[str], where: str) -> None:
    """Other columns, such as notes, are ignored; a near miss would silently lose a value."""
    for name in names:
        if name in FIELDS and names.count(name) > 1:
            raise InputError(f"{where}: {name} is given twice")
        if name not in FIELDS and get_close_matches(name, set(FIELDS) - set(names), cutoff=0.75):
            raise InputError(f"{where}: {unknown('field', name, FIELDS)}")


def yaml_rows(text: str, path: Path) -> Rows:
    check_yaml(text, path, aliases=MAX_SCENARIOS)
    try:
        root = yaml.compose(text, yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if isinstance(root, yaml.MappingNode):
        root = next((value for key, value in root.value if field_name(str(key.value)) == "scenarios"), root)
    if root is not None and not isinstance(root, yaml.SequenceNode):
        raise InputError(f"{path} must hold a list of scenarios")
    for node in root.value if root else []:
        line = node.start_mark.line + 1
        yield line, yaml_row(node, f"{path}, line {line}")


def yaml_row(node: yaml.Node, where: str, merged: bool = False) -> dict[str, Any]:
    if not isinstance(node, yaml.MappingNode):
        raise InputError(f"{where}: a scenario must be a mapping of id, text, occluder and scene")
    names = [field_name(str(key.value)) for key, _ in node.value]
    check_headings(names, where)
    row = dict(zip(names, (value for _, value in node.value), strict=True))
    if "<<" in row and merged:
        raise InputError(f"{where}: a merged mapping cannot itself merge another")
    inherited = yaml_row(row.pop("<<"), where, merged=True) if "<<" in row else {}
    return inherited | {name: yaml_value(value) for name, value in row.items()}


def yaml_value(node: yaml.Node) -> str | list[str]:
    if isinstance(node, yaml.SequenceNode):
        return [item.value if isinstance(item, yaml.ScalarNode) else "[…]" for item in node.value]
    return node.value if isinstance(node, yaml.ScalarNode) else ["{…}"]


def table_rows(text: str, path: Path) -> Rows:
    """The header is the first row that names text and occluder, under any usual separator."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        names = None
        try:
            names = next((n for row in reader if {"text", "occluder"} <= set(n := list(map(field_name, row)))), None)
            if names is None:
                continue
            check_headings(names, f"{path}, line {reader.line_num}")
            for row in reader:
                if any(cell.strip() for name, cell in zip(names + [""] * len(row), row, strict=False) if not name):
                    raise InputError(
                        f"{path}, line {reader.line_num}: a value has no heading; quote values with {separator!r}"
                    )
                if any(map(str.strip, row)) and list(map(field_name, row)) != names:
                    yield reader.line_num, dict(zip(names, map(str.strip, row), strict=False))
            return
        except csv.Error as error:
            if names:
                raise InputError(f"{path}, line {reader.line_num}: {error}") from None
    raise InputError(f"{path} has no header row with the columns id, text and occluder")
