"""The flows that `prefect deployment run` starts, with typed parameters."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runner import Runner

from occtext.core.errors import OcctextError
from occtext.core.trees import Tree, assignments
from occtext.experiment.config import overrides
from occtext.experiment.job import Job
from occtext.experiment.reporting.tables import ABLATION

from .stages import run_stages

EXPERIMENT = "Generate what is missing, score it and report. Whatever is left empty comes from params.yaml."
ABLATION_RUN = "The experiment with the paper's method, each of its ablations and plain FLUX."
SCORE = "Score pictures from another system, and generate none."


# The form shows each line of `Args` above its field. An empty text, unlike None, opens it on a box to type in.
@flow(name="occtext", description=EXPERIMENT, log_prints=True)
def experiment(
    profile: str | None = "",
    scenarios: str | None = "",
    methods: str | list[str] | None = "",
    seeds: str | int | list[int] | None = "",
    settings: str | dict[str, Any] | None = "",
    out: str = "results",
) -> None:
    """As `occtext run`.

    Args:
        profile: A profile of params.yaml, such as mini, mini-suite, paper or suite. Empty: the one that it names.
        scenarios: A YAML, CSV or .xlsx file, by its path from the project's folder. Empty: the profile's.
        methods: The rows of the table, with commas, as flux,dual-stream. Empty: the profile's.
        seeds: One or several, as 0-7 or 0-3,10. Empty: the profile's.
        settings: A key=value on each line, as glyph.strength=0.2 or pictures.NAME=FOLDER. See docs/settings.md.
        out: The folder for pictures, scores and the report. What it already holds is not made again.
    """
    chosen = filled_in(settings, profile=profile, scenarios=scenarios, methods=methods, seeds=seeds)
    run_whole(Job.of_experiment(chosen, Path(out.strip() or "results")))


@flow(name="occtext-score", description=SCORE, log_prints=True)
def score(
    images: str,
    scenarios: str,
    profile: str | None = "",
    settings: str | dict[str, Any] | None = "",
    out: str = "scores",
) -> None:
    """As `occtext score`.

    Args:
        images: A folder of pictures, laid out as METHOD/ID/SEED.png, by its path from the project's folder.
        scenarios: The YAML, CSV or .xlsx file with those ids.
        profile: The profile of params.yaml whose judges are used. Empty: the one that it names.
        settings: A key=value on each line, as detector.threshold=0.5 or compare_to=METHOD.
        out: The folder for the scores and the report.
    """
    chosen = filled_in(settings, profile=profile, scenarios=scenarios)
    run_whole(Job.of_pictures(Path(images.strip()), chosen, Path(out.strip() or "scores")))


def filled_in(settings: str | dict[str, Any] | None, **fields: Any) -> Tree:
    """What a form chooses. Its boxes take several lines, so a stray line break counts for nothing."""
    if isinstance(settings, str):
        settings = assignments([line for line in settings.splitlines() if line.strip()])
    texts = {name: value.strip() or None for name, value in fields.items() if isinstance(value, str)}
    return overrides(settings or {}, **fields | texts)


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
        experiment.to_deployment("ablation", description=ABLATION_RUN, parameters={"methods": ["flux", *ABLATION]}),
        score.to_deployment("score"),
    ]
    runner = Runner(limit=1, query_seconds=2)
    for deployment in deployments:
        runner.add_deployment(deployment)
    when_ready()
    asyncio.run(runner.start())
