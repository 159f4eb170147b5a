"""The columns that a file of records may have, and which of them its headings name."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from occtext.core.errors import InputError, note, unknown

MAX_LISTED = 20


@dataclass(frozen=True, kw_only=True)
class Columns:
    known: tuple[str, ...]
    identifying: tuple[str, ...]
    """A table's header is the first row that names all of these."""
    numeric: tuple[str, ...] = ()
    """In these, a spreadsheet's number counts, and not the way it is shown."""

    def are_named_by(self, cells: Iterable[str]) -> bool:
        return set(self.identifying) <= set(map(column_name, cells))

    def match(self, headings: Sequence[str], where: str) -> list[str | None]:
        """Each heading's column, or None for another, such as notes. A near miss would lose values, so is refused."""
        names = list(map(column_name, headings))
        lacking = set(self.known) - set(names)
        for name, count in Counter(names).items():
            if name in self.known and count > 1:
                raise InputError(f"{where}: {name} is given twice")
            if name not in self.known and get_close_matches(name, lacking, cutoff=0.75):
                raise InputError(f"{where}: {unknown('field', name, self.known)}")
        return [name if name in self.known else None for name in names]


def column_name(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().casefold())


def listed(names: Iterable[object]) -> str:
    distinct = list(dict.fromkeys(map(str, names)))
    more = f" and {len(distinct) - MAX_LISTED} more" if len(distinct) > MAX_LISTED else ""
    return ", ".join(distinct[:MAX_LISTED]) + more


def note_ignored(source: Path | str, kind: str, names: Iterable[object]) -> None:
    if text := listed(map(repr, names)):
        note(f"{source}: ignored {kind}: {text}")
