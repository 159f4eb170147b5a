"""Frozen dataclasses from what people type, checked against their annotations."""

import dataclasses
import re
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from .errors import InputError, note, unknown
from .spec import MAX_SAMPLES, MAX_SEED
from .yaml_reader import Spelled, load_yaml

Tree = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Between:
    low: float
    high: float


Fraction = Annotated[float, Between(0, 1)]


def build[T](kind: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    hints = get_type_hints(kind, include_extras=True)
    for name in values:
        if name not in hints:
            raise unknown("setting", f"{prefix}{name}", (prefix + known for known in hints))
    return kind(**{name: convert(hints[name], value, prefix + name) for name, value in values.items()})


def convert(hint: Any, value: Any, name: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)

    def refuse(expected: str) -> InputError:
        return InputError(f"{name} must be {expected}, not {value!r}")

    if origin in (Union, UnionType):
        return None if value is None and NoneType in arguments else convert(arguments[0], value, name)
    if origin is Annotated:
        number, limits = convert(arguments[0], value, name), arguments[1]
        if not limits.low <= number <= limits.high:
            raise refuse(f"between {limits.low} and {limits.high}")
        return number
    if origin is Literal:
        if value not in arguments:
            raise refuse(f"one of {', '.join(arguments)}")
        return value
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else split(str(value), words=arguments[0] is str)
        if arguments[-1] is not ... and len(items) != len(arguments):
            raise refuse(f"{len(arguments)} values")
        return tuple(convert(arguments[0], item, name) for item in items)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        if not isinstance(value, Mapping):
            raise refuse(f"a section with keys such as {name}.{dataclasses.fields(hint)[0].name}")
        return build(hint, value, f"{name}.")
    if hint is bool and not isinstance(value, bool):
        raise refuse("true or false")
    if hint is str and (value is None or isinstance(value, bool | list | dict)):
        raise refuse("text (put it in quotes)")
    if hint is str and isinstance(value, Spelled):
        return value.spelling
    try:
        return hint(str(value)) if hint in (int, float, str) else value
    except ValueError:
        raise refuse("a whole number" if hint is int else "a number") from None


def split(text: str, words: bool) -> list[str]:
    """`1,2,4`, `1024x768` and `a,b` as lists."""
    return [item.strip() for item in re.split("," if words else r"[,xX×\s]", text) if item.strip()]


def merge(*trees: Mapping[str, Any]) -> Tree:
    """Later trees win, key by key. A dotted key is a path."""
    merged: Tree = {}
    for tree in trees:
        for path, value in tree.items():
            key, _, rest = str(path).partition(".")
            branch = {rest: value} if rest else value
            if isinstance(branch, Mapping) and key != "sweep":
                branch = merge(merged[key] if isinstance(merged.get(key), dict) else {}, branch)
            elif key == "sweep" and rest and isinstance(merged.get(key), dict):
                branch = merged[key] | branch
            merged[key] = branch
    return merged


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Tree:
    flat: Tree = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def assignments(pairs: list[str]) -> Tree:
    """`key=value` arguments, with YAML values."""
    tree: Tree = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"a setting is written key=value, not {pair!r}")
        setting = {key.strip(): load_yaml(value, key)}
        note_repeats(tree, setting)
        tree = merge(tree, setting)
    return tree


def note_repeats(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> None:
    """Scripts append options to override others, so on a command line a repeat is named and not refused."""
    before = flatten(earlier)
    for name, value in flatten(later).items():
        if name in before and str(before[name]) != str(value):
            note(f"{name} is given twice: {value} applies, and not {before[name]}")


def parse_seeds(value: Any) -> tuple[int, ...]:
    """`3`, `0-7`, `0-3,10`, or a list of those."""
    seeds: list[int] = []
    for part in map(str, value) if isinstance(value, list | tuple) else str(value).split(","):
        match = re.fullmatch(r"\s*(\d{1,19})\s*(?:-\s*(\d{1,19})\s*)?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not first <= last <= MAX_SEED:
            raise InputError(f"seeds must be written as 3, 0-7 or 0-3,10, not {value!r}")
        if len(seeds) + last - first >= MAX_SAMPLES:
            raise InputError(f"there are more seeds than the limit of {MAX_SAMPLES} samples")
        seeds += range(first, last + 1)
    return tuple(dict.fromkeys(seeds))
