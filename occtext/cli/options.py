"""The experiment that a command's options choose."""

from argparse import Namespace

from occtext.core.trees import Tree, assignments
from occtext.experiment.config import Experiment, overrides, read_experiment


def chosen_settings(arguments: Namespace) -> Tree:
    named = {name: getattr(arguments, name, None) for name in ("profile", "scenarios", "methods", "seeds")}
    return overrides(assignments(arguments.set), **named)


def chosen(arguments: Namespace) -> Experiment:
    return read_experiment(chosen_settings(arguments))
