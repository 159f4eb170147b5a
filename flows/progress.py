"""How many of a stage's samples are done: on the terminal, and on the page of the run that was started."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from threading import Event, Lock, Thread

from httpx import HTTPError
from prefect import get_client
from prefect.artifacts import update_progress_artifact
from prefect.client.schemas.actions import ArtifactCreate
from prefect.logging import get_run_logger
from prefect.runtime import flow_run
from tqdm import tqdm

SECONDS_AN_UPDATE = 3


class RunProgress:
    """A bar and lines of log. Under a deployment they go to its run, of which the stage is a sub-run."""

    def __init__(self, title: str, total: int, unit: str) -> None:
        self.title = title
        self.total = total
        self.unit = unit
        self.shown = 0
        self.run = flow_run.parent_flow_run_id or flow_run.id
        with get_client(sync_client=True) as client:
            bar = ArtifactCreate(type="progress", data=0.0, description=self.words(0), flow_run_id=self.run)
            self.artifact = client.create_artifact(bar).id
        self.log(0)

    def words(self, done: int) -> str:
        return f"{self.title}: {done} of {self.total} {self.unit}s"

    def percent(self, done: int) -> int:
        return 100 * done // self.total

    def log(self, done: int) -> None:
        get_run_logger().info(self.words(done), extra={"flow_run_id": self.run})

    def show(self, done: int) -> None:
        if done == self.shown:
            return
        with suppress(HTTPError):  # the next update makes up for it
            update_progress_artifact(self.artifact, 100 * done / self.total, self.words(done))
            if self.percent(done) > self.percent(self.shown):  # or a long run would bury its other lines
                self.log(done)
            self.shown = done


@contextmanager
def stage_progress(title: str, total: int, unit: str) -> Iterator[Callable[[], None]]:
    """Yields a function that any thread may call after each item. A thread of its own waits for the server."""
    page = RunProgress(title, total, unit)
    bar = tqdm(desc=title, total=total, unit=unit, mininterval=1, smoothing=0.05)
    lock = Lock()
    ended = Event()

    def advance() -> None:
        with lock:
            bar.update()

    def keep_showing() -> None:
        while not ended.wait(SECONDS_AN_UPDATE):
            page.show(int(bar.n))
        page.show(int(bar.n))

    updates = Thread(target=copy_context().run, args=[keep_showing], daemon=True)
    updates.start()
    try:
        with bar:
            yield advance
    finally:
        ended.set()
        updates.join()
