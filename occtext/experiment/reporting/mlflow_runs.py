"""One row of the results as an MLflow run, brought up to date in place and never deleted."""

import math
import os
import re
import shutil
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from occtext.core.environment import STATE
from occtext.core.files import write_atomically
from occtext.core.keys import digest
from occtext.core.readers.picture_reader import read_picture
from occtext.core.readers.yaml_reader import read_yaml
from occtext.core.records import Scenario
from occtext.core.schema import spelling
from occtext.core.trees import flatten
from occtext.evaluation.scores import SUCCESS_VERSION
from occtext.experiment.plan import Arm

from .formats import seed_ranges
from .results import RunScores
from .summary import Summary

PICTURES_LOGGED = 64
THUMBNAIL = (512, 348)
"""MLflow scales a compared picture to 256 pixels, and cuts it to a height of 174. One of this shape loses nothing."""
PARAM_LIMIT = 6000
SCENARIOS_NAMED = 12
PROJECT_ID = STATE / "project-id"
GAIN = re.compile(r"\w+_gain(_ci95)?")
CHANGING = ("device", "offload")
"""A resumed run may add to these. They are tags, because MLflow never lets a parameter change."""


class MlflowRun:
    """A row of the results, and the MLflow run that shows it."""

    def __init__(self, results: RunScores, arm: Arm, summary: Summary) -> None:
        self.plan = results.plan
        self.root = results.store.root
        self.arm = arm
        self.summary = summary
        self.reference = results.references.get(arm.label)

    @cached_property
    def metrics(self) -> dict[str, float]:
        metrics = self.summary.metrics(self.reference)
        return {name: round(value, 4) for name, value in metrics.items() if value is not None}

    @cached_property
    def identity(self) -> dict[str, str]:
        """Which samples it is about, and whose they are: projects may share a server."""
        arm = self.arm
        plan = self.plan
        files = [sorted(arm.contents.items())] if arm.contents else []
        key = digest(arm.label, arm.recipe.key, arm.threshold, plan.scenarios, plan.experiment.seeds, *files)
        if not PROJECT_ID.exists():
            write_atomically(PROJECT_ID, uuid.uuid4().hex)
        return {"occtext.key": key, "occtext.owner": digest(PROJECT_ID.read_text(), os.path.relpath(self.root))}

    def log(self, client: Any, experiment: str) -> None:
        from mlflow.entities import Metric, RunTag

        run = self.find(client, experiment) or self.create(client, experiment)
        run_id = run.info.run_id
        if run.info.lifecycle_stage == "deleted":
            client.restore_run(run_id)

        tags = self.tags()
        if tags["occtext.content"] != run.data.tags.get("occtext.content"):
            self.log_pictures(client, run_id)
            tags |= git_commit()
        now = int(time.time() * 1000)
        client.log_batch(
            run_id,
            metrics=[Metric(name, value, now, 0) for name, value in self.changed_metrics(run.data.metrics).items()],
            tags=[RunTag(name, value) for name, value in tags.items() if run.data.tags.get(name) != value],
        )
        status = "FINISHED" if len(self.summary.scored) == len(self.summary.scores) else "FAILED"
        if run.info.status != status:
            client.set_terminated(run_id, status)

    def tags(self) -> dict[str, str]:
        origin = self.summary.provenance()
        return {
            **self.identity,
            **{name: origin[name] for name in CHANGING},
            **dvc_hashes(),
            "label": self.arm.label,
            "compare_to": self.reference.label if self.reference else "",
            "occtext.content": digest(repr(self.summary.scores)),
        }

    def changed_metrics(self, logged: Mapping[str, float]) -> dict[str, float]:
        """A metric cannot be removed, so one of ours that no longer applies becomes NaN."""
        changed = {name: value for name, value in self.metrics.items() if logged.get(name) != value}
        for name in logged.keys() - self.metrics.keys():
            is_ours = GAIN.fullmatch(name) or name in self.summary.metrics()
            if is_ours and not math.isnan(logged[name]):
                changed[name] = math.nan
        return changed

    def find(self, client: Any, experiment: str) -> Any:
        from mlflow.entities import ViewType

        wanted = " and ".join(f"tags.`{name}` = '{value}'" for name, value in self.identity.items())
        runs = client.search_runs([experiment], wanted, ViewType.ALL)
        return min(runs, key=lambda run: run.info.lifecycle_stage == "deleted", default=None)

    def create(self, client: Any, experiment: str) -> Any:
        from mlflow.entities import Param

        recipe = self.arm.recipe.describe()
        scenarios = self.plan.scenarios
        seeds = self.plan.experiment.seeds
        params = {
            "method": self.arm.method,
            "scenarios": scenario_names(scenarios),
            "seeds": seed_ranges(seeds),
            "detector.threshold": self.arm.threshold,
            "success_version": SUCCESS_VERSION,
            **self.arm.points[0],  # by the names that the sweep uses, as sdxl.steps
            **flatten(recipe["settings"] or {}),
            **{name: value for name, value in self.summary.provenance().items() if name not in CHANGING},
        }
        run = client.create_run(experiment, tags=self.identity, run_name=run_name(self.arm))
        client.log_batch(run.info.run_id, params=[Param(name, str(params[name])[:PARAM_LIMIT]) for name in params])
        settings = {"recipe": recipe, "seeds": seeds, "scenarios": list(map(vars, scenarios))}
        client.log_dict(run.info.run_id, settings, "settings.json")
        return run

    def log_pictures(self, client: Any, run_id: str) -> None:
        """As a table, which MLflow shows side by side across runs. The full set is DVC's to keep."""
        chosen = sorted(self.summary.scored, key=lambda score: score.seed)[:PICTURES_LOGGED]
        if not chosen:
            return
        columns = ("read", "success", "text_sim", "occ_align")
        table = {
            "sample": [f"{score.scenario}, seed {score.seed}" for score in chosen],
            "image": [thumbnail(self.root / str(score.image)) for score in chosen],
            **{name: [getattr(score, name) for score in chosen] for name in columns},
        }
        client.log_dict(run_id, {"columns": list(table), "data": []}, "samples.json")  # `log_table` only appends
        client.log_table(run_id, table, "samples.json")


