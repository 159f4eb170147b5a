"""MLflow as a view of the store: a run for each row of the results, brought up to date in place and never deleted."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from filelock import FileLock

from occtext.core.environment import STATE, importing, keep_private
from occtext.core.errors import SetupError
from occtext.core.files import write_atomically
from occtext.core.keys import digest
from occtext.evaluation.scores import SUCCESS_VERSION
from occtext.experiment.plan import Plan

from .mlflow_runs import MlflowRun, dvc_hashes, run_name
from .results import RunScores

DATABASE = STATE / "mlflow.db"
ARTIFACTS = STATE / "artifacts"
LAST = STATE / "last-tracked"
VIEW = "comparison"
SHOWN_METRICS = ("success", "text_sim", "occ_align", "detect_rate", "n", "seconds", "peak_vram_gb")
NAME_COLUMN = "attributes.`Run Name`"


def own_server() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI")


def tracking_uri() -> str:
    return own_server() or f"sqlite:///{DATABASE.resolve()}"


def connect() -> Any:
    keep_private()
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # the default waits minutes for a dead server
    with importing():
        from mlflow import MlflowClient
    return MlflowClient(tracking_uri())


def follow_move() -> None:
    """MLflow stores the absolute paths of its pictures, and has no call that changes them."""
    if own_server() or not DATABASE.exists():
        return
    here = ARTIFACTS.resolve().as_uri()
    with closing(sqlite3.connect(DATABASE, timeout=60)) as database, database:
        locations = database.execute("SELECT DISTINCT artifact_location FROM experiments").fetchall()
        for (there,) in locations:
            if there != here and there.endswith(f"/{ARTIFACTS.as_posix()}"):
                database.execute("UPDATE experiments SET artifact_location=? WHERE artifact_location=?", (here, there))
                database.execute("UPDATE runs SET artifact_uri=replace(artifact_uri, ?, ?)", (there, here))


def state_key(root: Path) -> str:
    """Changes with a folder's metrics, and with whatever is done to the database."""
    written = DATABASE.stat().st_mtime_ns if DATABASE.exists() else None
    metrics = root / "metrics.json"
    return digest(tracking_uri(), written, metrics.read_bytes() if metrics.exists() else None)


def is_untouched(root: Path) -> bool:
    """Since this folder was last tracked. What became of a server's runs is never known."""
    return not own_server() and LAST.exists() and LAST.read_text().split()[0] == state_key(root)


def is_tracked(results: RunScores) -> bool:
    """Known without importing MLflow, which takes seconds."""
    return is_untouched(results.store.root) and LAST.read_text().split()[2] == logged_key(results)


def logged_key(results: RunScores) -> str:
    return digest(results.key, dvc_hashes(), experiment_name(results.plan))


def last_experiment() -> str | None:
    return LAST.read_text().split()[1] if LAST.exists() else None


def track(results: RunScores) -> None:
    STATE.mkdir(exist_ok=True)
    try:
        with FileLock(STATE / "mlflow.lock"):  # two processes that create one database crash in its migration
            client = connect()
            follow_move()
            experiment = open_experiment(client, results.plan)
            for arm, summary in zip(results.plan.arms, results.summaries, strict=True):
                MlflowRun(results, arm, summary).log(client, experiment)
            client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{VIEW}", comparison_view(results.plan))
            write_atomically(LAST, f"{state_key(results.store.root)} {experiment} {logged_key(results)}")
    except Exception as error:
        raise SetupError(
            f"MLflow did not take the results, which are safe in {results.store.root}; run again to log them: {error}"
        ) from error


def experiment_name(plan: Plan) -> str:
    """It holds the judges and the meaning of `success`, so that one MLflow table never compares the scores of two."""
    names = " + ".join(judge.name for judge in plan.judges)
    keys = digest(*(judge.key for judge in plan.judges))[:6]
    return f"occtext {plan.experiment.profile} (success v{SUCCESS_VERSION}, {names}, {keys})"


def open_experiment(client: Any, plan: Plan) -> str:
    name = experiment_name(plan)
    if not (found := client.get_experiment_by_name(name)):
        artifacts = None if own_server() else ARTIFACTS.resolve().as_uri()
        return client.create_experiment(name, artifacts, {"mlflow.experimentKind": "custom_model_development"})
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return found.experiment_id


def comparison_view(plan: Plan) -> str:
    """The columns that `occtext ui` opens on. MLflow's own default shows no metric."""
    swept = {key: None for arm in plan.arms for point in arm.points for key in point}
    columns = [
        *(f"metrics.`{name}`" for name in SHOWN_METRICS),
        *(f"params.`{name}`" for name in (*swept, "backbone", "weights", "precision", "seeds", "scenarios")),
    ]
    longest = max(len(run_name(arm)) for arm in plan.arms)
    pixels = min(max(60 + 7 * longest, 200), 520)
    order = [NAME_COLUMN, *columns]
    return json.dumps({"selectedColumns": columns, "columnOrder": order, "columnWidths": {NAME_COLUMN: pixels}})
