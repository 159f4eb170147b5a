"""A method's scores, summed up."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING

from occtext.evaluation.scores import Score

from .statistics import DIFFERENCE, SHARE, Estimate, estimate

if TYPE_CHECKING:
    from pandas import DataFrame

HEADLINE = {"text_sim": "text_sim", "occ_align": "occ_align", "detect_rate": "detected", "success": "success"}
FURTHER = {
    "exact_match": "exact",
    "text_sim_whole": "text_sim_whole",
    "present_rate": "present",
    "hidden": "hidden",
    "covered": "covered",
    "occ_align_found": "occ_align_found",
    "false_positive_rate": "false_positive",
    "fallback_rate": "fallback",
}
METRICS = HEADLINE | FURTHER
"""Metric name -> the column that it is the mean of."""

NUMBERS = [*METRICS.values(), "whole_frame", "seconds", "peak_vram_gb", "peak_allocated_gb"]
JUDGES = ("reader", "detector", "segmenter")
PROVENANCE = ("backbone", "weights", "precision", *JUDGES, "device", "offload")


@dataclass(frozen=True)
class Summary:
    label: str
    scores: Sequence[Score]

    @cached_property
    def scored(self) -> list[Score]:
        """A sample that failed is left out of every mean and shows in `count`. It is never a zero."""
        return [score for score in self.scores if score.status == "ok"]

    @property
    def count(self) -> str:
        return f"{len(self.scored)}/{len(self.scores)}"

    @cached_property
    def numbers(self) -> DataFrame:
        """Of the scored samples, by scenario and seed. NaN is "does not apply" or "not known"."""
        import pandas as pd  # takes half a second, which a run with nothing to report does not pay

        # Plain tuples: a MultiIndex would take most of the time of a large sweep's report.
        samples = pd.Index([(score.scenario, score.seed) for score in self.scored], dtype=object, tupleize_cols=False)
        columns = pd.Index(NUMBERS, dtype=object)
        return pd.DataFrame(map(attrgetter(*NUMBERS), self.scored), samples, columns, dtype=float)

    @cached_property
    def estimates(self) -> dict[str, Estimate | None]:
        return estimates_of(self.numbers, METRICS)

    def gains(self, reference: Summary) -> dict[str, Estimate | None]:
        """In the headline metrics, paired by scenario and seed."""
        return estimates_of(self.numbers - reference.numbers, HEADLINE, DIFFERENCE)

    def pairs(self, reference: Summary) -> int:
        return len(self.numbers.index.intersection(reference.numbers.index))

    def rate_at(self, threshold: float) -> float | None:
        found = estimate((s.scenario, s.confidence >= threshold) for s in self.scored if s.confidence is not None)
        return found.mean if found else None

    def failures(self) -> Counter[str]:
        reasons = (score.failure if score.status == "ok" else score.status for score in self.scores)
        return Counter(filter(None, reasons))

    @cached_property
    def whole_frame_boxes(self) -> int:
        return int(self.numbers["whole_frame"].sum())

    @cached_property
    def costs(self) -> dict[str, float | None]:
        """The median time, which a warm-up does not move, and the highest peaks."""
        costs = {
            "seconds": self.numbers["seconds"].median(),
            "peak_vram_gb": self.numbers["peak_vram_gb"].max(),
            "peak_allocated_gb": self.numbers["peak_allocated_gb"].max(),
        }
        return {name: None if math.isnan(cost) else float(cost) for name, cost in costs.items()}

    def provenance(self) -> dict[str, str]:
        distinct = {name: set(map(attrgetter(name), self.scores)) - {None, ""} for name in PROVENANCE}
        return {name: "; ".join(sorted(values)) for name, values in distinct.items()}

    def metrics(self, reference: Summary | None = None) -> dict[str, float | None]:
        estimates = dict(self.estimates)
        if reference and reference is not self:
            estimates |= {f"{metric}_gain": gain for metric, gain in self.gains(reference).items()}
        return {
            **{name: found.mean if found else None for name, found in estimates.items()},
            **{f"{name}_ci95": found.margin if found else None for name, found in estimates.items()},
            "n": len(self.scored),
            "planned": len(self.scores),
            "whole_frame_boxes": self.whole_frame_boxes,
            **self.costs,
        }


def estimates_of(
    numbers: DataFrame, metrics: Mapping[str, str], bounds: tuple[float, float] = SHARE
) -> dict[str, Estimate | None]:
    """Not by pandas' own means, whose last digit depends on the order of the rows: `estimate` sums exactly."""
    prompts = [scenario for scenario, _ in numbers.index]
    columns = dict(zip(numbers.columns, numbers.to_numpy().T.tolist(), strict=True))

    def known(column: str) -> list[tuple[str, float]]:
        return [pair for pair in zip(prompts, columns[column], strict=True) if not math.isnan(pair[1])]

    return {metric: estimate(known(column), bounds) for metric, column in metrics.items()}
