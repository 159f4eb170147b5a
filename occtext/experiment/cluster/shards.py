"""Cutting a plan into shards: runs of samples that one actor makes with one loaded model."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from occtext.core.keys import digest
from occtext.core.records import Sample
from occtext.experiment.plan import Plan
from occtext.experiment.store import Store
from occtext.methods import method_named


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
    """By resident model, then scenario, then seeds. A seed's samples stay together, so that they can share work."""
    one_of_each_arm = {sample.arm: sample for sample in samples}
    models = {arm: resident_key(sample) for arm, sample in one_of_each_arm.items()}
    shards = []
    for of_model in grouped(samples, lambda sample: models[sample.arm]):
        seeds_left = len({(sample.scenario.id, sample.seed) for sample in of_model})
        for of_scenario in grouped(of_model, lambda sample: sample.scenario.id):
            share = of_scenario[0].scenario.id != plan.scenarios[0].id
            seeds = [sorted(group, key=goes_later) for group in grouped(of_scenario, lambda sample: sample.seed)]
            while seeds:
                fair_share = seeds_left // (2 * actors)  # shards shrink as the work runs out, so actors end together
                size = max(1, min(plan.experiment.cluster.shard_seeds, len(seeds), fair_share))
                shards.append([ShardItem(sample, share) for group in seeds[:size] for sample in group])
                del seeds[:size]
                seeds_left -= size
    return shards


def grouped(samples: Iterable[Sample], key: Callable[[Sample], Hashable]) -> Iterable[list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[key(sample)].append(sample)
    return groups.values()


def goes_later(sample: Sample) -> bool:
    return not getattr(method_named(sample.method), "goes_first", False)
