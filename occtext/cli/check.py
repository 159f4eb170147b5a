"""`check`: what stands between an experiment and its first picture."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import OcctextError, SetupError
from ..evaluation.judges import Judges
from ..experiment import Experiment
from ..methods import method_named
from ..plan import Arm, Plan
from ..scenarios import read_scenarios
from ..store import Store
from .run import chosen


@dataclass(frozen=True)
class Survey:
    label: str
    planned: int
    remaining: int
    arm: Arm | None = None
    problem: str = ""


def surveys(experiment: Experiment, store: Store) -> Iterator[Survey]:
    """Each method apart, so that one gated model does not hide the state of the others."""
    planned = len(read_scenarios(Path(experiment.scenarios))) * len(experiment.seeds)
    for method in dict.fromkeys(experiment.methods):
        try:
            plan = Plan.of(replace(experiment, methods=(method,)))
        except SetupError as error:
            yield Survey(method, planned, planned, problem=str(error))
            continue
        for arm in plan.arms:
            yield Survey(arm.label, planned, sum(not store.is_done(sample) for sample in plan.samples(arm)), arm)


def check(arguments: Namespace) -> int:
    experiment, problems = chosen(arguments), []

    def say(topic: str, finding: object, problem: bool = False) -> None:
        print(f"  {'FAIL' if problem else 'ok':<5}{topic:<9}{finding}")
        problems.append(problem)

    print("this machine")
    try:
        budget = free_memory(experiment)
        say("device", "no GPU: work runs on the CPU" if budget is None else f"{budget / 1e9:.1f} GB free on the GPU")
    except SetupError as error:
        budget = None
        say("device", error, problem=not experiment.cluster.address)

    for survey in surveys(experiment, Store(arguments.out)):
        print(f"{survey.label}: {survey.remaining} of {survey.planned} images remain")
        if not survey.arm:
            say("weights", survey.problem, problem=True)
            continue
        method, recipe = method_named(survey.arm.method), survey.arm.recipe
        try:
            method.fetch(recipe, download=arguments.fetch)
            say("weights", f"cached: {' + '.join(map(str, recipe.weights))}")
        except SetupError as error:
            say("weights", error, problem=True)
        if budget is not None:
            least = method.least_memory(recipe)
            say("memory", f"needs {least / 1e9:.1f} GB with its weights offloaded", problem=least > budget)

    judges = Judges.named(experiment.reader, experiment.detector)
    for seat in (judges.reader, judges.detector):
        print(seat.name)
        try:
            seat.judge.fetch(download=arguments.fetch)
            say("weights", f"cached: {seat.title}")
            for scenario in read_scenarios(Path(experiment.scenarios)) if seat is judges.detector else []:
                judges.check(scenario.occluder)
        except OcctextError as error:
            say("weights" if isinstance(error, SetupError) else "classes", error, problem=True)
    return int(any(problems))


def free_memory(experiment: Experiment) -> float | None:
    from ..device import choose_device, memory_budget

    device = choose_device(experiment.runtime)
    return memory_budget(experiment.runtime, device) if device.type == "cuda" else None
