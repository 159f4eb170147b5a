"""Means with intervals whose unit is the prompt: seeds of one prompt are not independent."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

SHARE = (0.0, 1.0)
DIFFERENCE = (-1.0, 1.0)
"""The range of a metric, and that of a difference in one."""
DIGITS = 9
"""Means that agree this far differ only by rounding."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    """Of the prompts' means."""
    margin: float | None
    """Half the width of its 95% t interval. One prompt gives none, nor does an interval that excludes nothing."""

    @property
    def excludes_zero(self) -> bool:
        return self.margin is not None and abs(round(self.mean, DIGITS)) > self.margin

    def interval(self, bounds: tuple[float, float] = SHARE) -> tuple[float, float]:
        """Cut to the metric's range. Without a margin, only the mean."""
        lowest, highest = bounds
        margin = self.margin or 0
        return max(self.mean - margin, lowest), min(self.mean + margin, highest)

    def __format__(self, style: str) -> str:
        return f"{self.mean:{style}}" + ("" if self.margin is None else f" ± {self.margin:.3f}")


def estimate(values: Iterable[tuple[str, float]], bounds: tuple[float, float] = SHARE) -> Estimate | None:
    """From (prompt, value) pairs. Every prompt counts alike, however many seeds it has."""
    by_prompt = defaultdict(list)
    for prompt, value in values:
        by_prompt[prompt].append(value)
    if not by_prompt:
        return None
    prompts = list(by_prompt.values())
    mean = mean_of_means(prompts)
    if len(prompts) < 2:
        return Estimate(mean, None)
    margin = t_margin([fmean(prompt) for prompt in prompts])
    lowest, highest = bounds
    excludes_nothing = mean - margin <= lowest and mean + margin >= highest
    return Estimate(mean, None if excludes_nothing else margin)


def mean_of_means(groups: Sequence[Sequence[float]]) -> float:
    """As one weighted sum, so that equal groups give the plain mean to the last digit."""
    largest = max(map(len, groups))
    total = math.fsum(value * (largest / len(group)) for group in groups for value in group)
    return total / (largest * len(groups))


def t_margin(means: Sequence[float]) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(len(means) - 1, 0.975)) * stdev(means) / math.sqrt(len(means))
