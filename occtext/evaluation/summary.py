"""A method's scores, summed up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any

from .scores import Score
from .statistics import DIFFERENCE, Estimate, estimate

HEADLINE = {"text_sim": "text_sim", "occ_align": "occ_align", "detect_rate": "detected", "success": "success"}
FURTHER = {
    "exact_match": "exact",
    "text_sim_whole": "text_sim_whole",
    "covered": "covered",
    "occ_align_found": "occ_align_found",
    "false_positive_rate": "false_positive",
    "fallback_rate": "fallback",
}
"""Metric name -> the column that it is the mean of."""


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

    def values(self, column: str) -> list[Any]:
        return [value for score in self.scored if (value := getattr(score, column)) is not None]

    def by_sample(self, metric: str) -> dict[tuple[str, int], float]:
        column = (HEADLINE | FURTHER)[metric]
        return {(s.scenario, s.seed): float(value) for s in self.scored if (value := getattr(s, column)) is not None}

    @cached_property
    def estimates(self) -> dict[str, Estimate | None]:
        return {m: estimate((key[0], value) for key, value in self.by_sample(m).items()) for m in HEADLINE | FURTHER}

    def difference(self, other: "Summary", metric: str) -> tuple[Estimate | None, int]:
        """Paired by scenario and seed, with the number of pairs."""
        ours, theirs = self.by_sample(metric), other.by_sample(metric)
        pairs = [(key[0], value - theirs[key]) for key, value in ours.items() if key in theirs]
        return estimate(pairs, DIFFERENCE), len(pairs)

    def category(self, name: str) -> "Summary":
        return Summary(self.label, [score for score in self.scores if score.category == name])

    def rate_at(self, threshold: float) -> float | None:
        found = estimate((s.scenario, s.confidence >= threshold) for s in self.scored if s.confidence is not None)
        return found.mean if found else None

    def failures(self) -> Counter[str]:
        return Counter(reason for s in self.scores if (reason := s.failure if s.status == "ok" else s.status))

    def costs(self) -> dict[str, float | None]:
        """The median time, which a warm-up does not move, and the highest peaks."""
        return {
            "seconds": median(times) if (times := self.values("seconds")) else None,
            "peak_vram_gb": max(self.values("peak_vram_gb"), default=None),
            "peak_allocated_gb": max(self.values("peak_allocated_gb"), default=None),
        }

    def provenance(self) -> dict[str, str]:
        names = ("weights", "precision", "reader", "detector", "device", "offload")
        return {name: "; ".join(sorted({getattr(s, name) for s in self.scores} - {None, ""})) for name in names}

    def metrics(self, reference: "Summary | None" = None) -> dict[str, float | None]:
        estimates = dict(self.estimates)
        if reference and reference is not self:
            estimates |= {f"{metric}_gain": self.difference(reference, metric)[0] for metric in HEADLINE}
        return {
            **{name: found.mean if found else None for name, found in estimates.items()},
            **{f"{name}_ci95": found.margin if found else None for name, found in estimates.items()},
            "n": len(self.scored),
            "planned": len(self.scores),
            "whole_frame_boxes": sum(self.values("whole_frame")),
            **self.costs(),
        }
