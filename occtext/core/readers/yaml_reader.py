"""The one reader of YAML, for settings and scenarios alike.

It builds values from the parser's events. A stock loader keeps the last of two keys, reads 020 as 16, takes the words
after a comma for a key, forgets lines, and bounds neither depth nor aliases.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from occtext.core.errors import InputError, note

from .text_reader import read_text

MAX_NESTING = 12
MAX_VALUES = 1_000_000
"""With every alias written out."""
CHARACTERS_A_VALUE = 100
"""Long text counts as several values, or aliases could multiply it."""

NULLS = {"", "~", "null", "Null", "NULL"}
TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
FRACTION = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+][0-9]+)?")
TEXT_TAG = "tag:yaml.org,2002:str"


class Spelled:
    """A number that `str` would spell otherwise, as 007 or 1.10. A setting that is text needs the spelling."""

    spelling: str


class SpelledInt(Spelled, int):
    pass


class SpelledFloat(Spelled, float):
    pass


class Null(str):
    """An unquoted null, where values are read as text."""


class Items(list[Any]):
    """A list that knows the line on which each item starts."""

    lines: list[int]


@dataclass(frozen=True)
class Document:
    value: Any
    aliased: list[Any]
    """The values that an alias repeats elsewhere."""


@dataclass(frozen=True)
class Anchor:
    value: Any
    size: int
    height: int


def read_yaml(path: Path) -> Any:
    return load_yaml(read_text(path), path)


def load_yaml(text: str, source: object) -> Any:
    """Settings: numbers, truth values and nulls have their types, and keys are text."""
    return Reader(text, source, typed=True).document().value


def read_yaml_as_text(path: Path) -> Document:
    """Every value is text, so NO and 007 stay what they are."""
    return Reader(read_text(path), path, typed=False).document()


class Reader:
    def __init__(self, text: str, source: object, typed: bool) -> None:
        self.text = text
        self.lines = re.split("[\n\x85\u2028\u2029]", text)
        self.source = source
        self.typed = typed
        self.has_hash = " #" in text
        self.anchors: dict[str, Anchor] = {}
        self.aliased: dict[int, Any] = {}
        self.size = 0
        self.deepest = 0

    def document(self) -> Document:
        value = None
        try:
            parser = yaml.CSafeLoader(self.text)
            self.next_event = parser.get_event
            while event := self.next_event():
                if isinstance(event, yaml.NodeEvent) and not is_empty(event):
                    if value is not None:
                        raise self.refuse(event, "a second document starts here: remove the --- above it")
                    value = self.value(event, depth=0)
        except yaml.MarkedYAMLError as error:
            raise self.syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = self.text.encode().count(b"\n", 0, error.position) + 1
            raise InputError(f"{self.source}, line {line}: not valid YAML: {error.reason}") from None
        except UnicodeEncodeError:
            raise InputError(f"{self.source} is not UTF-8 text") from None
        return Document(value, list(self.aliased.values()))

    def value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self.repeat(event, depth)
        if event.anchor is None:
            return self.content(event, depth)
        self.anchors.pop(event.anchor, None)  # it is set once it is whole, so that nothing can hold itself
        size_before = self.size
        deepest_before = self.deepest
        self.deepest = depth
        value = self.content(event, depth)
        self.anchors[event.anchor] = Anchor(value, size=self.size - size_before, height=self.deepest - depth)
        self.deepest = max(self.deepest, deepest_before)
        return value

    def repeat(self, event: Any, depth: int) -> Any:
        if not (anchor := self.anchors.get(event.anchor)):
            raise self.refuse(event, f"the alias *{event.anchor} is inside its anchor, or has none; quote it if text")
        self.grow(event, anchor.size, depth + anchor.height)
        self.aliased[id(anchor.value)] = anchor.value
        return anchor.value

    def content(self, event: Any, depth: int) -> Any:
        if event.tag not in (None, TEXT_TAG):
            raise self.refuse(event, f"{event.tag} is read as a tag: remove it, or put the value in quotes")
        if isinstance(event, yaml.ScalarEvent):
            self.grow(event, 1 + len(event.value) // CHARACTERS_A_VALUE, depth)
            return self.scalar(event)
        self.grow(event, 1, depth + 1)
        if isinstance(event, yaml.SequenceStartEvent):
            return self.sequence(depth + 1)
        return self.mapping(event, depth + 1)

    def grow(self, event: Any, size: int, depth: int) -> None:
        self.size += size
        if self.size > MAX_VALUES:
            raise self.refuse(event, f"there are more than the limit of {MAX_VALUES} values, with aliases written out")
        if depth > MAX_NESTING:
            raise self.refuse(event, f"it nests deeper than the limit of {MAX_NESTING} levels")
        if depth > self.deepest:
            self.deepest = depth

    def scalar(self, event: Any) -> Any:
        if event.style or event.tag:
            return event.value
        value = typed_value(event.value) if self.typed else text_value(event.value)
        # `WE ARE #1` and `a #ff0000 wall` are cut short by what hardly looks like a comment.
        if self.has_hash and isinstance(value, str) and re.match(r" #\w", rest := self.text_after(event)):
            note(f"{self.place(event)}: {rest.strip()!r} is read as a comment; if it is not, put the value in quotes")
        return value

    def sequence(self, depth: int) -> list[Any]:
        items = []
        lines = []
        while not isinstance(event := self.next_event(), yaml.SequenceEndEvent):
            items.append(self.value(event, depth))
            lines.append(line_of(event))
        if self.typed:
            return items
        located = Items(items)
        located.lines = lines
        return located

    def mapping(self, start: Any, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        keys = []
        while not isinstance(key := self.next_event(), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self.refuse(key, "a key must be a name; put a value that holds { or [ in quotes")
            event = self.next_event()
            if start.flow_style and is_empty(event) and not self.text_after(key).lstrip().startswith(":"):
                fix = "put a space after the colon" if ":" in key.value else "put a value that holds a comma in quotes"
                raise self.refuse(key, f"{key.value!r} is read as a key with no value: {fix}")
            if key.value in own:
                raise self.refuse(key, f"{key.value} is given twice")
            if key.value == "<<":
                inherited = self.merged(event, depth) | inherited
                continue
            own[key.value] = self.value(event, depth)
            keys.append(key)
        if self.typed and any("." in name for name in own):
            self.check_dotted(keys, own)
        return inherited | own if inherited else own

    def merged(self, event: Any, depth: int) -> dict[str, Any]:
        """What `<<` brings. Of several mappings, the first wins."""
        value = self.value(event, depth)
        mappings = value if isinstance(value, list) else [value]
        if not all(isinstance(mapping, dict) for mapping in mappings):
            raise self.refuse(event, "<< takes the alias of a mapping")
        return {key: item for mapping in reversed(mappings) for key, item in mapping.items()}

    def check_dotted(self, keys: list[Any], mapping: dict[str, Any]) -> None:
        """`a.b: 1` and `a: {b: 2}` are one setting."""
        settings: set[str] = set()
        for key in keys:
            names = set(dotted_names(key.value, mapping[key.value]))
            if twice := names & settings:
                raise self.refuse(key, f"{min(twice)} is given twice")
            settings |= names

    def text_after(self, event: Any) -> str:
        """Enough of its line to see what follows."""
        end = event.end_mark
        return self.lines[end.line][end.column : end.column + 80] if end.line < len(self.lines) else ""

    def place(self, event: Any) -> str:
        return f"{self.source}, line {line_of(event)}"

    def refuse(self, event: Any, cause: str) -> InputError:
        return InputError(f"{self.place(event)}: {cause}")

    def syntax_error(self, error: Any) -> InputError:
        """It quotes the lines with their escapes, which show a tab or a no-break space."""
        line = error.problem_mark.line + 1
        context = f", {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        excerpt = "\n".join(text[:60] for text in self.lines[max(0, line - 2) : line])
        return InputError(f"{self.source}, line {line}: not valid YAML: {error.problem}{context}, near {excerpt!r}")


def line_of(event: Any) -> int:
    return event.start_mark.line + 1


def is_empty(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.value and not event.style


def dotted_names(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for inner, item in value.items():
            yield from dotted_names(f"{key}.{inner}", item)
    else:
        yield key


def text_value(text: str) -> str:
    return Null(text) if text in NULLS else text


def typed_value(text: str) -> Any:
    """Numbers are decimal. What YAML 1.1 reads as hexadecimal, as base 60 or as a date stays text."""
    if text in NULLS:
        return None
    if text.lower() in TRUTHS:
        return TRUTHS[text.lower()]
    for pattern, kind, spelled_kind in ((INTEGER, int, SpelledInt), (FRACTION, float, SpelledFloat)):
        if pattern.fullmatch(text):
            if str(kind(text)) == text:
                return kind(text)
            number = spelled_kind(text)
            number.spelling = text
            return number
    return text
