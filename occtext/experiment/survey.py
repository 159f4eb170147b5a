"""What an experiment has left to do, what that needs, and what stands in its way. Only small files are fetched."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from occtext.core.errors import InputError, OcctextError, SetupError
from occtext.core.files import require_disk
from occtext.core.needs import Machine, Needs
from occtext.core.scenarios import read_scenarios
from occtext.methods import method_named, needs_of
from occtext.weights.hub import cache_root

from .config import Experiment
from .downloads import Download, sizes_of
from .external import check_apart, check_readable, files_of, uncopied
from .pins import as_stored
from .plan import Arm, Plan
from .store import Record, Store

CORES_AN_H100 = 7800
"""The miniature's time on one core, over what its operations would take at an H100's rate: see docs/performance.md."""


@dataclass(frozen=True)
class Row:
    """An arm, or a method whose weights are out of reach."""

    label: str
    planned: int
    remaining: int
    needs: Needs | None = None
    measured: tuple[float, str] | None = None
    """The seconds that a stored picture took, and the device."""


class Survey:
    def __init__(self, experiment: Experiment, store: Store) -> None:
        self.experiment = experiment
        self.store = store
        self.scenarios = read_scenarios(Path(experiment.scenarios))
        self.rows: list[Row] = []
        self.arms: list[Arm] = []
        self.pictures_found: dict[str, int] = {}
        """For each method that is a folder."""
        self.planned_each = len(self.scenarios) * len(experiment.seeds)
        self.absences: dict[Download, SetupError | None] = {}
        self.problems: dict[str, list[str]] = defaultdict(list)
        """Each message, with what it concerns."""
        self.machine = self.find_machine()
        for method in dict.fromkeys(experiment.generated):
            self.add_method(method)
        for method in experiment.pictures:
            self.add_folder(method)
        self.add_judges()
        if {arm.method for arm in self.arms} == set(experiment.methods):
            Plan(experiment, self.scenarios, self.arms).check_settings_act()
        self.disk_suffices = False
        with self.noting("disk"):
            require_disk(self.disk)
            self.disk_suffices = True

    @contextmanager
    def noting(self, topic: str, kind: type[OcctextError] = SetupError) -> Iterator[None]:
        """So that one gated model does not hide the state of the others."""
        try:
            yield
        except kind as error:
            self.problems[str(error)].append(topic)

    def find_machine(self) -> Machine | None:
        """None if the work is for a cluster, whose nodes are asked when it starts."""
        from occtext.engine.ops.device import this_machine

        if not self.experiment.cluster.address:
            with self.noting("device"):
                return this_machine(self.experiment.runtime)
        return None

    def add_method(self, method: str) -> None:
        rows = [Row(method, self.planned_each, self.planned_each)]
        with self.noting(method):
            plan = as_stored(Plan.of(replace(self.experiment, methods=(method,))), self.store)
            rows = [self.row(plan, arm) for arm in plan.arms]
            self.arms += plan.arms
        self.rows += rows

    def add_folder(self, method: str) -> None:
        with self.noting(method, InputError):
            check_apart(self.experiment, self.store.root)
            plan = Plan.of(replace(self.experiment, methods=(method,)))
            self.arms += plan.arms
            self.pictures_found[method] = len(list(files_of(plan)))
            for _, path in uncopied(plan, self.store):
                with self.noting(method, InputError):
                    check_readable(path)

    def row(self, plan: Plan, arm: Arm) -> Row:
        records = [self.store.record(sample) for sample in plan.samples(arm)]
        remaining = sum(record["status"] != "ok" for record in records)
        needs = needs_of(method_named(arm.method), arm.method, arm.recipe)
        if remaining:
            self.add_download(Download.of_method(arm.method, arm.recipe))
            for problem in needs.problems(self.machine) if self.machine else []:
                self.problems[problem].append(arm.method)
        return Row(arm.label, len(records), remaining, needs, typical_time(records))

    def add_judges(self) -> None:
        judges = self.experiment.judges()
        for named in judges:
            with self.noting(named.name, OcctextError):
                self.add_download(Download.of_judge(named))
        with self.noting("judges", OcctextError):
            judges.check(self.scenarios)

    def add_download(self, download: Download) -> None:
        if download not in self.absences:
            self.absences[download] = download.absence()

    @property
    def to_do(self) -> list[tuple[Row, Needs]]:
        return [(row, row.needs) for row in self.rows if row.remaining and row.needs]

    @property
    def to_fetch(self) -> dict[str, int]:
        return sizes_of(self.absences.values())

    @property
    def disk(self) -> dict[Path, float]:
        pictures = sum(row.remaining * needs.picture_bytes for row, needs in self.to_do)
        return {cache_root(): sum(self.to_fetch.values()), self.store.root: pictures}

    def seconds(self) -> Counter[str]:
        """Of generation, by the basis of the estimate."""
        totals: Counter[str] = Counter()
        on_cpu = self.machine and not self.machine.capability
        for row, needs in self.to_do:
            if row.measured:
                each = row.measured[0]
                basis = f"for one worker, as the stored pictures took on {row.measured[1]}"
            elif not needs.h100_seconds:
                continue
            elif on_cpu:
                each = needs.h100_seconds * CORES_AN_H100
                basis = "on one CPU core, scaled from the miniature's time"
            else:
                each = needs.h100_seconds
                basis = "on one H100 with no offloading, from timings with random weights"
            totals[basis] += round(each * row.remaining)
        return totals


def typical_time(records: list[Record]) -> tuple[float, str] | None:
    timed = [record for record in records if record["status"] == "ok" and record.get("seconds")]
    if not timed:
        return None
    device = timed[-1]["device"]
    return median(record["seconds"] for record in timed if record["device"] == device), device
