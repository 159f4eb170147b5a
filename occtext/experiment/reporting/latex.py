"""A table in LaTeX, which needs only booktabs. Users' text stays text."""

import re
import textwrap
from collections.abc import Sequence

from occtext.evaluation.scores import SUCCESS_MEANS

from .formats import Table, one_line
from .headings import capitalised, heading
from .summary import METRICS

SIGNATURE = "% Written by occtext"
HEADING_WIDTH = 11
LIST_WIDTH = 36
"""In characters."""
LISTS = ("methods", "weights", "device", "offloaded", "failures")
INSIDE_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=,)(?=,)")
SPELLINGS = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # After the end of a row, LaTeX takes these two for arguments.
        "[": "{[}",
        "*": "{*}",
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "–": "--",
    }
)
SHRINK_TO_FIT = r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"


def as_float(table: Table, origins: Sequence[str]) -> str:
    """A file to input as it is. `origins` name the weights and the judges."""
    lines = [
        f"{SIGNATURE}, and again by every run: edit a copy. It needs booktabs.",
        *(f"% {one_line(origin)}" for origin in origins),
        r"\begin{table*}[tp]",
        r"\centering",
        rf"\caption{{{caption(table)}}}",
        rf"\label{{tab:occtext-{table.name}}}",
        r"\smallskip",
        r"\sbox0{\small\setlength{\tabcolsep}{4pt}%",
        tabular(table) + "}",
        "% Where graphicx is loaded, a table that is too wide shrinks to fit.",
        SHRINK_TO_FIT,
        r"\usebox0",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def as_bare_tabular(table: Table) -> str:
    """For a float of the user's own."""
    return f"% {one_line(table.title)}. {one_line(table.note)}\n{tabular(table)}"


def caption(table: Table) -> str:
    subject = re.sub(r"^Table [IV]+: | \(ours\)$", "", table.title)  # LaTeX numbers the tables itself
    sentences = [f"{capitalised(subject)}.", table.note]
    if "success" in table.header:
        sentences.append(f"Success means that {SUCCESS_MEANS}.")
    if table.starred:
        sentences.append("A star marks an interval that excludes zero.")
    if table.best:
        sentences.append("The best is in bold.")
    return as_text(" ".join(sentences)).replace(as_text("'"), "'")  # prose takes the curly one


def tabular(table: Table) -> str:
    alignments = "".join(alignment(table, column) for column in table.header)
    headings = [stacked(heading(column), HEADING_WIDTH, alignment(table, column), "b") for column in table.header]
    rows = [[cell(table, row, column) for column in table.header] for row in range(len(table.cells))]
    lines = [
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        line(headings),
        r"\midrule",
        *map(line, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def alignment(table: Table, column: str) -> str:
    """Means are equally wide, so on the left they line up whether or not each has an interval."""
    return "r" if column in table.numeric and column not in METRICS else "l"


def stacked(words: str, width: int, side: str, anchor: str) -> str:
    """Long text takes several lines. `anchor` is the one that is level with the row: t or b."""
    lines = textwrap.wrap(words, width, break_long_words=False, break_on_hyphens=False)
    if len(lines) < 2:
        return as_text(words)
    body = r"\\".join(map(as_text, lines))
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{body}\end{{tabular}}"


def cell(table: Table, row: int, column: str) -> str:
    shown = table.cells.at[row, column]
    if column in LISTS:
        return stacked(shown, LIST_WIDTH, "l", "t")
    if column not in table.numeric:
        return as_text(shown)
    mean, _, margin = shown.partition(" ± ")
    written = re.sub(r"^[-+](?=\d)", r"$\g<0>$", as_text(mean))
    if (row, column) in table.best:
        written = rf"\textbf{{\boldmath {written}}}"
    if margin:
        written += rf"{{\scriptsize\,$\pm$\,{margin}}}"
    if (row, column) in table.starred:
        written += "$^*$"
    return written


def as_text(text: str) -> str:
    """The ligatures are broken first, as a dash is spelled with one."""
    return "{}".join(part.translate(SPELLINGS) for part in INSIDE_LIGATURE.split(one_line(text)))
