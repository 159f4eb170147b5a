"""How a table is written: for the terminal, or as Markdown, LaTeX or CSV. In each, users' text stays text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tabulate import tabulate

if TYPE_CHECKING:
    from pandas import DataFrame

FORMULA_SIGNS = ("=", "+", "-", "@")
# An underscore inside a word, as in text_sim, is no markup.
MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])")
LATEX_LIGATURE = re.compile(r"([-,])(?=\1)")
LATEX_SPELLINGS = str.maketrans(
    {
        # What tabulate leaves unescaped. After the end of a row, LaTeX takes [ and * for arguments.
        "[": "{[}",
        "*": "{*}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "–": "--",
    }
)


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    cells: DataFrame
    """Text, as it is shown."""
    note: str = ""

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

    def latex(self) -> str:
        body = self.text("latex_booktabs", one_line)
        body = LATEX_LIGATURE.sub(r"\1{}", body).translate(LATEX_SPELLINGS)
        return f"% {one_line(self.title)}. {one_line(self.note)}\n{body}"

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
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_SIGNS) else cell for cell in row]
        for row in rows
    )
    return out.getvalue()
