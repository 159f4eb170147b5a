"""A run keeps the hub commits of its stored samples, for as long as later commits load alike."""

from collections import Counter
from dataclasses import replace

from occtext.core.records import Weights
from occtext.weights.pinning import is_on_hub, loads_alike

from .plan import Arm, Plan
from .plug_in_edits import with_edits
from .store import Store

Pins = tuple[Weights, ...]


def as_stored(plan: Plan, store: Store) -> Plan:
    """The plan with the keys that it has in this store."""
    return with_stored_commits(with_edits(plan, store), store)


def with_stored_commits(plan: Plan, store: Store) -> Plan:
    """Without this, a new model card and an empty cache would have every sample made again."""
    chosen: dict[Pins, Pins] = {}
    for pins in {arm.recipe.weights for arm in plan.arms if any(map(is_on_hub, arm.recipe.weights))}:
        arms = [arm for arm in plan.arms if arm.recipe.weights == pins]
        if not any(store.is_done(next(plan.samples(arm))) for arm in arms):
            chosen[pins] = most_used(plan, arms, store)
    if not chosen:
        return plan
    return replace(plan, arms=[pinned(arm, chosen.get(arm.recipe.weights, arm.recipe.weights)) for arm in plan.arms])


def pinned(arm: Arm, pins: Pins) -> Arm:
    return replace(arm, recipe=replace(arm.recipe, weights=pins))


def most_used(plan: Plan, arms: list[Arm], store: Store) -> Pins:
    """Of the pins that load as these arms' do, those under which the most is done."""
    own = arms[0].recipe.weights
    stored = Counter(pins for method in {arm.method for arm in arms} for pins in store.pins(method))
    alike = [pins for pins, _ in stored.most_common() if pins != own and are_alike(own, pins)]
    if not alike:
        return own

    def done(pins: Pins) -> int:
        return sum(store.is_done(sample) for arm in arms for sample in plan.samples(pinned(arm, pins)))

    best = max([own, *alike], key=done)
    # Only the commits are taken over: a local file may have moved since.
    return tuple(replace(mine, revision=theirs.revision) for mine, theirs in zip(own, best, strict=True))


def are_alike(own: Pins, stored: Pins) -> bool:
    def is_alike(mine: Weights, theirs: Weights) -> bool:
        same_repository = mine.source == theirs.source and is_on_hub(mine) and is_on_hub(theirs)
        return mine == theirs or (same_repository and loads_alike(mine, theirs.revision))

    return len(own) == len(stored) and all(map(is_alike, own, stored))
