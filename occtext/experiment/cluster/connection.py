"""Connecting to a Ray cluster, or starting one that stays on loopback."""

import logging
import os
import secrets
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from occtext.core.environment import importing, keep_private
from occtext.core.errors import SetupError
from occtext.experiment.config import Cluster

from .reaper import reaper

LONGEST_TEMP_PATH = 16  # Ray adds about 90 characters, and a socket's path may have 107


@contextmanager
def ray_home() -> Iterator[Path]:
    """Ray probes cloud metadata addresses unless its HOME holds this file, and no variable stops it."""
    system = tempfile.gettempdir()
    parent = system if len(system) <= LONGEST_TEMP_PATH else "/tmp"
    with tempfile.TemporaryDirectory(prefix="occ", dir=parent, ignore_cleanup_errors=True) as folder:
        (Path(folder) / "ray_bootstrap_config.yaml").write_text("{}")
        token = Path(folder) / ".ray/auth_token"  # Ray would make one too, but announces it on the terminal
        token.parent.mkdir(0o700)
        token.touch(0o600)
        token.write_text(secrets.token_hex(32))
        yield Path(folder)


@contextmanager
def connected(cluster: Cluster) -> Iterator[Any]:
    """Ray itself, connected to the named cluster or to one started on loopback."""
    keep_private()
    if not cluster.address:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback, and no probe of a public address
    with importing():
        import ray
    if ray.is_initialized():
        yield ray
        return
    with ray_home() as home:
        options: dict[str, Any] = {"address": cluster.address, "logging_level": logging.ERROR}
        real_home = str(Path.home())
        earlier = set(psutil.Process().children(recursive=True))
        if not cluster.address:
            cpus = int(os.environ.get("SLURM_CPUS_PER_TASK", 0)) or None
            options |= {"address": "local", "num_cpus": cpus, "include_dashboard": False, "_temp_dir": str(home)}
            os.environ |= {"HOME": str(home), "OCCTEXT_HOME": real_home}
        on_terminate = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(**options)
        except ConnectionError as error:
            raise SetupError(f"cannot reach the Ray cluster at {cluster.address}: {error}") from None
        finally:
            os.environ["HOME"] = real_home
            if signal.getsignal(signal.SIGTERM) is not on_terminate:  # Prefect cancels a run with it
                signal.signal(signal.SIGTERM, on_terminate)
        with reaper(set(psutil.Process().children(recursive=True)) - earlier, home):
            try:
                yield ray
            finally:
                ray.shutdown()
