"""Scores made to order, without pictures or judges."""

from dataclasses import replace

from occtext.evaluation.scores import Score
from occtext.experiment.reporting.summary import Summary


def summary(successes, text_sim=0.9, label="m"):
    """A prompt for each number, with that many successes in ten seeds."""
    scores = [
        Score(method=label, scenario=f"s{prompt}", seed=seed, status="ok", success=seed < count, text_sim=text_sim)
        for prompt, count in enumerate(successes)
        for seed in range(10)
    ]
    return Summary(label, scores)


def with_values(original, **values):
    return Summary(original.label, [replace(score, **values) for score in original.scores])
