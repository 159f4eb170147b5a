import csv
import json
import os
import subprocess
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from occtext.cli import main
from occtext.experiment.config import read_experiment
from occtext.experiment.plan import Plan

ROOT = Path(__file__).parents[1]
REQUEST = {"text": "COFFEE", "scene": "a red poster", "occluder": "umbrella"}
QUICK = {"steps": 10, "mask.cutoff": 2}
SMALL_AND_QUICK = QUICK | {"size": "128x96"}
NARROW = {"size": "64x48", "text_tokens": 32, "precision": "fp32"}
STAND_IN = "stand_ins:Painter"
JUDGES = {role: {"name": f"stand_ins:{role.title()}"} for role in ("reader", "detector", "segmenter")}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def pixels(image):
    return np.asarray(image).astype(int)


def largest_difference(a, b):
    return np.abs(pixels(a) - pixels(b)).max()


def fresh_noises(renderer, grid, seed):
    """Those of `layered`'s steps."""
    from occtext.render.layering import object_seeds

    return (renderer.load().backbone.autoencoder.noise(grid, each) for each in islice(object_seeds(seed, 0), 1, None))


def scenario_rows(count):
    return [{"id": f"s{index}", "category": "ab"[index % 2], **REQUEST} for index in range(count)]


def project(count=2, folder=".", **settings):
    """Write an experiment of stand-ins, which take milliseconds."""
    profile = {"scenarios": "scenarios.yaml", "methods": [STAND_IN], "seeds": "0-1", **JUDGES}
    Path(folder, "scenarios.yaml").write_text(json.dumps(scenario_rows(count)))
    Path(folder, "params.yaml").write_text(yaml.safe_dump({"profile": "t", "profiles": {"t": profile}, **settings}))


def plan(**chosen):
    return Plan.of(read_experiment(chosen))


def command(*arguments, status=0, cwd=None, **environment):
    """What a command printed."""
    done = subprocess.run(
        list(map(str, arguments)),
        cwd=cwd,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status or (status is None and done.returncode), done.stdout[-4000:]
    return done.stdout


def occtext(*arguments, **options):
    return command("occtext", *arguments, **options)


def run_in_process():
    """`occtext run`, with the actors' work done in this process, so that neither Ray nor Prefect starts."""
    finished()
    assert main(["run"]) == 0


def scores(out="results"):
    with Path(out, "scores.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def pictures(out="results"):
    """Each scored sample's bytes. A sample listed twice fails."""
    rows = scores(out)
    found = {(r["method"], r["scenario"], r["seed"]): Path(out, r["image"]).read_bytes() for r in rows if r["image"]}
    assert len(found) == sum(bool(row["image"]) for row in rows)
    return found


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return value


def work_through(job):
    """Generation and judging by the product's own shard runner, in this process."""
    from occtext.experiment.cluster.worker import Worker

    class Call:
        def __init__(self, method):
            self.remote = method

    class InProcess:
        size, worker = 1, Worker(job.plan.experiment.runtime)
        generate, judge = Call(worker.generate), Call(worker.judge)

        def require(self, needs):
            pass

        def stream(self, call, items, download, needs=()):
            return zip(items, call(self, list(items)), strict=True)

    job.pool = InProcess()
    for stage in (job.generation, job.evaluation):
        for work in stage():
            work.run(lambda: None)


def finished(out="results", **chosen):
    """A run without Ray, Prefect or MLflow."""
    from occtext.experiment.job import Job

    return written(Job(plan(**chosen), Path(out)))


def written(job):
    from occtext.experiment.reporting.report import write_report
    from occtext.experiment.reporting.results import RunScores

    if not job.external:
        job.write_inputs()
    work_through(job)
    write_report(results := RunScores(job.plan, job.store))
    return results
