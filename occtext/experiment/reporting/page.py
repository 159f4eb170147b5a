"""report.html: one file that works offline, beside the pictures."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from occtext.core.records import ASSETS
from occtext.core.trees import flatten
from occtext.evaluation.scores import SUCCESS_MEANS, Score
from occtext.experiment.plan import Arm

from . import charts, verdict
from .formats import Table, seed_ranges
from .headings import heading
from .results import RunScores

SAMPLE = ("method", "scenario", "status", "image", "failure", "error", "overlay")
FACTS = ("read", "success", "text_sim", "occ_align", "depth", "hidden", "confidence")
"""The columns that stand beside an enlarged picture."""

Settings = dict[str, list[str]]
"""Each setting's value, or its values in a sweep."""


def page(results: RunScores, tables: Sequence[Table], scenarios_file: str) -> str:
    plan = results.plan
    summaries = results.summaries
    settings = method_settings(plan.arms)
    templates = Environment(loader=FileSystemLoader(ASSETS / "report"), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html").render(
        plan=plan,
        scenarios_file=Path(scenarios_file).name,
        seeds=seed_ranges(plan.experiment.seeds),
        thresholds=sorted({arm.threshold for arm in plan.arms}),
        settings=settings,
        shared=shared_settings(settings.values()),
        success_means=SUCCESS_MEANS,
        lead=verdict.lead(summaries),
        differences=list(verdict.differences(summaries, results.references)),
        failed=len(results.failed),
        tables={table.name: table for table in tables},
        heading=heading,
        chart=charts.scatter(summaries),
        data={
            "methods": [summary.label for summary in summaries],
            "scenarios": [[scenario.id, scenario.edit_prompt] for scenario in plan.scenarios],
            "facts": [[name, heading(name)] for name in FACTS],
            "samples": list(map(sample_data, results.scores)),
        },
    )


def sample_data(score: Score) -> dict[str, Any]:
    """The seed is text, as JavaScript would round a large one."""
    return {"seed": str(score.seed)} | {name: getattr(score, name) for name in (*SAMPLE, *FACTS)}


def method_settings(arms: Sequence[Arm]) -> dict[str, Settings]:
    settings: dict[str, Settings] = defaultdict(lambda: defaultdict(list))
    for arm in arms:
        for name, value in flatten(arm.recipe.describe()["settings"] or {}).items():
            values = settings[arm.method][name]
            if str(value) not in values:
                values.append(str(value))
    return settings


def shared_settings(methods: Collection[Settings]) -> Settings:
    first = next(iter(methods), {})
    return {name: values for name, values in first.items() if all(other.get(name) == values for other in methods)}
