"""`run`, `stage` and `score`."""

from argparse import Namespace
from collections.abc import Sequence

from occtext.core.environment import importing
from occtext.experiment.job import STAGES, Job

from .options import chosen_settings


def run(arguments: Namespace) -> int:
    if arguments.dry_run:
        from .check import dry_run

        return dry_run(arguments)
    return run_whole(Job.of_experiment(chosen_settings(arguments), arguments.out))


def score(arguments: Namespace) -> int:
    return run_whole(Job.of_pictures(arguments.images, chosen_settings(arguments), arguments.out))


def run_whole(job: Job) -> int:
    with job.running():
        execute(job, job.stages)
        return conclude(job)


def stage(arguments: Namespace) -> int:
    """A stage that leaves failures reports at once and fails, so that DVC runs it again next time."""
    job = Job.of_experiment(chosen_settings(arguments), arguments.out)
    name = arguments.name
    with job.running(only_stage=name):
        if name == "scenarios":
            job.restore_tracking()
        execute(job, [name], until_clean=True)
        return conclude(job) if name == "report" or job.has_work(name) else 0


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
    job.report()
    print(job.conclusion)
    print(f"\nPictures: {job.store.root / 'report.html'}\nCompare in MLflow: occtext ui")
    return 1 if job.failures() else 0
