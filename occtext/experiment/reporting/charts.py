"""What the charts show: the report's points and axes, and the intervals that `dvc plots` draws."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .headings import heading
from .statistics import DIFFERENCE, SHARE, Estimate
from .summary import HEADLINE, Summary

TICKS_PER_UNIT = (100, 50, 20, 10, 5)
MOST_STEPS = 7
PADDING = 0.01


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def around(cls, estimates: Sequence[Estimate]) -> "Axis":
        """The finest round steps that span every interval."""
        ends = [end for estimate in estimates for end in estimate.interval(SHARE)]
        low = max(min(ends) - PADDING, 0)
        high = min(max(ends) + PADDING, 1)
        for per_unit in TICKS_PER_UNIT:
            steps = range(math.floor(low * per_unit), math.ceil(high * per_unit) + 1)
            if len(steps) - 1 <= MOST_STEPS:
                break
        return cls([step / per_unit for step in steps])

    def place(self, value: float) -> float:
        """From 0 at the first tick to 1 at the last."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


@dataclass(frozen=True)
class Point:
    label: str
    x: Estimate
    y: Estimate


@dataclass(frozen=True)
class Scatter:
    points: list[Point]
    x: Axis
    y: Axis


def scatter(summaries: Sequence[Summary]) -> Scatter | None:
    """Text similarity against alignment, of the methods that have both."""
    points = []
    for summary in summaries:
        x = summary.estimates["occ_align"]
        y = summary.estimates["text_sim"]
        if x and y:
            points.append(Point(summary.label, x, y))
    if not points:
        return None
    return Scatter(points, Axis.around([point.x for point in points]), Axis.around([point.y for point in points]))


def intervals(summaries: Sequence[Summary], references: Mapping[str, Summary]) -> Iterator[dict[str, Any]]:
    """A row for each headline metric of each method, and for each paired difference in one."""
    for summary in summaries:
        yield from interval_rows(summary.label, summary.estimates, None)
        if reference := references.get(summary.label):
            yield from interval_rows(summary.label, summary.gains(reference), reference.label)


def interval_rows(
    label: str, estimates: Mapping[str, Estimate | None], reference: str | None
) -> Iterator[dict[str, Any]]:
    for metric in HEADLINE:
        if found := estimates[metric]:
            low, high = found.interval(DIFFERENCE if reference else SHARE)
            figures = {"mean": round(found.mean, 4), "low": round(low, 4), "high": round(high, 4)}
            yield {"method": label, "reference": reference, "metric": heading(metric), **figures}
