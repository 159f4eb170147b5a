"""Frozen dataclasses from what people type, checked against their annotations.

It uses pydantic's core. `TypeAdapter`'s imports and its search for plug-ins would add a tenth to a rerun with no work.
"""

import dataclasses
import inspect
import re
from collections.abc import Mapping
from functools import cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic_core import CoreSchema, PydanticCustomError, SchemaValidator, ValidationError, core_schema

from occtext.core.readers.yaml_reader import Spelled

from .errors import InputError, unknown
from .records import MAX_SAMPLES, MAX_SEED

EXPECTED = {
    "between": "between {low} and {high}",
    "bool_type": "true or false",
    "float_parsing": "a number",
    "int_parsing": "a whole number",
    "length": "{length} values",
    "literal_error": "{expected}",
    "string_type": "text (put it in quotes)",
}
"""What a setting must be, by the type of pydantic's error."""


@dataclasses.dataclass(frozen=True)
class Between:
    """A closed range. Unlike pydantic's `ge` and `le`, a refusal names both ends."""

    low: float
    high: float

    def check(self, number: float) -> float:
        if not self.low <= number <= self.high:
            raise PydanticCustomError("between", "out of range", dataclasses.asdict(self))
        return number


Fraction = Annotated[float, Between(0, 1)]


def build[T](kind: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    hints, required = settings_of(kind)  # type: ignore[arg-type]  # mypy doubts that a class is hashable
    for name in values:
        if name not in hints:
            raise unknown("setting", f"{prefix}{name}", (prefix + known for known in hints))
    for name in required:
        if name not in values:
            raise InputError(f"{prefix}{name} is not set")
    return kind(**{name: convert(hints[name], value, prefix + name) for name, value in values.items()})


def convert(hint: Any, value: Any, name: str) -> Any:
    try:
        return validator(hint).validate_python(value, context=name)
    except ValidationError as errors:
        error = errors.errors()[0]
    details = error.get("ctx", {})
    if isinstance(details.get("error"), InputError):  # a section's, which names its own setting
        raise details["error"]
    if expected := EXPECTED.get(error["type"]):
        raise InputError(f"{name} must be {expected.format_map(details)}, not {value!r:.200}")
    raise InputError(f"{name} cannot be {value!r:.200}: {error['msg']}")


@cache
def settings_of(kind: type) -> tuple[dict[str, Any], list[str]]:
    """The annotation of each, and the names of those that have no default."""
    hints = get_type_hints(kind, include_extras=True)
    parameters = inspect.signature(kind).parameters
    settable = {name: hint for name, hint in hints.items() if name in parameters}
    return settable, [name for name in settable if parameters[name].default is inspect.Parameter.empty]


@cache
def validator(hint: Any) -> SchemaValidator:
    return SchemaValidator(schema_of(hint))


def schema_of(hint: Any) -> CoreSchema:
    """What the annotation allows, in the spellings that a command line needs."""
    origin = get_origin(hint)
    arguments = get_args(hint)
    before = core_schema.no_info_before_validator_function
    if hint is int:
        return before(number_as_text, core_schema.int_schema())
    if hint is float:
        return before(number_as_text, core_schema.float_schema())
    if hint is str:
        return before(spelling, core_schema.str_schema())
    if hint is bool:
        return core_schema.bool_schema(strict=True)
    if origin is Literal:
        return core_schema.literal_schema(list(arguments))
    if origin is Annotated and isinstance(arguments[1], Between):
        return core_schema.no_info_after_validator_function(arguments[1].check, schema_of(arguments[0]))
    if origin is Annotated:  # a plug-in's own constraints
        from pydantic import TypeAdapter

        return TypeAdapter(hint).core_schema
    if origin is tuple:
        items = [schema_of(argument) for argument in arguments if argument is not ...]
        repeated = 0 if ... in arguments else None
        return before(partial(as_items, arguments), core_schema.tuple_schema(items, variadic_item_index=repeated))
    if origin in (Union, UnionType):
        choices = [argument for argument in arguments if argument is not NoneType]
        union = core_schema.union_schema([schema_of(choice) for choice in choices], mode="left_to_right")
        return core_schema.nullable_schema(union) if NoneType in arguments else union
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return core_schema.with_info_plain_validator_function(partial(as_section, hint))
    # A plug-in's list or Path stays as it was given: converted, it would have another key, or no JSON form at all.
    return core_schema.any_schema()


def number_as_text(value: Any) -> str:
    """By way of its text, `true` is no number, and NumPy's float32 0.2 is 0.2."""
    return str(value)


def spelling(value: Any) -> Any:
    """A number or a path may stand for text. What `no` or `[a]` was written as is lost, so these are refused."""
    if isinstance(value, Spelled):
        return value.spelling
    return value if isinstance(value, NoneType | bool | list | dict) else str(value)


def as_items(hints: tuple[Any, ...], value: Any) -> Any:
    items = value if isinstance(value, tuple) else spelling(value)
    if isinstance(items, str):
        items = split(items, words=hints[0] is str)
    elif not isinstance(items, list | tuple):
        items = [items]
    if hints[-1] is not ... and len(items) != len(hints):
        raise PydanticCustomError("length", "wrong length", {"length": len(hints)})
    return items


def as_section(kind: type, value: Any, info: core_schema.ValidationInfo) -> Any:
    name = info.context
    if not isinstance(value, Mapping):
        example = f"{name}.{dataclasses.fields(kind)[0].name}"
        raise InputError(f"{name} must be a section with keys such as {example}, not {value!r:.200}")
    return build(kind, value, f"{name}.")


def split(text: str, words: bool) -> list[str]:
    """`1,2,4`, `1024x768` and `a,b` as lists."""
    return [item.strip() for item in re.split("," if words else r"[,xX×\s]", text) if item.strip()]


def parse_seeds(value: Any) -> tuple[int, ...]:
    """`3`, `0-7`, `0-3,10`, or a list of those."""
    seeds: list[int] = []
    for part in map(str, value) if isinstance(value, list | tuple) else str(value).split(","):
        match = re.fullmatch(r"\s*(\d{1,19})\s*(?:-\s*(\d{1,19})\s*)?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not first <= last <= MAX_SEED:
            raise InputError(f"seeds must be written as 3, 0-7 or 0-3,10, not {value!r:.200}")
        if len(seeds) + last - first >= MAX_SAMPLES:
            raise InputError(f"there are more seeds than the limit of {MAX_SAMPLES} samples")
        seeds += range(first, last + 1)
    return tuple(dict.fromkeys(seeds))
