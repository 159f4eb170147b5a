"""The files that a run leaves for people: scores.csv, metrics.json, the tables and report.html."""

import json
from collections import defaultdict
from dataclasses import fields, replace
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .evaluation import tables
from .evaluation.scores import Score
from .evaluation.summary import Summary
from .files import write_atomically
from .plan import Arm
from .results import Results
from .spec import ASSETS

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


def write_report(results: Results) -> None:
    summaries, root = results.summaries, results.store.root
    paper = [*tables.paper_tables(summaries, results.plan.experiment.published), tables.sources(summaries)]
    every = [tables.overview(summaries), *paper, *tables.further_tables(summaries, results.reference)]
    rows = ([cell(getattr(score, name)) for name in COLUMNS] for score in results.scores)
    metrics = {s.label: s.metrics(results.reference) | s.provenance() for s in summaries}
    files = {
        "scores.csv": tables.csv_text([COLUMNS, *rows]),
        "metrics.json": json.dumps(metrics, indent=2, ensure_ascii=False),
        "tables.md": "\n\n".join(table.markdown() for table in every),
        "tables.tex": "\n\n".join(table.latex() for table in paper),
        "tables.csv": tables.csv_text(row for t in paper for row in ([t.title], t.header, *t.rows, [])),
        "report.html": page(results, every),
    }
    for name, text in files.items():
        write_atomically(root / name, text.rstrip("\n") + "\n")


def cell(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    return round(value, 6) if isinstance(value, float) else value


def page(results: Results, every: list[tables.Table]) -> str:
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


def printed(results: Results) -> str:
    """The end of a run, for the terminal."""
    overview, origin = tables.overview(results.summaries), tables.sources(results.summaries)
    lines = ["", overview.text("simple"), "", overview.note]
    lines += [f"{row[4]}: {row[0]} in {row[1]}; judged by {row[2]} and {row[3]}" for row in origin.rows]
    if best := best_settings(results):
        lines += ["", f"Best on {results.plan.experiment.scenarios}, by success and then text_sim:", *best]
    if failed := results.failed:
        lines += ["", f"{len(failed)} of {len(results.scores)} samples have no score:"]
        lines += [f"  {s.method}/{s.scenario}/{s.seed}: {s.status} {s.error or ''}" for s in failed[:FAILURES_LISTED]]
    return "\n".join(lines)


def best_settings(results: Results) -> list[str]:
    """A line for each grid of the sweep and each method that it affects."""

    def merit(pair: tuple[Arm, Summary]) -> list[float]:
        return [found.mean if (found := pair[1].estimates[metric]) else 0 for metric in ("success", "text_sim")]

    grids = defaultdict(list)
    for arm, summary in zip(results.plan.arms, results.summaries, strict=True):
        for point in filter(None, arm.points):
            grids[arm.method, tuple(point)].append((replace(arm, points=[point]), summary))
    lines = []
    for (method, _), contenders in grids.items():
        if len(contenders) == 1:
            continue
        (point,) = max(contenders, key=merit)[0].points
        choices = (f"--set {key}={json.dumps(value, separators=(',', ':'))}" for key, value in point.items())
        lines.append(f"  {method}: {' '.join(choices)}".replace('"', ""))
    return lines