def run_name(arm: Arm) -> str:
    """MLflow's lists show some twenty characters, so the values that tell a sweep's points apart come first."""
    if not (point := arm.points[0]):
        return arm.method
    return f"{', '.join(map(str, point.values()))} · {arm.method} ({', '.join(point)})"


def thumbnail(path: Path) -> Image.Image:
    """With transparent margins."""
    return ImageOps.pad(read_picture(path).convert("RGBA"), THUMBNAIL)


def scenario_names(scenarios: Sequence[Scenario]) -> str:
    """The hash tells apart two sets with the same ids."""
    names = ", ".join(scenario.id for scenario in scenarios[:SCENARIOS_NAMED])
    more = f" and {len(scenarios) - SCENARIOS_NAMED} more" if len(scenarios) > SCENARIOS_NAMED else ""
    return f"{names}{more} ({digest(scenarios)[:6]})"


def git_commit() -> dict[str, str]:
    if not shutil.which("git"):
        return {}
    commit = subprocess.run(["git", "rev-parse", "-q", "--verify", "HEAD"], capture_output=True, text=True).stdout
    return {"mlflow.source.git.commit": commit.strip()} if commit else {}


def dvc_hashes() -> dict[str, str]:
    """Inside a DVC stage, those of the data that the earlier stages wrote."""
    if not (os.environ.get("DVC_ROOT") and Path("dvc.lock").exists()):
        return {}
    stages = read_yaml(Path("dvc.lock"))["stages"]
    outputs = [out for name in ("scenarios", "generate") for out in stages.get(name, {}).get("outs", [])]
    return {f"dvc.{Path(out['path']).stem}": spelling(out["md5"]) for out in outputs}
