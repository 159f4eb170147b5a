"""MLflow is a view of the store, which any rerun brings up to date."""

import json
import math
import os
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from helpers import STAND_IN, finished, plan, project
from PIL import Image

from occtext.cli import main
from occtext.core.keys import digest
from occtext.experiment.reporting import tracking

pytestmark = pytest.mark.slow
NOTE = "mlflow.note.content"
BLUES = {"sweep": {"Painter.blue": [0, 9]}}
FIRST, SECOND = (f"{STAND_IN} (Painter.blue={blue})" for blue in (0, 9))


@pytest.fixture(autouse=True)
def in_a_project(in_empty_folder, empty_databases, monkeypatch):
    Path("project/.occtext").mkdir(parents=True)
    monkeypatch.chdir("project")
    shutil.copy(empty_databases / "mlflow.db", ".occtext")
    project()


def tracked(**chosen):
    finished(**chosen)
    assert main(["run", *(f"--set={key}={json.dumps(value)}" for key, value in chosen.items())]) == 0
    return active_runs()


def active_runs():
    client = tracking.connect()
    return client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])


def assert_agrees_with_metrics_json(runs):
    for label, metrics in json.loads(Path("results/metrics.json").read_text()).items():
        (run,) = (run for run in runs if run.data.tags["label"] == label)
        logged = {name: value for name, value in run.data.metrics.items() if not math.isnan(value)}
        assert logged == {name: round(value, 4) for name, value in metrics.items() if isinstance(value, int | float)}


def table_of(run):
    folder = Path(unquote(urlparse(run.info.artifact_uri).path))
    return folder, json.loads((folder / "samples.json").read_text())["data"]


def test_another_reference_updates_the_same_runs_and_keeps_their_notes():
    runs = tracked(**BLUES, compare_to=FIRST)
    assert_agrees_with_metrics_json(runs)
    assert sorted(run.info.run_name for run in runs) == [f"{blue} · {STAND_IN} (Painter.blue)" for blue in (0, 9)]
    assert sorted(run.data.params["Painter.blue"] for run in runs) == ["0", "9"]
    for run in runs:
        tracking.connect().set_tag(run.info.run_id, NOTE, "mine")
    again = tracked(**BLUES, compare_to=SECOND)
    assert_agrees_with_metrics_json(again)
    assert {(run.info.run_id, run.info.status, run.data.tags[NOTE]) for run in again} == {
        (run.info.run_id, "FINISHED", "mine") for run in runs
    }


@pytest.mark.parametrize("rerun", [["run"], ["stage", "scenarios"]])
def test_a_deleted_run_returns(rerun):
    (run,) = tracked()
    tracking.connect().delete_run(run.info.run_id)
    assert not active_runs()
    assert main(rerun) == 0
    assert [found.info.run_id for found in active_runs()] == [run.info.run_id]


def test_a_resumed_run_is_completed_in_place():
    results = finished()
    Path("results", results.scores[0].image).unlink()
    assert main(["stage", "report"]) == 1
    (failed,) = active_runs()
    (run,) = tracked()
    assert (failed.info.status, run.info.status, run.info.run_id) == ("FAILED", "FINISHED", failed.info.run_id)
    folder, rows = table_of(run)
    assert (run.data.metrics["n"], len(rows)) == (4, 4)
    assert Image.open(folder / rows[0][1]["compressed_filepath"]).height <= 174  # the rest would be cut off


def test_runs_name_their_seeds_and_scenarios():
    tracked(seeds="0")
    runs = tracked(seeds="1-3,7")
    assert sorted(run.data.params["seeds"] for run in runs) == ["0", "1-3,7"]
    assert runs[0].data.params["scenarios"].startswith("s0, s1 (")


def test_two_projects_on_one_server_keep_their_own_runs(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking.tracking_uri())
    (first,) = tracked()
    Path("../other").mkdir()
    monkeypatch.chdir("../other")
    project()
    runs = {run.info.run_id: run for run in tracked()}
    assert len(runs) == 2
    assert runs[first.info.run_id].to_dictionary() == first.to_dictionary()


def test_runs_with_an_earlier_meaning_of_success_stay_whole_and_apart(monkeypatch):
    reader, detector, *_ = plan().judges
    earlier_name = f"occtext t ({reader.name} + {detector.name}, {digest(reader.key, detector.key)[:6]})"
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(tracking, "experiment_name", lambda plan: earlier_name)
        (earlier,) = tracked()
    runs = {run.info.experiment_id: run for run in tracked()}
    assert runs.pop(earlier.info.experiment_id).to_dictionary() == earlier.to_dictionary()
    assert list(runs) == [tracking.last_experiment()]

    monkeypatch.setattr(tracking, "SUCCESS_VERSION", tracking.SUCCESS_VERSION + 1)
    assert len({run.info.experiment_id for run in tracked()}) == 3


def test_the_pictures_move_with_the_project(monkeypatch):
    tracked()
    old = Path.cwd()
    os.rename(old, old.with_name("moved here"))
    monkeypatch.chdir(old.with_name("moved here"))
    runs = tracked(seeds=5)
    assert len(runs) == 2
    assert all(table_of(run)[0].is_relative_to(Path.cwd()) for run in runs)
    assert not old.exists()
