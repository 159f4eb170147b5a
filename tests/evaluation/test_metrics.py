import cmath
import itertools
import random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from occtext.core.scenarios import make_scenario
from occtext.evaluation.boxes import alignment
from occtext.evaluation.findings import Fragment
from occtext.evaluation.scores import Score, measure
from occtext.evaluation.text import match_text
from occtext.experiment.reporting.statistics import DIFFERENCE, estimate
from occtext.experiment.reporting.summary import Summary


def fragment(text, x0, y0, x1, y1, degrees=0):
    turn = cmath.rect(1, degrees * cmath.pi / 180)
    corners = [complex(*corner) * turn for corner in ((x0, y0), (x1, y0), (x1, y1), (x0, y1))]
    return Fragment(text, [(corner.real, corner.imag) for corner in corners])


def two_lines(degrees):
    words = [("GOOD", 0, 0), ("OLD", 300, 0), ("JAZZ", 0, 90), ("NIGHT", 300, 90)]
    return [fragment(word, x, y, x + 280, y + 70, degrees) for word, x, y in words]


@pytest.mark.parametrize(
    ("fragments", "target"),
    [
        ([fragment("FEE", 600, 335, 900, 455), fragment("COF", 100, 400, 400, 520)], "COFFEE"),
        (two_lines(15), "GOOD OLD\nJAZZ NIGHT"),
        (two_lines(-15), "GOOD OLD\nJAZZ NIGHT"),
        ([fragment("diffusion", 0, 0, 90, 10)], "DIFFUSION"),
        ([fragment("CAFE\u0301", 0, 0, 90, 10)], "CAFÉ"),
        ([fragment("CAFÉ", 0, 0, 90, 10), fragment("EXIT", 0, 50, 90, 60)], "CAFE\u0301"),
    ],
)
def test_a_correct_reading_scores_one_in_any_order(fragments, target):
    assert {match_text(order, target).similarity for order in itertools.permutations(fragments)} == {1}


@given(st.lists(st.text("ab", min_size=1, max_size=4), max_size=6), st.text("ab", min_size=1, max_size=8))
def test_text_sim_is_that_of_the_best_run(pieces, target):
    fragments = [fragment(piece, 100 * index, 0, 100 * index + 90, 20) for index, piece in enumerate(pieces)]
    runs = ("".join(pieces[a:b]) for a, b in itertools.combinations(range(len(pieces) + 1), 2))
    best = max((1 - Levenshtein.distance(run, target) / max(len(run), len(target)) for run in runs), default=0)
    assert match_text(fragments, target).similarity == pytest.approx(best)


def test_eq_19():
    assert alignment((0.15, 0.4, 0.85, 0.65), (0, 0, 1, 1)) == pytest.approx(0.418, abs=1e-3)
    assert alignment((0, 0, 0.5, 0.5), (0, 0, 0.5, 0.5)) == 1
    assert alignment((0, 0, 0.5, 0.5), (0.6, 0.6, 1, 1)) == 0


def measured(text, read, *objects, expected=True):
    """Each object is a score, a depth and the similarity of its better reading."""
    scenario = make_scenario({"id": "s", "text": text, "scene": "a wall", "occluder": "cup"})
    boxes = [{"box": (0, 0, 1, 1), "score": score} for score, _, _ in objects]
    findings = {
        "reader": {"size": (100, 100), "found": [vars(fragment(read, 15, 42, 85, 58))]},
        "detector": {"found": boxes},
    }
    if expected:
        rest = [{"depth": depth, "hidden": 0.1, "similarity": similarity} for _, depth, similarity in objects]
        findings["segmenter"] = {"found": list(map(dict.__or__, boxes, rest))}
    return measure(scenario, findings, 0.35)


