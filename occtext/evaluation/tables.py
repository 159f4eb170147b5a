"""The paper's three tables and ours, as rows of text, and their Markdown, CSV and LaTeX forms."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

from .summary import FURTHER, HEADLINE, Summary

PAPER_METRICS = ["text_sim", "occ_align", "detect_rate"]
THRESHOLDS = (0.1, 0.25, 0.35, 0.5, 0.7, 0.9)
ABLATION = ("flux-text", "flux-sgmi", "flux-stacking", "dual-stream")
CONTROLS = ("flux-text", "flux-sgmi", "flux-stacking", "flux-sgmi-edit")
PUBLISHED: dict[str, tuple[float | None, ...]] = {
    # text_sim, occ_align, detect_rate and peak GB, from Tables I to III of the paper
    "sdxl": (0.5716, 0.2709, 0.8125, 17),
    "flux": (0.6933, 0.3357, 0.9375, 25),
    "larender-gligen": (0.2117, 0.5140, 1.0, 18),
    "hidream": (0.6904, 0.3243, 0.9063, 66),
    "qwen-image": (0.6961, 0.4067, 1.0, 55),
    "dual-stream": (0.8895, 0.4162, 1.0, 29),
    "flux-text": (0.6845, None, None, None),
    "flux-sgmi": (0.8985, None, None, None),
    "flux-stacking": (0.7084, 0.3355, 0.9375, None),
}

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


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def text(self, style: str) -> str:
        return tabulate(self.rows, self.header, tablefmt=style, disable_numparse=True)

    def markdown(self) -> str:
        header = list(map(as_markdown, self.header))
        rows = [list(map(as_markdown, row)) for row in self.rows]
        body = tabulate(rows, header, tablefmt="github", disable_numparse=True)
        return f"## {as_markdown(self.title)}\n\n{body}\n\n{as_markdown_paragraph(self.note)}".strip()

    def latex(self) -> str:
        header = list(map(one_line, self.header))
        rows = [list(map(one_line, row)) for row in self.rows]
        body = tabulate(rows, header, tablefmt="latex_booktabs", disable_numparse=True)
        body = LATEX_LIGATURE.sub(r"\1{}", body).translate(LATEX_SPELLINGS)
        return f"% {one_line(self.title)}. {one_line(self.note)}\n{body}"


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()


def as_markdown(text: str) -> str:
    return MARKDOWN_MARKUP.sub(r"\\\g<0>", one_line(text))


def as_markdown_paragraph(text: str) -> str:
    """At the start of a line, more is markup: a list's bullet or number."""
    return re.sub(r"^(\d*)([-+.)])", r"\1\\\2", as_markdown(text))


def show(value: Any, style: str = ".3f") -> str:
    return "–" if value is None else format(value, style)


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in row]
        for row in rows
    )
    return out.getvalue()


def method_of(summary: Summary) -> str:
    return summary.label.partition(" (")[0]


def means(title: str, summaries: Sequence[Summary], metrics: Iterable[str], note: str = "") -> Table:
    metrics = list(metrics)
    rows = [[s.label, *(show(s.estimates[metric]) for metric in metrics), s.count] for s in summaries]
    return Table(title, ["method", *metrics, "n"], rows, note)


def overview(summaries: Sequence[Summary]) -> Table:
    metrics = ["text_sim", "occ_align", "detect_rate", "false_positive_rate", "success"]
    note = "± is the 95% t interval over prompt means. success and false_positive_rate are ours, not the paper's."
    return means("Results", summaries, metrics, note)


def paper_tables(summaries: Sequence[Summary], published: bool) -> list[Table]:
    compared = [s for s in summaries if method_of(s) not in CONTROLS]
    ablated = sorted((s for s in summaries if method_of(s) in ABLATION), key=lambda s: ABLATION.index(method_of(s)))
    header = ["method", "peak reserved GB", "peak allocated GB", "seconds", "device", "offloaded", "n"]
    rows = []
    for summary in compared:
        (seconds, *peaks), origin = summary.costs().values(), summary.provenance()
        figures = [show(value, ".1f") for value in (*peaks, seconds)]
        rows.append([summary.label, *figures, origin["device"], origin["offload"], summary.count])
    stacking = "flux-stacking is our reading of a variant that the paper does not define, and is not comparable."
    tables = [
        (Table("Table I: memory and time", header, rows), compared, {"GB": 3}),
        (means("Table II: comparison", compared, PAPER_METRICS), compared, {m: i for i, m in enumerate(PAPER_METRICS)}),
        (
            means("Table III: ablation", ablated, PAPER_METRICS, stacking),
            ablated,
            {m: i for i, m in enumerate(PAPER_METRICS)},
        ),
    ]
    for table, listed, columns in tables if published else []:
        table.header.extend(f"{name} (published)" for name in columns)
        for row, summary in zip(table.rows, listed, strict=True):
            figures_of = PUBLISHED.get(method_of(summary), (None,) * 4)
            row.extend(show(figures_of[index], "g" if name == "GB" else ".4f") for name, index in columns.items())
    return [table for table, _, _ in tables if table.rows]


def further_tables(summaries: Sequence[Summary], references: Mapping[str, Summary]) -> list[Table]:
    tables = [means("Further metrics (ours)", summaries, FURTHER)]
    rows = []
    for summary in summaries:
        if reference := references.get(summary.label):
            differences = [summary.difference(reference, metric) for metric in HEADLINE]
            pairs = f"{differences[0][1]}/{len(summary.scores)}"
            rows.append([summary.label, reference.label, *(show(found, "+.3f") for found, _ in differences), pairs])
    tables.insert(0, Table("Paired differences", ["method", "reference", *HEADLINE, "pairs"], rows))

    names = dict.fromkeys(score.category for score in summaries[0].scores if score.category)
    parts = {name: means("", [summary.category(name) for summary in summaries], HEADLINE) for name in names}
    rows = [[name, *row] for name, part in parts.items() for row in part.rows]
    tables.append(Table("By category", ["category", "method", *HEADLINE, "n"], rows))

    rows = [[s.label, *(show(s.rate_at(threshold)) for threshold in THRESHOLDS), s.count] for s in summaries]
    note = "For a method that is not asked for the occluder, this is the false-positive rate."
    tables.append(Table("Detections by threshold", ["method", *map(str, THRESHOLDS), "n"], rows, note))

    rows = []
    for s in summaries:
        depths = [str(s.values("depth").count(answer)) for answer in ("front", "behind", "unknown")]
        failures = ", ".join(f"{reason}: {count}" for reason, count in s.failures().most_common())
        rows.append([s.label, *depths, str(sum(s.values("whole_frame"))), failures])
    header = ["method", "in front", "behind", "depth unknown", "whole-frame boxes", "failures"]
    tables.append(Table("Depth and failures (ours)", header, rows))
    return [table for table in tables if table.rows]


def sources(summaries: Sequence[Summary]) -> Table:
    names = ["weights", "precision", "reader", "detector"]
    methods: dict[tuple[str, ...], dict[str, None]] = {}
    for summary in summaries:
        origin = summary.provenance()
        methods.setdefault(tuple(origin[name] for name in names), {})[method_of(summary)] = None
    return Table("Weights and judges", [*names, "methods"], [[*key, ", ".join(m)] for key, m in methods.items()])
