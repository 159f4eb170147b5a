"""Commands in the background, and the stand-in's journal of what it began."""

import json
import os
import random
import re
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from helpers import wait_until


@contextmanager
def background(*arguments, cwd=None, **environment):
    """At the end the command is interrupted, and whatever it started is ended by its id."""
    with tempfile.NamedTemporaryFile() as log:
        options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "start_new_session": True}
        process = psutil.Popen(
            list(map(str, arguments)), cwd=cwd, env=os.environ | environment | {"PYTHONUNBUFFERED": "1"}, **options
        )
        process.printed = Path(log.name).read_text

        def says(pattern):
            wait_until(lambda: process.poll() is not None or re.search(pattern, process.printed()))
            return re.search(pattern, process.printed()) or pytest.fail(f"it ended without saying {pattern}")

        process.says = says
        try:
            yield process
        finally:
            print(process.printed())
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                process.send_signal(signal.SIGINT)
                for survivor in psutil.wait_procs(family, 15)[1]:
                    with suppress(psutil.NoSuchProcess):
                        survivor.kill()


def faulty(faults):
    """The stand-in's settings for these faults, by `scenario/seed`."""
    Path("journal").mkdir(exist_ok=True)
    Path("journal/faults.json").write_text(json.dumps(faults))
    return {"journal": str(Path("journal").resolve())}


def begun():
    """Sample, process id, node and time, for every picture begun."""
    path = Path("journal/begun")
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            living += [process] if process.is_running() and process.status() != psutil.STATUS_ZOMBIE else []
    return living


def free_port():
    """Below the range that the system hands out, so that no client or Ray process takes it first."""
    return next(port for port in random.sample(range(20_000, 30_000), 100) if not listening(port))


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
