"""`run`, `stage` and `score`."""

from argparse import Namespace
from collections.abc import Sequence

from ..environment import importing
from ..experiment import Experiment, overrides, read_experiment
from ..external import external_plan, take_in
from ..job import STAGES, Job
from ..plan import Plan
from ..report import printed, write_report
from ..results import Results
from ..schema import assignments


def chosen(arguments: Namespace) -> Experiment:
    named = {name: getattr(arguments, name, None) for name in ("profile", "scenarios", "methods", "seeds")}
    return read_experiment(overrides(assignments(arguments.set), **named))


def run(arguments: Namespace) -> int:
    if arguments.dry_run:
        from .check import dry_run

        return dry_run(arguments)
    job = Job(Plan.of(chosen(arguments)), arguments.out)
    with job.running():
        execute(job, STAGES)
        return conclude(job)


def stage(arguments: Namespace) -> int:
    """A stage that leaves failures reports at once and fails, so that DVC runs it again next time."""
    job, name = Job(Plan.of(chosen(arguments)), arguments.out), arguments.name
    with job.running():
        execute(job, [name], until_clean=True)
        return conclude(job) if name == "report" or job.has_work(name) else 0


def score(arguments: Namespace) -> int:
    job = Job(external_plan(arguments.images, chosen(arguments)), arguments.out)
    with job.running():
        take_in(arguments.images, job.plan, job.store)
        execute(job, ["evaluate", "report"])
        return conclude(job)


def execute(job: Job, stages: Sequence[str], until_clean: bool = False) -> None:
    """Neither Prefect nor Ray is started when there is nothing to do."""
    if not any(map(job.has_work, stages)):
        return
    from occtext_flows.server import prefect_server

    with prefect_server() as wait_until_up:
        if any(job.has_work(name) for name in stages if name in ("generate", "evaluate")):
            job.pool  # noqa: B018 - the actors import while the server starts
        with importing():
            from occtext_flows.stages import run_stages
        wait_until_up()
        run_stages(job, stages)
        if until_clean and job.has_work(stages[-1]):
            run_stages(job, STAGES[STAGES.index(stages[-1]) + 1 :])


def conclude(job: Job) -> int:
    results = Results(job.plan, job.store)
    write_report(results)
    print(printed(results))
    print(f"\nPictures: {job.store.root / 'report.html'}\nCompare in MLflow: occtext ui")
    return 1 if results.failed else 0
