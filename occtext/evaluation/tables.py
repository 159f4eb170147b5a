"""The paper's three tables and ours, as rows of text, and their Markdown, CSV and LaTeX forms."""

import csv
import io
from collections.abc import Iterable, Sequence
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


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def text(self, style: str) -> str:
        return tabulate(self.rows, self.header, tablefmt=style, disable_numparse=True)

    def markdown(self) -> str:
        rows = [[cell.translate({ord(c): f"\\{c}" for c in "\\|<*[`"}) for cell in row] for row in self.rows]
        return f"## {self.title}\n\n{Table('', self.header, rows).text('github')}\n\n{self.note}".strip()

    def latex(self) -> str:
        body = self.text("latex_booktabs").replace("±", r"$\pm$").replace("–", "--")
        return f"% {self.title}. {self.note}\n{body}"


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


def further_tables(summaries: Sequence[Summary], reference: Summary | None) -> list[Table]:
    tables = [means("Further metrics (ours)", summaries, FURTHER)]
    if reference:
        rows = []
        for summary in (s for s in summaries if s is not reference):
            differences = [summary.difference(reference, metric) for metric in HEADLINE]
            pairs = f"{differences[0][1]}/{len(summary.scores)}"
            rows.append([summary.label, *(show(found, "+.3f") for found, _ in differences), pairs])
        tables.insert(0, Table(f"Paired differences from {reference.label}", ["method", *HEADLINE, "pairs"], rows))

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
