"""The files that a run leaves for people: scores.csv, metrics.json, the tables and report.html."""

import json
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from occtext.core.files import write_atomically
from occtext.core.records import ASSETS
from occtext.evaluation.scores import Score
from occtext.experiment.config import read_experiment

from . import tables
from .formats import Table, csv_text
from .results import RunScores
from .sweeps import best_settings

COLUMNS = [field.name for field in fields(Score) if field.name != "overlay"]
SHOWN = (
    "method",
    "scenario",
    "seed",
    "status",
    "image",
    "read",
    "text_sim",
    "occ_align",
    "failure",
    "error",
    "overlay",
)
FAILURES_LISTED = 10
FILES = ("scores.csv", "metrics.json", "tables.md", "tables.tex", "tables.csv", "report.html")


def write_report(results: RunScores) -> None:
    summaries = results.summaries
    paper = [*tables.paper_tables(summaries, results.plan.experiment.published), tables.sources(summaries)]
    every = [tables.overview(summaries), *paper, *tables.further_tables(summaries, results.references)]
    rows = (map(cell, values) for values in map(attrgetter(*COLUMNS), results.scores))
    metrics = {s.label: s.metrics(results.references.get(s.label)) | s.provenance() for s in summaries}
    files = {
        "scores.csv": csv_text([COLUMNS, *rows]),
        "metrics.json": json.dumps(metrics, indent=2, ensure_ascii=False),
        "tables.md": "\n\n".join(table.markdown() for table in every),
        "tables.tex": "\n\n".join(table.latex() for table in paper),
        "tables.csv": "\n".join(table.csv() for table in paper),
        "report.html": page(results, every),
    }
    for name in FILES:
        write_atomically(results.store.root / name, files[name].rstrip("\n") + "\n")


def cell(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    return round(value, 6) if isinstance(value, float) else value


def page(results: RunScores, every: list[Table]) -> str:
    templates = Environment(loader=FileSystemLoader(ASSETS / "report"), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html").render(
        experiment=results.plan.experiment,
        tables=every,
        points=[(s.label, s.estimates["occ_align"], s.estimates["text_sim"]) for s in results.summaries],
        data={
            "methods": [summary.label for summary in results.summaries],
            "scenarios": [[s.id, s.edit_prompt] for s in results.plan.scenarios],
            "samples": [{name: getattr(score, name) for name in SHOWN} for score in results.scores],
        },
    )


def printed(results: RunScores) -> str:
    """The end of a run, for the terminal."""
    overview = tables.overview(results.summaries)
    lines = ["", overview.text("simple"), "", overview.note]
    for weights, precision, reader, detector, methods in tables.sources(results.summaries).rows:
        lines.append(f"{methods}: {weights} in {precision}; judged by {reader} and {detector}")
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
