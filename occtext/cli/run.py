"""`run`, `stage` and `score`."""

from argparse import Namespace
from collections.abc import Sequence

from occtext.core.environment import importing
from occtext.core.trees import Tree, assignments
from occtext.experiment.config import Experiment, overrides, read_experiment
from occtext.experiment.external import ExternalPictures, check_settings
from occtext.experiment.job import STAGES, Job
from occtext.experiment.plan import Plan
from occtext.experiment.reporting.report import printed


def chosen_settings(arguments: Namespace) -> Tree:
    named = {name: getattr(arguments, name, None) for name in ("profile", "scenarios", "methods", "seeds")}
    return overrides(assignments(arguments.set), **named)


def chosen(arguments: Namespace) -> Experiment:
    return read_experiment(chosen_settings(arguments))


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
        if name == "scenarios":
            job.restore_tracking()
        execute(job, [name], until_clean=True)
        return conclude(job) if name == "report" or job.has_work(name) else 0


def score(arguments: Namespace) -> int:
    check_settings(chosen_settings(arguments))
    pictures = ExternalPictures.of(arguments.images, chosen(arguments), arguments.out)
    job = Job(pictures.plan, arguments.out)
    with job.running():
        pictures.copy_into(job.store)
        execute(job, ["evaluate", "report"])
        return conclude(job)


def execute(job: Job, stages: Sequence[str], until_clean: bool = False) -> None:
    """Neither Prefect nor Ray is started when the actors have nothing to do."""
    if not any(map(job.has_work, stages)):
        if "scenarios" in stages:
            job.write_inputs()
        return
    from occtext_flows.server import prefect_server

    with prefect_server() as wait_until_up:
        job.pool  # noqa: B018 - the actors import while the server starts
        with importing():
            from occtext_flows.stages import run_stages
        wait_until_up()
        run_stages(job, stages)
        if until_clean and job.has_work(stages[-1]):
            run_stages(job, STAGES[STAGES.index(stages[-1]) + 1 :])


def conclude(job: Job) -> int:
    results = job.report()
    print(printed(results))
    print(f"\nPictures: {job.store.root / 'report.html'}\nCompare in MLflow: occtext ui")
    return 1 if results.failed else 0
