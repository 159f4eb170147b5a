"""What the tables hold: the paper's three, and ours."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .formats import Cell, Table
from .headings import PUBLISHED_SUFFIX
from .summary import FURTHER, HEADLINE, JUDGES, Summary, estimates_of

if TYPE_CHECKING:
    from pandas import DataFrame, Series

NAMES = (
    *("results", "paired", "memory", "comparison", "ablation", "sources"),
    *("further", "categories", "thresholds", "failures"),
)
"""Of every table that a run may have."""
TEXT_COLUMNS = ("method", "reference", "category", "device", "offloaded", "failures")
HIGHER_IS_BETTER = (*HEADLINE, "exact_match", "text_sim_whole", "occ_align_found")
LOWER_IS_BETTER = ("peak reserved GB", "peak allocated GB", "seconds")
INTERVALS = "± is the 95% t interval over prompt means."
NOT_KNOWN = "–"

PAPER_METRICS = ("text_sim", "occ_align", "detect_rate")
THRESHOLDS = (0.1, 0.25, 0.35, 0.5, 0.7, 0.9)
ABLATION = ("flux-text", "flux-sgmi", "flux-stacking", "dual-stream")
CONTROLS = ("flux-text", "flux-sgmi", "flux-stacking", "flux-sgmi-edit", "flux-sgmi-pull")
PUBLISHED: dict[str, dict[str, float]] = {
    # From Tables I to III of the paper; GB is peak memory.
    "sdxl": {"text_sim": 0.5716, "occ_align": 0.2709, "detect_rate": 0.8125, "GB": 17},
    "flux": {"text_sim": 0.6933, "occ_align": 0.3357, "detect_rate": 0.9375, "GB": 25},
    "larender-gligen": {"text_sim": 0.2117, "occ_align": 0.5140, "detect_rate": 1.0, "GB": 18},
    "hidream": {"text_sim": 0.6904, "occ_align": 0.3243, "detect_rate": 0.9063, "GB": 66},
    "qwen-image": {"text_sim": 0.6961, "occ_align": 0.4067, "detect_rate": 1.0, "GB": 55},
    "dual-stream": {"text_sim": 0.8895, "occ_align": 0.4162, "detect_rate": 1.0, "GB": 29},
    "flux-text": {"text_sim": 0.6845},
    "flux-sgmi": {"text_sim": 0.8985},
    "flux-stacking": {"text_sim": 0.7084, "occ_align": 0.3355, "detect_rate": 0.9375},
}


def overview(summaries: Sequence[Summary]) -> Table:
    metrics = [*PAPER_METRICS, "false_positive_rate", "success"]
    note = f"{INTERVALS} Success and false positives are our metrics, not the paper's."
    return table("results", "Results", means(summaries, metrics), note)


def paper_tables(summaries: Sequence[Summary], published: bool) -> list[Table]:
    """`published` puts the paper's own figures beside ours."""
    compared = [summary for summary in summaries if method_of(summary.label) not in CONTROLS]
    ablated = [summary for method in ABLATION for summary in summaries if method_of(summary.label) == method]
    memory = frame(map(costs_row, compared))
    comparison = means(compared, HEADLINE)
    ablation = means(ablated, HEADLINE)
    if published:
        memory = with_published(memory, ["GB"], "g")
        comparison = with_published(comparison, PAPER_METRICS, ".4f")
        ablation = with_published(ablation, PAPER_METRICS, ".4f")
    ablation_note = INTERVALS
    if any(method_of(summary.label) == "flux-stacking" for summary in ablated):
        ablation_note += (
            " flux-stacking is our reading of a variant that the paper does not define, and is not comparable."
        )
    return with_rows(
        table("memory", "Table I: memory and time", memory),
        table("comparison", "Table II: comparison", comparison, INTERVALS),
        table("ablation", "Table III: ablation", ablation, ablation_note),
    )


def further_tables(summaries: Sequence[Summary], references: Mapping[str, Summary]) -> list[Table]:
    """`references` has, by label, the summary that each is paired with."""
    false_positives = "For a method that is not asked for the occluder, this is the false-positive rate."
    return with_rows(
        paired([(summary, references[summary.label]) for summary in summaries if summary.label in references]),
        table("further", "Further metrics (ours)", means(summaries, FURTHER), INTERVALS),
        table("categories", "By category", by_category(summaries), INTERVALS, within="category"),
        table("thresholds", "Detections by threshold", frame(map(thresholds_row, summaries)), false_positives),
        table("failures", "Depth and failures (ours)", frame(map(depth_row, summaries))),
    )


def sources(summaries: Sequence[Summary]) -> Table:
    origins = frame(summary.provenance() | {"methods": method_of(summary.label)} for summary in summaries)
    alike = origins.groupby(["weights", "precision", *JUDGES, "backbone"], sort=False)
    return Table("sources", "Weights and judges", alike["methods"].unique().map(", ".join).reset_index())


