"""Means with intervals whose unit is the prompt: seeds of one prompt are not independent."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, stdev

from scipy.special import stdtrit


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float | None
    """Half the width of the 95% t interval over prompt means. One prompt gives none."""

    def __format__(self, style: str) -> str:
        return f"{self.mean:{style}}" + ("" if self.margin is None else f" ± {self.margin:.3f}")


def estimate(values: Iterable[tuple[str, float]]) -> Estimate | None:
    """From (prompt, value) pairs."""
    by_prompt = defaultdict(list)
    for prompt, value in values:
        by_prompt[prompt].append(value)
    if not by_prompt:
        return None
    means = list(map(fmean, by_prompt.values()))
    mean = fmean(value for group in by_prompt.values() for value in group)
    if len(means) < 2:
        return Estimate(mean, None)
    return Estimate(mean, float(stdtrit(len(means) - 1, 0.975)) * stdev(means) / math.sqrt(len(means)))
