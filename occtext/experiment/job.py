"""A plan and its folder: what each stage has left to do, and the doing of it. The flows only arrange these."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched
from pathlib import Path
from typing import Any

from occtext.core.files import require_disk, write_atomically
from occtext.core.needs import Needs
from occtext.core.records import Sample
from occtext.core.scenarios import write_scenarios
from occtext.core.trees import Tree
from occtext.evaluation.panel import Case
from occtext.experiment.cluster.actors import Lost, Pool
from occtext.experiment.cluster.connection import connected
from occtext.experiment.cluster.shards import ShardItem
from occtext.experiment.reporting.latest import scoring_hash, update_report
from occtext.experiment.reporting.results import RunScores
from occtext.methods import method_named, needs_of

from .cluster import shards
from .config import read_experiment
from .downloads import Download, fetch_all
from .external import check_apart, check_settings, copy_pictures, keys_by_method, plan_of_pictures, uncopied
from .judging import Unjudged, unjudged
from .ownership import check_out
from .pins import as_stored
from .plan import Plan
from .plug_in_edits import note_first_code
from .reporting import tracking
from .store import EncodedSample, Store

STAGES = ("scenarios", "generate", "evaluate", "report")
JUDGED_IN_A_TASK = 16

Advance = Callable[[], object]


@dataclass(frozen=True)
class Work:
    """One task: `run` calls its argument after each of `size` items is stored."""

    name: str
    size: int
    run: Callable[[Advance], None]


class Job:
    def __init__(self, plan: Plan, out: Path, external: bool = False) -> None:
        """An `external` job is that of `occtext score`, which makes no picture."""
        check_apart(plan.experiment, out)
        self.store = Store(out)
        self.plan = as_stored(plan, self.store)
        self.plan.check_settings_act()
        self.judges = self.plan.judges  # a judge that cannot serve is found now, not after the GPU hours
        self.external = external
        self.stages = ("evaluate", "report") if external else STAGES
        self.resources = ExitStack()
        self.undone: list[Sample] | None = None
        self.reported: RunScores | None = None
        self.conclusion = ""
        """For the terminal, once the report is written."""

    @classmethod
    def of_experiment(cls, chosen: Tree, out: Path) -> "Job":
        """`chosen` are the settings that override params.yaml."""
        return cls(Plan.of(read_experiment(chosen)), out)

    @classmethod
    def of_pictures(cls, images: Path, chosen: Tree, out: Path) -> "Job":
        check_settings(chosen)
        return cls(plan_of_pictures(images, read_experiment(chosen), out), out, external=True)

    def __repr__(self) -> str:
        return f"Job({self.plan.experiment.profile}, {self.store.root})"

    @contextmanager
    def running(self, only_stage: str | None = None) -> Iterator[None]:
        check_out(self.store.root, for_score=self.external)
        with self.store.locked(), self.resources:
            note_first_code(self.plan, self.store)
            if only_stage in (None, "generate"):  # DVC lets only that stage write pictures
                copy_pictures(self.plan, self.store)
            yield

    @cached_property
    def pool(self) -> Pool:
        experiment = self.plan.experiment
        ray = self.resources.enter_context(connected(experiment.cluster))
        pool = Pool(ray, experiment.cluster, experiment.runtime, len(self.plan.scenarios) * len(experiment.seeds))
        self.resources.callback(pool.close)
        return pool

    def has_work(self, stage: str) -> bool:
        """For the actors. The other stages take no longer to do than to ask about."""
        if stage == "generate":
            return bool(self.missing())
        return stage == "evaluate" and bool(self.unjudged())

    def stale_inputs(self) -> dict[Path, str]:
        """The new text of the files in plan/ that differ. By them, DVC sees fonts, models, pictures or code change."""
        plan = self.plan
        recipes = {"seeds": plan.experiment.seeds, "methods": {arm.label: arm.recipe.describe() for arm in plan.arms}}
        if pictures := keys_by_method(plan):
            recipes["pictures"] = pictures
        judges = {named.title: named.key for named in self.judges}
        files = {
            "scenarios.yaml": write_scenarios(plan.scenarios),
            "recipes.json": json.dumps(recipes, indent=1),
            "judges.json": json.dumps(judges | {"scoring": scoring_hash()}, indent=1),
        }
        paths = {self.store.root / "plan" / name: text for name, text in files.items()}
        return {path: text for path, text in paths.items() if not path.exists() or path.read_bytes() != text.encode()}

    def write_inputs(self) -> None:
        for path, text in self.stale_inputs().items():
            write_atomically(path, text)

    def missing(self) -> list[Sample]:
        """Under the lock nothing done comes undone, so only the first call reads every record."""
        if self.undone is None:
            self.undone = shards.missing_samples(self.plan, self.store)
        else:
            self.undone = [sample for sample in self.undone if not self.store.is_done(sample)]
        return self.undone

    def generation(self) -> list[Work]:
        if not (missing := self.missing()):
            return []
        note_first_code(self.plan, self.store, about_to_fill="images")
        one_of_each_arm = {sample.arm: sample for sample in missing}
        needs = {arm: needs_of(method_named(s.method), s.method, s.recipe) for arm, s in one_of_each_arm.items()}
        for needed in dict.fromkeys(needs.values()):
            self.pool.require([needed])  # before any download, and before GPU time goes to the methods that do fit
        models = [Download.of_method(sample.method, sample.recipe) for sample in one_of_each_arm.values()]
        self.fetch(models, picture_bytes=sum(needs[sample.arm].picture_bytes for sample in missing))

        work = []
        for shard in shards.cut(self.plan, missing, self.pool.size):
            shard_needs = list({needs[item.sample.arm] for item in shard})
            work.append(Work(f"generate {shard[0].sample}", len(shard), partial(self.generate, shard, shard_needs)))
        return work

    def fetch(self, models: list[Download], picture_bytes: float = 0) -> None:
        """The judges come with the models, so that none fails after the GPU hours. A cluster's nodes fetch theirs."""
        if not self.plan.experiment.cluster.address:
            judges = [Download.of_judge(named) for named in self.judges]
            fetch_all([*judges, *models], self.store.root, picture_bytes)
            return
        require_disk({self.store.root: picture_bytes})
        for model in dict.fromkeys(models):
            model.absence()  # refuses a file that no node could use

    def generate(self, shard: list[ShardItem], needs: list[Needs], advance: Advance) -> None:
        model = Download.of_method(shard[0].sample.method, shard[0].sample.recipe)

        def call(actor: Any, items: list[ShardItem]) -> Any:
            return actor.generate.remote(items)

        for item, made in self.pool.stream(call, shard, model, needs):
            if isinstance(made, Lost):
                made = EncodedSample(made.status, {"error": made.error})
            self.store.save(item.sample, made)
            advance()

    def unjudged(self) -> list[Unjudged]:
        return unjudged(self.plan, self.store)

    def evaluation(self) -> list[Work]:
        if lacking := self.unjudged():
            self.fetch([])
            note_first_code(self.plan, self.store, about_to_fill="findings")
        work = []
        for index, batch in enumerate(batched(lacking, JUDGED_IN_A_TASK)):
            before = index * JUDGED_IN_A_TASK
            work.append(Work(f"judge {before + 1}-{before + len(batch)}", len(batch), partial(self.judge, batch)))
        return work

    def judge(self, batch: Sequence[Unjudged], advance: Advance) -> None:
        cases = [(each, case) for each in batch if (case := each.case(self.store))]
        download = Download(self.judges.key, "the judges", self.judges.fetch)

        def call(actor: Any, items: list[tuple[Unjudged, Case]]) -> Any:
            return actor.judge.remote(self.judges, [case for _, case in items])

        for (each, case), found in self.pool.stream(call, cases, download):
            findings = dict.fromkeys(case.wanted, vars(found)) if isinstance(found, Lost) else found
            for role, finding in findings.items():
                self.store.save_finding(each.names[role], finding)
            advance()

    def report(self) -> RunScores:
        """The last stage, so it is done only once."""
        if self.reported is None:
            self.reported = RunScores(self.plan, self.store)
            self.conclusion = update_report(self.reported)
            track_changes(self.reported)
        return self.reported

    def failures(self) -> int:
        """A gap in a run's folder of pictures is none: no rerun could fill it, so DVC could never finish."""
        folders = {arm.label for arm in self.plan.arms if arm.method in self.plan.experiment.pictures}
        return sum(score.status != "missing" or score.method not in folders for score in self.report().failed)

    def restore_tracking(self) -> None:
        """For a DVC run that will skip the other stages, since it cannot see what became of MLflow."""
        if tracking.is_untouched(self.store.root) or self.stale_inputs() or any(map(self.has_work, STAGES)):
            return
        if not uncopied(self.plan, self.store):
            track_changes(RunScores(self.plan, self.store))


def track_changes(results: RunScores) -> None:
    if not tracking.is_tracked(results):
        tracking.track(results)
