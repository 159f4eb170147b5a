"""Cutting a plan into shards, and working through one. Nothing here needs Ray."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from occtext.core.keys import digest
from occtext.core.records import Sample
from occtext.experiment.plan import Plan
from occtext.experiment.store import Store
from occtext.methods import method_named
from occtext.render.variants import VARIANTS


@dataclass(frozen=True)
class ShardItem:
    sample: Sample
    share: bool
    """False for the first scenario, so that every method has samples whose time and memory are its own."""


def resident_key(sample: Sample) -> str:
    """Samples with the same key are served by one loaded model."""
    return digest(method_named(sample.method).section, sample.recipe.weights, sample.recipe.precision)


def missing_samples(plan: Plan, store: Store) -> list[Sample]:
    distinct = {(arm.method, arm.recipe.key): arm for arm in plan.arms if arm.contents is None}.values()
    return [sample for arm in distinct for sample in plan.samples(arm) if not store.is_done(sample)]


def cut(plan: Plan, samples: Sequence[Sample], actors: int = 1) -> list[list[ShardItem]]:
    """By resident model, then scenario, then seeds. Dual variants lead, and leave their Base Streams to the rest."""
    residents: dict[tuple[str, str], str] = {}
    groups: dict[str, dict[str, dict[int, list[Sample]]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for sample in samples:
        if (arm := (sample.method, sample.recipe.key)) not in residents:
            residents[arm] = resident_key(sample)
        groups[residents[arm]][sample.scenario.id][sample.seed].append(sample)

    shards, leaders = [], {name for name, variant in VARIANTS.items() if variant.dual}
    for scenarios in groups.values():
        remaining = sum(map(len, scenarios.values()))
        for name, by_seed in scenarios.items():
            seeds = [sorted(group, key=lambda s: s.method not in leaders) for group in by_seed.values()]
            while seeds:  # shards shrink as the work runs out, so that all actors finish together
                size = max(1, min(plan.experiment.cluster.shard_seeds, len(seeds), remaining // (2 * actors)))
                shards.append([ShardItem(sample, name != plan.scenarios[0].id) for g in seeds[:size] for sample in g])
                seeds, remaining = seeds[size:], remaining - size
    return shards
