"""The four stages, each a flow."""

import socket
from collections.abc import Sequence
from functools import partial

from prefect import flow, tags, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.context import TagsContext
from prefect.events.worker import EventsWorker
from prefect.futures import as_completed
from prefect.logging.handlers import APILogWorker
from prefect.states import Cancelled, State
from prefect.task_runners import ThreadPoolTaskRunner

from occtext.core.errors import SetupError
from occtext.core.keys import digest
from occtext.experiment.job import Job, Work
from occtext.experiment.reporting.tables import overview, sources

from .progress import stage_progress
from .recovery import close_abandoned, tag_current_run

DRAIN_SECONDS = 30


class Handle:
    """Keeps Prefect from walking and storing a plan of thousands of samples as a flow's parameter."""

    __slots__ = ("job",)

    def __init__(self, job: Job) -> None:
        self.job = job


# The store alone knows what is done, so Prefect caches and keeps nothing.
stage = partial(flow, validate_parameters=False, persist_result=False)


@stage(name="occtext-scenarios")
def scenarios(handle: Handle) -> None:
    handle.job.write_inputs()


@stage(name="occtext-generate")
def generate(handle: Handle) -> None:
    fan_out(handle.job, handle.job.generation(), "generate", "sample")


@stage(name="occtext-evaluate")
def evaluate(handle: Handle) -> None:
    fan_out(handle.job, handle.job.evaluation(), "evaluate", "finding")


@stage(name="occtext-report")
def report(handle: Handle) -> None:
    summaries = handle.job.report().summaries
    tables = f"{overview(summaries).markdown()}\n\n{sources(summaries).markdown()}"
    create_markdown_artifact(tables, key="occtext-results")


FLOWS = {"scenarios": scenarios, "generate": generate, "evaluate": evaluate, "report": report}


def run_stages(job: Job, names: Sequence[str]) -> None:
    folder = f"folder:{digest(socket.gethostname(), str(job.store.root.resolve()))}"
    close_abandoned(folder)
    tag_current_run(folder)
    try:
        with tags(folder):
            for name in names:
                FLOWS[name](Handle(job))
    finally:
        for sender in (EventsWorker, APILogWorker):  # while a temporary server is still there to take them
            sender.drain_all(timeout=DRAIN_SECONDS)


def fan_out(job: Job, work: list[Work], title: str, unit: str) -> None:
    """A task for each piece of work, as many at once as there are actors."""
    if not work:
        return
    progress = stage_progress(title, sum(piece.size for piece in work), unit)

    @task(name=title, task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
    def shard(index: int, name: str) -> State | None:
        try:
            work[index].run(advance)
        except SetupError:
            if job.pool.closed.is_set():  # the run was stopped, through no fault of this shard
                return Cancelled()
            raise
        return None

    # A tagged task first queues at the server for a concurrency slot, which kept every actor waiting for seconds.
    with progress as advance, TagsContext(), ThreadPoolTaskRunner(max_workers=job.pool.size) as runner:
        try:
            futures = [runner.submit(shard, {"index": index, "name": piece.name}) for index, piece in enumerate(work)]
            for future in as_completed(futures):
                future.result()
        except BaseException:
            job.pool.close()  # frees the actors, and with them the threads that the runner waits for
            raise
