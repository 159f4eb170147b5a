"""What a run shows, in plain sentences: which method leads, and which differences are more than noise."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from .headings import heading
from .statistics import DIGITS, Estimate
from .summary import Summary

METRICS = ("success", "text_sim", "occ_align", "detect_rate")
NAMES_LISTED = 10


def lead(summaries: Sequence[Summary]) -> str:
    """By success. Methods that are not asked for an occluder have only their text to be judged by."""
    for metric in METRICS:
        if found := {summary.label: estimate for summary in summaries if (estimate := summary.estimates[metric])}:
            return lead_in(metric, found, {summary.label: summary for summary in summaries})
    return "No sample has a score."


def lead_in(metric: str, estimates: Mapping[str, Estimate], summaries: Mapping[str, Summary]) -> str:
    name = heading(metric).lower()
    means = {label: round(estimate.mean, DIGITS) for label, estimate in estimates.items()}
    leader, *rivals = sorted(means, key=means.__getitem__, reverse=True)
    if not rivals:
        return f"Only {leader} has a score for {name}: {estimates[leader]:.3f}."
    if tied := [rival for rival in rivals if means[rival] == means[leader]]:
        return f"{listed([leader, *tied])} tie for the lead in {name}, at {means[leader]:.3f}."

    opening = f"{leader} leads in {name}, with {estimates[leader]:.3f}."
    gains = {rival: summaries[leader].gains(summaries[rival])[metric] for rival in rivals}
    if unbeaten := [rival for rival, gain in gains.items() if not (gain and gain.excludes_zero and gain.mean > 0)]:
        return f"{opening} Its lead over {listed(unbeaten)} is within noise."
    return f"{opening} Its lead over every other method is more than noise."


def differences(summaries: Sequence[Summary], references: Mapping[str, Summary]) -> Iterator[str]:
    """A sentence for each metric. `references` has, by label, the summary that each is paired with."""
    gains = {each.label: each.gains(references[each.label]) for each in summaries if each.label in references}
    labels = {reference.label for reference in references.values()}
    against = labels.pop() if len(labels) == 1 else "each row's reference"
    for metric in METRICS:
        if found := {label: gain for label, row in gains.items() if (gain := row[metric])}:
            yield f"{heading(metric)}, against {against}: {outcomes(found)}."


def outcomes(gains: Mapping[str, Estimate]) -> str:
    groups = defaultdict(list)
    for label, gain in gains.items():
        if gain.excludes_zero:
            groups["higher for" if gain.mean > 0 else "lower for"].append(label)
        else:
            groups["within noise for"].append(label)
    order = ("higher for", "lower for", "within noise for")
    return "; ".join(f"{outcome} {listed(groups[outcome])}" for outcome in order if outcome in groups)


def listed(names: Sequence[str]) -> str:
    if len(names) > NAMES_LISTED:
        names = [*names[: NAMES_LISTED - 1], f"{len(names) - NAMES_LISTED + 1} more"]
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last
