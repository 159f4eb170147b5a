"""What the tables hold: the paper's three, and ours."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .formats import Table
from .summary import FURTHER, HEADLINE, Summary, estimates_of

if TYPE_CHECKING:
    from pandas import DataFrame

PAPER_METRICS = ("text_sim", "occ_align", "detect_rate")
THRESHOLDS = (0.1, 0.25, 0.35, 0.5, 0.7, 0.9)
ABLATION = ("flux-text", "flux-sgmi", "flux-stacking", "dual-stream")
CONTROLS = ("flux-text", "flux-sgmi", "flux-stacking", "flux-sgmi-edit")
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
    note = "± is the 95% t interval over prompt means. success and false_positive_rate are ours, not the paper's."
    return Table("Results", means(summaries, metrics), note)


def paper_tables(summaries: Sequence[Summary], published: bool) -> list[Table]:
    """`published` puts the paper's own figures beside ours."""
    compared = [summary for summary in summaries if method_of(summary.label) not in CONTROLS]
    ablated = [summary for method in ABLATION for summary in summaries if method_of(summary.label) == method]
    memory = frame(map(costs_row, compared))
    comparison = means(compared, PAPER_METRICS)
    ablation = means(ablated, PAPER_METRICS)
    if published:
        memory = with_published(memory, ["GB"], "g")
        comparison = with_published(comparison, PAPER_METRICS, ".4f")
        ablation = with_published(ablation, PAPER_METRICS, ".4f")
    stacking = "flux-stacking is our reading of a variant that the paper does not define, and is not comparable."
    return with_rows(
        Table("Table I: memory and time", memory),
        Table("Table II: comparison", comparison),
        Table("Table III: ablation", ablation, stacking),
    )


def further_tables(summaries: Sequence[Summary], references: Mapping[str, Summary]) -> list[Table]:
    """`references` has, by label, the summary that each is paired with."""
    paired = [paired_row(summary, references[summary.label]) for summary in summaries if summary.label in references]
    false_positives = "For a method that is not asked for the occluder, this is the false-positive rate."
    return with_rows(
        Table("Paired differences", frame(paired)),
        Table("Further metrics (ours)", means(summaries, FURTHER)),
        Table("By category", by_category(summaries)),
        Table("Detections by threshold", frame(map(thresholds_row, summaries)), false_positives),
        Table("Depth and failures (ours)", frame(map(depth_row, summaries))),
    )


def sources(summaries: Sequence[Summary]) -> Table:
    origins = frame(summary.provenance() | {"methods": method_of(summary.label)} for summary in summaries)
    alike = origins.groupby(["weights", "precision", "reader", "detector"], sort=False)
    return Table("Weights and judges", alike["methods"].unique().map(", ".join).reset_index())


def means(summaries: Sequence[Summary], metrics: Collection[str]) -> DataFrame:
    return frame(
        {"method": summary.label, **{metric: show(summary.estimates[metric]) for metric in metrics}, "n": summary.count}
        for summary in summaries
    )


def with_published(cells: DataFrame, columns: Collection[str], style: str) -> DataFrame:
    figures = [PUBLISHED.get(method_of(label), {}) for label in cells.get("method", [])]
    shown = frame({f"{name} (published)": show(row.get(name), style) for name in columns} for row in figures)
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


def paired_row(summary: Summary, reference: Summary) -> dict[str, str]:
    gains = {metric: show(gain, "+.3f") for metric, gain in summary.gains(reference).items()}
    pairs = f"{summary.pairs(reference)}/{len(summary.scores)}"
    return {"method": summary.label, "reference": reference.label, **gains, "pairs": pairs}


def thresholds_row(summary: Summary) -> dict[str, str]:
    rates = {str(threshold): show(summary.rate_at(threshold)) for threshold in THRESHOLDS}
    return {"method": summary.label, **rates, "n": summary.count}


def depth_row(summary: Summary) -> dict[str, str]:
    depths = Counter(score.depth for score in summary.scored)
    return {
        "method": summary.label,
        "in front": str(depths["front"]),
        "behind": str(depths["behind"]),
        "depth unknown": str(depths["unknown"]),
        "whole-frame boxes": str(summary.whole_frame_boxes),
        "failures": ", ".join(f"{reason}: {count}" for reason, count in summary.failures().most_common()),
    }


def frame(rows: Iterable[Mapping[str, str]]) -> DataFrame:
    import pandas as pd  # takes half a second, which a run with nothing to report does not pay

    return pd.DataFrame(rows, dtype=object)


def with_rows(*tables: Table) -> list[Table]:
    return [table for table in tables if not table.cells.empty]


def method_of(label: str) -> str:
    return label.partition(" (")[0]


def show(value: Any, style: str = ".3f") -> str:
    return "–" if value is None else format(value, style)
