"""Fixtures that spare a test the parts of a run's start-up that it is not about."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from importlib.metadata import version

import pytest
from filelock import FileLock

from occtext.core.environment import STATE

TEMPORARY_PREFECT = """
import json, os, signal
from occtext_flows.server import prefect_server

with prefect_server() as wait_until_up:
    wait_until_up()
    print("ready", json.dumps({name: value for name, value in os.environ.items() if name.startswith("PREFECT_")}))
    signal.pause()
"""
NEW_MLFLOW = "from occtext.experiment.reporting.tracking import connect; connect().search_experiments()"
DATABASES = ("prefect/prefect.db", "mlflow.db")


@pytest.fixture(scope="session")
def empty_databases(pytestconfig, tmp_path_factory):
    """Migrating them takes longer than a run, so they are kept for as long as the libraries stay."""
    from helpers import command
    from processes import background

    kept = pytestconfig.cache.mkdir("databases") / f"prefect-{version('prefect')}-mlflow-{version('mlflow')}"
    with FileLock(f"{kept}.lock"):
        if not kept.exists():
            project = tmp_path_factory.mktemp("migration")
            with background(sys.executable, "-c", TEMPORARY_PREFECT, cwd=project) as server:
                server.says("ready")
            command(sys.executable, "-c", NEW_MLFLOW, cwd=project)
            partial = kept.with_name("partial")
            for name in DATABASES:
                copy_database(project / STATE / name, partial / name)
            partial.rename(kept)
    return kept


def copy_database(source, target):
    """With what its write-ahead log still holds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)


@pytest.fixture
def head_start(in_empty_folder, empty_databases, monkeypatch):
    """Runs in this folder find their databases migrated, and start one actor."""
    shutil.copytree(empty_databases, STATE)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")


@pytest.fixture(scope="session")
def prefect_variables(empty_databases, tmp_path_factory):
    from processes import background

    project = tmp_path_factory.mktemp("prefect")
    shutil.copytree(empty_databases, project / STATE)
    with background(sys.executable, "-c", TEMPORARY_PREFECT, cwd=project) as server:
        yield json.loads(server.says(r"ready (.*)\n")[1])


@pytest.fixture
def shared_prefect(prefect_variables, head_start, monkeypatch):
    """Runs also start no Prefect server, but use one that outlasts the test."""
    for name, value in prefect_variables.items():
        monkeypatch.setenv(name, value)