@pytest.mark.parametrize(
    ("text", "objects", "failure"),
    [
        ("COFFEE", [(0.9, "front", 5 / 6)], None),
        ("COFFEE", [(0.9, "front", 4 / 6)], "unreadable"),
        ("CAT", [(0.9, "front", 2 / 3)], None),
        ("CAT", [(0.9, "front", 1 / 3)], "unreadable"),
        ("GO", [(0.9, "front", 2 / 3)], "unreadable"),
        ("COFFEE", [], "no occluder"),
        ("COFFEE", [(0.2, "front", 1)], "no occluder"),
        ("COFFEE", [(0.9, "apart", 1)], "misses the text"),
        ("COFFEE", [(0.9, "behind", 1)], "behind the text"),
        ("COFFEE", [(0.9, "unknown", 1)], "ink not made out"),
        ("COFFEE", [(0.9, "apart", 1), (0.6, "front", 1)], None),
    ],
)
def test_success_and_its_failures(text, objects, failure):
    values = measured(text, text, *objects)
    assert (values["failure"], values["success"]) == (failure, failure is None)


def test_the_papers_metrics_ignore_the_second_looks():
    values = measured("COFFEE", "COF", (0.9, "front", 1))
    assert (values["text_sim"], values["success"]) == (0.5, True)


def test_a_box_where_nothing_was_asked_for_is_a_false_positive():
    values = measured("COFFEE", "COFFEE", (0.9, None, None), expected=False)
    assert values["false_positive"]
    assert values["whole_frame"]
    assert "occ_align" not in values


def test_the_interval_covers_95_in_100():
    generator, hits = random.Random(0), 0
    for _ in range(2000):
        prompts = {str(index): generator.gauss(0.5, 0.15) for index in range(8)}
        found = estimate((name, generator.gauss(mean, 0.1)) for name, mean in prompts.items() for _ in range(8))
        hits += abs(found.mean - 0.5) <= found.margin
    assert 0.935 < hits / 2000 < 0.965


def test_the_mean_and_its_interval_are_both_over_prompts():
    found = estimate([*[("a", 0.7)] * 6, ("b", 0.8), ("c", 0.9)])
    assert found.mean == pytest.approx(0.8)
    assert found.margin == pytest.approx(4.302653 * 0.1 / 3**0.5)


@given(st.lists(st.lists(st.floats(0, 1), min_size=3, max_size=3), min_size=1, max_size=9))
def test_equal_seeds_give_the_plain_mean_to_the_last_digit(prompts):
    pairs = [(str(index), value) for index, values in enumerate(prompts) for value in values]
    assert estimate(pairs).mean == fmean(value for _, value in pairs)


def test_an_interval_that_excludes_nothing_is_absent():
    assert f"{estimate([('a', 0.0), ('b', 1.0)]):.1f}" == "0.5"
    assert f"{estimate([('a', 0.9), ('b', 1.0)]):.2f}" == "0.95 ± 0.635"
    apart_by_a_tenth = [("a", 0.45), ("b", 0.55)]
    assert estimate(apart_by_a_tenth).margin is None
    assert estimate(apart_by_a_tenth, DIFFERENCE).margin == pytest.approx(0.635, abs=1e-3)


def test_detections_by_threshold_agree_with_detect_rate():
    found = [("a", 0, 0.9), ("a", 1, 0.9), ("a", 2, 0.9), ("b", 0, 0.1)]
    scores = [
        Score(method="m", scenario=scenario, seed=seed, status="ok", confidence=score, detected=score >= 0.35)
        for scenario, seed, score in found
    ]
    summary = Summary("m", scores)
    assert summary.rate_at(0.35) == summary.estimates["detect_rate"].mean == 0.5


def test_a_failed_sample_is_neither_a_zero_nor_half_a_pair():
    def summary(*values):
        rows = [
            Score(method="m", scenario=str(i), seed=0, status="error" if v is None else "ok", text_sim=v)
            for i, v in enumerate(values)
        ]
        return Summary("m", rows)

    ours = summary(1.0, None, 0.8)
    assert (ours.count, ours.estimates["text_sim"].mean) == ("2/3", pytest.approx(0.9))
    theirs = summary(0.5, 0.0, 0.5)
    assert (ours.gains(theirs)["text_sim"].mean, ours.pairs(theirs)) == (pytest.approx(0.4), 2)
