"""The flows that `prefect deployment run` starts, with typed parameters."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runner import Runner

from occtext.core.errors import OcctextError
from occtext.experiment.config import overrides
from occtext.experiment.job import Job
from occtext.experiment.reporting.tables import ABLATION

from .stages import run_stages


@flow(name="occtext", log_prints=True)
def experiment(
    profile: str | None = None,
    scenarios: str | None = None,
    methods: list[str] | None = None,
    seeds: str | int | list[int] | None = None,
    settings: dict[str, Any] | None = None,
    out: str = "results",
) -> None:
    """Generate what is missing, score it and report. Parameters left empty come from params.yaml."""
    chosen = overrides(settings or {}, profile=profile, scenarios=scenarios, methods=methods, seeds=seeds)
    run_whole(Job.of_experiment(chosen, Path(out)))


@flow(name="occtext-score", log_prints=True)
def score(
    images: str,
    scenarios: str,
    profile: str | None = None,
    settings: dict[str, Any] | None = None,
    out: str = "scores",
) -> None:
    """Score another system's pictures, laid out as IMAGES/<method>/<scenario id>/<seed>.png."""
    chosen = overrides(settings or {}, profile=profile, scenarios=scenarios)
    run_whole(Job.of_pictures(Path(images), chosen, Path(out)))


def run_whole(job: Job) -> None:
    with job.running():
        run_stages(job, job.stages)
        failures = job.failures()
    print(job.conclusion)
    if failures:
        raise OcctextError(f"{failures} samples have no score")


def serve_deployments(when_ready: Callable[[], None]) -> None:
    """One run at a time, since each takes all the GPUs. SIGTERM cancels it, and ends this."""
    deployments: list[Any] = [
        experiment.to_deployment("experiment"),
        experiment.to_deployment("ablation", parameters={"methods": ["flux", *ABLATION]}),
        score.to_deployment("score"),
    ]
    runner = Runner(limit=1, query_seconds=2)
    for deployment in deployments:
        runner.add_deployment(deployment)
    when_ready()
    asyncio.run(runner.start())
