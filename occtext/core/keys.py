"""How values become keys. Stored results are found by these, so what they hash never changes."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from dataclasses import field
from typing import Any

BEFORE = "before"


def added(default: Any, *, before: Any) -> Any:
    """A field that format 1 lacked. While it has the value that gives the pictures from `before`, no key holds it."""
    return field(default=default, metadata={BEFORE: before})


def values_before(kind: Any) -> dict[str, Any]:
    """What a stored description means by leaving out the `added` fields of this dataclass, by dotted name."""
    values = {}
    for entry in dataclasses.fields(kind):
        if BEFORE in entry.metadata:
            values[entry.name] = plain(entry.metadata[BEFORE])
        elif dataclasses.is_dataclass(entry.default):
            values |= {f"{entry.name}.{name}": value for name, value in values_before(entry.default).items()}
    return values


def is_keyed(entry: dataclasses.Field[Any], value: Any) -> bool:
    return entry.compare and not (BEFORE in entry.metadata and value == entry.metadata[BEFORE])


def plain(value: Any) -> Any:
    """The JSON form that keys hash. It leaves out fields marked `compare=False`, and gives bytes by their hash."""
    if dataclasses.is_dataclass(value):
        items = ((entry, getattr(value, entry.name)) for entry in dataclasses.fields(value))
        return {entry.name: plain(item) for entry, item in items if is_keyed(entry, item)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else value


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(plain(values), sort_keys=True).encode()).hexdigest()[:20]
