"""Which point of a sweep did best, if any did."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from occtext.experiment.plan import Arm

from .statistics import DIGITS
from .summary import Summary

CRITERIA = ("success", "text_sim")


def best_settings(arms: Sequence[Arm], summaries: Sequence[Summary], scenarios: str) -> list[str]:
    """Lines for the terminal: a verdict for each grid of the sweep and each method that it affects."""
    grids: dict[tuple[str, frozenset[str]], dict[str, Summary]] = defaultdict(dict)
    for arm, summary in zip(arms, summaries, strict=True):
        for point in filter(None, arm.points):
            grids[arm.method, frozenset(point)][as_options(point)] = summary
    lines = [line for (method, _), grid in grids.items() if len(grid) > 1 for line in verdict(method, grid)]
    if not lines:
        return []
    if "tuning" not in Path(scenarios).stem.casefold():
        lines.append(
            f"{Path(scenarios).name} counts as reported scenarios, as its name lacks 'tuning'. "
            "Settings chosen on it flatter the results on it: sweep on a tuning set."
        )
    return [f"Best on {scenarios}, by {' and then '.join(CRITERIA)}:", *lines]


def as_options(point: Mapping[str, Any]) -> str:
    options = (f"--set {key}={json.dumps(value, separators=(',', ':'))}" for key, value in point.items())
    return " ".join(options).replace('"', "")


def verdict(method: str, grid: Mapping[str, Summary]) -> Iterator[str]:
    """`grid` maps each point's options to its summary."""
    # Sorted by name first, so that the order in which the sweep lists them decides nothing.
    ranked = [options for options in sorted(grid) if grid[options].scored]
    ranked.sort(key=lambda options: merit(grid[options]), reverse=True)
    if len(ranked) < 2:
        yield f"  {method}: too few points have scores to compare"
        return
    leader = grid[ranked[0]]
    unbeaten = [options for options in ranked if not beats(leader, grid[options])]
    if len(unbeaten) == 1:
        yield f"  {method}: {unbeaten[0]}"
    else:
        is_tie = all(merit(grid[options]) == merit(leader) for options in unbeaten)
        yield f"  {method}: {'a tie between' if is_tie else 'the lead is within noise among'}"
        yield from (f"    {options}" for options in unbeaten)
    if unscored := sorted(grid.keys() - ranked):
        yield f"    without scores: {'; '.join(unscored)}"


def merit(summary: Summary) -> list[float]:
    estimates = (summary.estimates[metric] for metric in CRITERIA)
    return [round(found.mean, DIGITS) if found else 0 for found in estimates]


def beats(leader: Summary, rival: Summary) -> bool:
    """On the first criterion in which they differ, the paired 95% interval of the lead lies above 0."""
    gains = leader.gains(rival)
    for metric in CRITERIA:
        lead = gains[metric]
        if lead and round(lead.mean, DIGITS):
            return lead.excludes_zero and lead.mean > 0
    return False