def paired(pairs: Sequence[tuple[Summary, Summary]]) -> Table:
    """Of each summary with its reference."""
    rows = []
    starred = set()
    for row, (summary, reference) in enumerate(pairs):
        gains = summary.gains(reference)
        shown = {metric: show(gain, "+.3f") for metric, gain in gains.items()}
        count = f"{summary.pairs(reference)}/{len(summary.scores)}"
        rows.append({"method": summary.label, "reference": reference.label, **shown, "pairs": count})
        starred |= {(row, metric) for metric, gain in gains.items() if gain and gain.excludes_zero}

    cells = frame(rows)
    note = f"Each method less its reference, on the same prompts and seeds. {INTERVALS}"
    plain = table("paired", "Paired differences", cells, note, within="reference")
    # Where every difference is a loss, the reference is the best.
    best = {(row, metric) for row, metric in plain.best if figures(cells[metric])[row] > 0}
    return replace(plain, best=best, starred=starred)


def table(name: str, title: str, cells: DataFrame, note: str = "", within: str | None = None) -> Table:
    """Only rows that agree in the column `within` compete for the best."""
    numeric = [column for column in cells if column not in TEXT_COLUMNS]
    groups = [rows for _, rows in cells.groupby(within)] if within in cells else [cells]
    return Table(name, title, cells, note, numeric, best={cell for rows in groups for cell in best_cells(rows)})


def best_cells(cells: DataFrame) -> Iterator[Cell]:
    """By the figures as shown, so that those which look equal are marked alike. If all do, none is the best."""
    for column in cells.columns.intersection([*HIGHER_IS_BETTER, *LOWER_IS_BETTER]):
        values = figures(cells[column])
        if values.nunique() > 1:
            best = values.max() if column in HIGHER_IS_BETTER else values.min()
            yield from ((row, column) for row in values.index[values == best])


def figures(shown: Series) -> Series:
    return shown.map(lambda text: math.nan if text == NOT_KNOWN else float(text.partition(" ")[0]))


def means(summaries: Sequence[Summary], metrics: Collection[str]) -> DataFrame:
    return frame(
        {"method": summary.label, **{metric: show(summary.estimates[metric]) for metric in metrics}, "n": summary.count}
        for summary in summaries
    )


def with_published(cells: DataFrame, columns: Collection[str], style: str) -> DataFrame:
    rows = [PUBLISHED.get(method_of(label), {}) for label in cells.get("method", [])]
    shown = frame({name + PUBLISHED_SUFFIX: show(row.get(name), style) for name in columns} for row in rows)
    return cells.join(shown)


def by_category(summaries: Sequence[Summary]) -> DataFrame:
    """Categories in the order of the scenarios, each with every method."""
    categories = dict.fromkeys(score.category for score in summaries[0].scores if score.category)
    if not categories:
        return frame([])
    rows = frame(row for summary in summaries for row in category_rows(summary))
    return rows.set_index("category").loc[list(categories)].reset_index()


def category_rows(summary: Summary) -> Iterator[dict[str, str]]:
    import pandas as pd

    planned = Counter(score.category for score in summary.scores)
    # As a categorical, so that one whose samples all failed keeps its row.
    categories = pd.Categorical([score.category for score in summary.scored], list(planned))
    for category, numbers in summary.numbers.groupby(categories, observed=False):
        estimates = {metric: show(found) for metric, found in estimates_of(numbers, HEADLINE).items()}
        yield {"category": category, "method": summary.label, **estimates, "n": f"{len(numbers)}/{planned[category]}"}


def costs_row(summary: Summary) -> dict[str, str]:
    costs = summary.costs
    origin = summary.provenance()
    return {
        "method": summary.label,
        "peak reserved GB": show(costs["peak_vram_gb"], ".1f"),
        "peak allocated GB": show(costs["peak_allocated_gb"], ".1f"),
        "seconds": show(costs["seconds"], ".1f"),
        "device": origin["device"],
        "offloaded": origin["offload"],
        "n": summary.count,
    }


def thresholds_row(summary: Summary) -> dict[str, str]:
    rates = {str(threshold): show(summary.rate_at(threshold)) for threshold in THRESHOLDS}
    return {"method": summary.label, **rates, "n": summary.count}


def depth_row(summary: Summary) -> dict[str, str]:
    depths = Counter(score.depth for score in summary.scored)
    return {
        "method": summary.label,
        "in front": str(depths["front"]),
        "behind": str(depths["behind"]),
        "apart": str(depths["apart"]),
        "depth unknown": str(depths["unknown"]),
        "whole-frame boxes": str(summary.whole_frame_boxes),
        "failures": ", ".join(f"{reason}: {count}" for reason, count in summary.failures().most_common()),
    }


def frame(rows: Iterable[Mapping[str, str]]) -> DataFrame:
    import pandas as pd  # takes half a second, which a run with nothing to report does not pay

    return pd.DataFrame(rows, dtype=object)


def with_rows(*tables: Table) -> list[Table]:
    return [each for each in tables if not each.cells.empty]


def method_of(label: str) -> str:
    return label.partition(" (")[0]


def show(value: Any, style: str = ".3f") -> str:
    return NOT_KNOWN if value is None else format(value, style)
