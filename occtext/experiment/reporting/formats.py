"""How a table is written: for the terminal, or as Markdown or CSV. In each, users' text stays text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from tabulate import tabulate

if TYPE_CHECKING:
    from pandas import DataFrame

FORMULA = re.compile(r"'*\s*[-=+@]")
"""With the text that looks like a marked formula, so that the mark can always be taken off again."""
TEXT_MARK = re.compile(f"^'(?={FORMULA.pattern})")
# An underscore inside a word, as in text_sim, is no markup.
MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])")

Cell = tuple[int, str]
"""A row's number and a column."""


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    """Of its file."""
    title: str
    cells: DataFrame
    """Text, as it is shown."""
    note: str = ""
    numeric: Collection[str] = ()
    best: Collection[Cell] = ()
    starred: Collection[Cell] = ()

    @property
    def header(self) -> list[str]:
        return self.cells.columns.tolist()

    @property
    def rows(self) -> list[list[str]]:
        return self.cells.to_numpy().tolist()

    def text(self, style: str, spell: Callable[[str], str] = str) -> str:
        header = [spell(name) for name in self.header]
        rows = [[spell(cell) for cell in row] for row in self.rows]
        return tabulate(rows, header, tablefmt=style, disable_numparse=True)

    def markdown(self) -> str:
        body = self.text("github", as_markdown)
        return f"## {as_markdown(self.title)}\n\n{body}\n\n{as_markdown_paragraph(self.note)}".strip()

    def csv(self) -> str:
        return csv_text([[self.title], self.header, *self.rows])


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()


def as_markdown(text: str) -> str:
    return MARKDOWN_MARKUP.sub(r"\\\g<0>", one_line(text))


def as_markdown_paragraph(text: str) -> str:
    """At the start of a line, more is markup: a list's bullet or number."""
    return re.sub(r"^(\d*)([-+.)])", r"\1\\\2", as_markdown(text))


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return out.getvalue()


def seed_ranges(seeds: Sequence[int]) -> str:
    """As `--seeds` takes them."""
    ranges = []
    for _, group in groupby(enumerate(seeds), key=lambda item: item[1] - item[0]):
        first, *rest = (seed for _, seed in group)
        ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(ranges)
