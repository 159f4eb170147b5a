"""Tidying up after a driver that was killed: Ray's agents outlive it, and its temporary folder stays."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


@contextmanager
def reaper(processes: Iterable[psutil.Process], folder: Path) -> Iterator[None]:
    """Once this block or this process has ended, however it ends, the processes and the folder are gone."""
    births = json.dumps([(process.pid, process.create_time()) for process in processes])
    command = [sys.executable, "-m", __name__, births, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


if __name__ == "__main__":
    sys.stdin.read()  # until the driver's end of the pipe closes
    for pid, born in json.loads(sys.argv[1]):
        with suppress(psutil.NoSuchProcess):
            if (process := psutil.Process(pid)).create_time() == born:  # an id may have been given out again
                process.kill()
    shutil.rmtree(sys.argv[2], ignore_errors=True)
