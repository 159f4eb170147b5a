"""The files that a run leaves for people: scores.csv, metrics.json, the tables, the plots' data and report.html."""

import json
from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from occtext.core.files import write_atomically
from occtext.evaluation.scores import Score
from occtext.experiment.config import read_experiment

from . import charts, latex, tables
from .formats import csv_text
from .page import page
from .results import RunScores
from .summary import JUDGES, Summary
from .sweeps import best_settings

COLUMNS = [field.name for field in fields(Score) if field.name != "overlay"]
FAILURES_LISTED = 10
LATEX_FILES = {name: f"latex/{name}.tex" for name in tables.NAMES}
TABLE_FILES = ("tables.md", "tables.tex", "tables.csv", *LATEX_FILES.values())
FILES = ("scores.csv", "metrics.json", "plots.json", "report.html", *TABLE_FILES)


def write_report(results: RunScores) -> None:
    files = report_files(results)
    for name in FILES:
        path = results.store.root / name
        if name in files:
            write_atomically(path, files[name].rstrip("\n") + "\n")
        else:
            path.unlink(missing_ok=True)  # an earlier run's table would pass for this one's


def report_files(results: RunScores) -> dict[str, str]:
    summaries = results.summaries
    paper = [*tables.paper_tables(summaries, results.plan.experiment.published), tables.sources(summaries)]
    every = [tables.overview(summaries), *paper, *tables.further_tables(summaries, results.references)]
    rows = (map(cell, values) for values in map(attrgetter(*COLUMNS), results.scores))
    metrics = {s.label: s.metrics(results.references.get(s.label)) | s.provenance() for s in summaries}
    made_with = origins(summaries)
    plotted = {
        "weights_and_judges": "\n".join(made_with),
        "intervals": [*charts.intervals(summaries, results.references)],
    }
    return {
        "scores.csv": csv_text([COLUMNS, *rows]),
        "metrics.json": json.dumps(metrics, indent=2, ensure_ascii=False),
        "tables.md": "\n\n".join(table.markdown() for table in every),
        "tables.tex": "\n\n".join(map(latex.as_bare_tabular, every)),
        "tables.csv": "\n".join(table.csv() for table in paper),
        "report.html": page(results, every, scenarios_file(results)),
        "plots.json": json.dumps(plotted, indent=1, ensure_ascii=False),
        **{LATEX_FILES[table.name]: latex.as_float(table, made_with) for table in every},
    }


def cell(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    return round(value, 6) if isinstance(value, float) else value


def origins(summaries: Sequence[Summary]) -> list[str]:
    """A line for each set of weights and judges."""
    lines = []
    for row in tables.sources(summaries).cells.to_dict("records"):
        judges = ", ".join(row[role] for role in JUDGES)
        lines.append(f"{row['methods']}: {row['weights']} in {row['precision']}; judged by {judges}")
    return lines


def printed(results: RunScores) -> str:
    """The end of a run, for the terminal."""
    overview = tables.overview(results.summaries)
    lines = ["", overview.text("simple"), "", overview.note, *origins(results.summaries)]
    if best := best_settings(results.plan.arms, results.summaries, scenarios_file(results)):
        lines += ["", *best]
    if failed := results.failed:
        lines += ["", f"{len(failed)} of {len(results.scores)} samples have no score:"]
        lines += [f"  {s.method}/{s.scenario}/{s.seed}: {s.status} {s.error or ''}" for s in failed[:FAILURES_LISTED]]
    return "\n".join(lines)


def scenarios_file(results: RunScores) -> str:
    """The user's own, also where a DVC stage reads the validated copy of it."""
    experiment = results.plan.experiment
    if Path(experiment.scenarios).resolve().parent == (results.store.root / "plan").resolve():
        return read_experiment({"profile": experiment.profile}).scenarios
    return experiment.scenarios
