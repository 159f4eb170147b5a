"""One MLflow run for each method, written by the driver once the scores are in."""

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock
from PIL import Image

from .environment import STATE, importing, keep_private
from .errors import SetupError
from .evaluation.summary import Summary
from .files import write_atomically
from .plan import Arm
from .results import Results
from .schema import flatten
from .spec import digest

PICTURES_LOGGED = 64
THUMBNAIL = (384, 384)
PARAM_LIMIT = 6000
DATABASE = STATE / "mlflow.db"
LAST = STATE / "last-tracked"
VIEW = "comparison"
SHOWN_METRICS = ("text_sim", "occ_align", "detect_rate", "success", "n", "seconds", "peak_vram_gb")


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{DATABASE.resolve()}"


def connect() -> Any:
    keep_private()
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # the default waits minutes for a dead server
    with importing():
        from mlflow import MlflowClient
    return MlflowClient(tracking_uri())


def content_key(results: Results) -> str:
    return digest(tracking_uri(), experiment_name(results), [repr(summary) for summary in results.summaries])


def is_tracked(results: Results) -> bool:
    """Known without importing MLflow, which takes seconds."""
    stored = os.environ.get("MLFLOW_TRACKING_URI") or DATABASE.exists()
    return bool(stored) and LAST.exists() and LAST.read_text().split()[0] == content_key(results)


def last_experiment() -> str | None:
    return LAST.read_text().split()[1] if LAST.exists() else None


def experiment_name(results: Results) -> str:
    """The judges are in the name, so that one MLflow table never compares the scores of two."""
    judges = results.plan.judges
    names = f"{judges.reader.name} + {judges.detector.name}, {digest(judges.reader.key, judges.detector.key)[:6]}"
    return f"occtext {results.plan.experiment.profile} ({names})"


def track(results: Results) -> None:
    STATE.mkdir(exist_ok=True)
    remote = bool(os.environ.get("MLFLOW_TRACKING_URI"))
    try:
        with FileLock(STATE / "mlflow.lock"):  # two processes that create one database crash in its migration
            client, name = connect(), experiment_name(results)
            found = client.get_experiment_by_name(name)
            artifacts = None if remote else (STATE.resolve() / "artifacts").as_uri()
            kind = {"mlflow.experimentKind": "custom_model_development"}
            experiment = found.experiment_id if found else client.create_experiment(name, artifacts, kind)
            if found and found.lifecycle_stage == "deleted":
                client.restore_experiment(experiment)
            for arm, summary in zip(results.plan.arms, results.summaries, strict=True):
                log_run(client, experiment, results, arm, summary)
            client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{VIEW}", comparison_view(results))
    except Exception as error:
        raise SetupError(
            f"MLflow did not take the results, which are safe in {results.store.root}; run again to log them: {error}"
        ) from error
    write_atomically(LAST, f"{content_key(results)} {experiment}")


def comparison_view(results: Results) -> str:
    """The columns that `occtext ui` opens on. MLflow's own default shows no metric."""
    swept = {key: None for arm in results.plan.arms for point in arm.points for key in point}
    settings = ("weights", "precision", "scenarios", "seeds", *swept)
    columns = [f"metrics.`{name}`" for name in SHOWN_METRICS] + [f"params.`{name}`" for name in settings]
    return json.dumps({"selectedColumns": columns})


def log_run(client: Any, experiment: str, results: Results, arm: Arm, summary: Summary) -> None:
    from mlflow.entities import Metric, Param

    plan, metrics = results.plan, summary.metrics(results.reference)
    key = digest(arm.label, arm.recipe.key, arm.threshold, plan.scenarios, plan.experiment.seeds)
    content = digest(repr(summary), metrics)
    for earlier in client.search_runs([experiment], f"tags.`occtext.key` = '{key}'"):
        if earlier.info.status == "FINISHED" and earlier.data.tags["occtext.content"] == content:
            return
        client.set_terminated(earlier.info.run_id, "KILLED")
        client.delete_run(earlier.info.run_id)  # the same samples, before a resume completed them

    tags = {"occtext.key": key, "occtext.content": content, **lineage()}
    run, now = client.create_run(experiment, tags=tags, run_name=arm.label).info.run_id, int(time.time() * 1000)
    recipe = arm.recipe.describe()
    params = {
        "method": arm.method,
        "scenarios": len(plan.scenarios),
        "seeds": len(plan.experiment.seeds),
        "detector.threshold": arm.threshold,
        **flatten(recipe["settings"] or {}),
        **summary.provenance(),
    }
    client.log_batch(
        run,
        metrics=[Metric(name, round(value, 4), now, 0) for name, value in metrics.items() if value is not None],
        params=[Param(name, str(value)[:PARAM_LIMIT]) for name, value in params.items()],
    )
    whole = {"recipe": recipe, "seeds": plan.experiment.seeds, "scenarios": list(map(vars, plan.scenarios))}
    client.log_dict(run, whole, "settings.json")
    log_pictures(client, run, results.store.root, summary)
    client.set_terminated(run, "FINISHED" if len(summary.scored) == len(summary.scores) else "FAILED")


def log_pictures(client: Any, run: str, root: Path, summary: Summary) -> None:
    """As a table, which MLflow shows side by side across runs. The full set is DVC's to keep."""
    chosen = sorted(summary.scored, key=lambda score: score.seed)[:PICTURES_LOGGED]
    pictures = [Image.open(root / str(score.image)) for score in chosen]
    for picture in pictures:
        picture.thumbnail(THUMBNAIL)
    table = {
        "sample": [f"{score.scenario}, seed {score.seed}" for score in chosen],
        "image": pictures,
        **{name: [getattr(score, name) for score in chosen] for name in ("read", "text_sim", "occ_align")},
    }
    if chosen:
        client.log_table(run, table, "samples.json")


def lineage() -> dict[str, str]:
    """The git commit and, inside a DVC stage, the hashes of the data that the earlier stages wrote."""
    tags: dict[str, str] = {}
    if Path(".git").exists():
        commit = subprocess.run(["git", "rev-parse", "-q", "--verify", "HEAD"], capture_output=True, text=True).stdout
        tags |= {"mlflow.source.git.commit": commit.strip()} if commit else {}
    if os.environ.get("DVC_ROOT") and Path("dvc.lock").exists():
        stages = yaml.safe_load(Path("dvc.lock").read_text())["stages"]
        outputs = [out for name in ("scenarios", "generate") for out in stages.get(name, {}).get("outs", [])]
        tags |= {f"dvc.{Path(out['path']).stem}": out["md5"] for out in outputs}
    return tags
