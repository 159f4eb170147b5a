"""What a run says of its scores: the best of a sweep, the paired table, and users' text in every format."""

import itertools
import json
import shutil
import sys
from dataclasses import replace
from html import escape
from pathlib import Path

import pandas as pd
import pytest
from helpers import STAND_IN, command, plan, project, work_through
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from summaries import summary

from occtext.experiment.job import Job
from occtext.experiment.reporting.formats import Table
from occtext.experiment.reporting.report import printed, write_report
from occtext.experiment.reporting.results import RunScores
from occtext.experiment.reporting.summary import Summary
from occtext.experiment.reporting.sweeps import verdict
from occtext.experiment.reporting.tables import further_tables, paper_tables


def finished(**chosen):
    job = Job(plan(**chosen), Path("results"))
    work_through(job)
    write_report(results := RunScores(job.plan, job.store))
    return results


def failed():
    return Summary("m", [replace(score, status="error") for score in summary([9, 9, 9]).scores])


@pytest.mark.parametrize("thresholds", [[0.95, 0.4, 0.7], [0.7, 0.95, 0.4]])
@pytest.mark.usefixtures("always_in_front")
def test_a_sweep_reuses_what_it_does_not_affect_and_names_the_best(thresholds):
    project(sweep=[{"Painter.blue": [9, 0]}, {"detector.threshold": thresholds}])
    results = finished()
    assert [summary.label.removeprefix(STAND_IN) for summary in results.summaries] == [
        " (Painter.blue=9)",
        " (Painter.blue=0)",
        *(f" (detector.threshold={threshold})" for threshold in thresholds),
    ]
    assert len(list(Path("results/images").rglob("*.png"))) == 8
    assert printed(results).splitlines()[-5:-1] == [
        f"  {STAND_IN}: a tie between",
        "    --set Painter.blue=0",
        "    --set Painter.blue=9",
        f"  {STAND_IN}: --set detector.threshold=0.4",
    ]


VERDICTS = {
    "a clear lead": ({"a": summary([1, 2, 3]), "b": summary([7, 8, 8])}, "m: b"),
    "a small lead on every prompt": ({"a": summary([1, 5, 8, 3]), "b": summary([2, 6, 9, 4])}, "m: b"),
    "a lead within noise": (
        {"a": summary([5, 6, 4]), "b": summary([7, 4, 5]), "c": summary([1, 0, 0])},
        "m: the lead is within noise among b a",
    ),
    "one prompt": ({"a": summary([1]), "b": summary([9])}, "m: the lead is within noise among b a"),
    "a tie": ({"a": summary([1, 2, 3]), "b": summary([3, 2, 1])}, "m: a tie between a b"),
    "text_sim breaks a tie": ({"a": summary([1, 2, 3], 0.8), "b": summary([1, 2, 3], 0.9)}, "m: b"),
    "text_sim does not settle noise": (
        {"a": summary([5, 6, 4], 0.8), "b": summary([7, 4, 5], 0.9)},
        "m: the lead is within noise among b a",
    ),
    "a point without scores": (
        {"a": summary([1, 2, 3]), "b": summary([7, 8, 8]), "c": failed()},
        "m: b without scores: c",
    ),
    "nothing to compare": ({"a": summary([1, 2, 3]), "b": failed()}, "m: too few points have scores to compare"),
}


@pytest.mark.parametrize(("grid", "expected"), VERDICTS.values(), ids=VERDICTS)
def test_the_verdict_in_any_order(grid, expected):
    for order in itertools.permutations(grid.items()):
        assert " ".join(map(str.strip, verdict("m", dict(order)))) == expected


def test_a_sweep_on_reported_scenarios_says_so():
    project(sweep={"Painter.blue": [0, 9]})
    assert "scenarios.yaml counts as reported scenarios" in printed(finished())

    shutil.copy("scenarios.yaml", "tuning.yaml")
    project(sweep={"Painter.blue": [0, 9]}, scenarios="tuning.yaml")
    assert "reported" not in printed(finished())

    Path("results/plan").mkdir(exist_ok=True)
    under_dvc = printed(finished(scenarios=str(shutil.copy("tuning.yaml", "results/plan/scenarios.yaml"))))
    assert "Best on tuning.yaml" in under_dvc
    assert "reported" not in under_dvc


def test_each_row_is_paired_with_its_own_reference():
    low = summary([1, 2, 3], label="low")
    high = summary([5, 6, 7], label="high")
    first = summary([2, 3, 4], label="first")
    second = summary([2, 3, 4], label="second")
    paired = further_tables([low, high, first, second], {"first": low, "second": high})[0]
    rows = [dict(zip(paired.header, row, strict=True)) for row in paired.rows]
    assert [(row["method"], row["reference"], row["success"], row["pairs"]) for row in rows] == [
        ("first", "low", "+0.100 ± 0.000", "30/30"),
        ("second", "high", "-0.300 ± 0.000", "30/30"),
    ]


@pytest.mark.usefixtures("always_in_front")
def test_metrics_json_has_the_gain_over_the_reference():
    project(sweep={"detector.threshold": [0.4, 0.7]}, compare_to=f"{STAND_IN} (detector.threshold=0.4)")
    finished()
    reference, stricter = json.loads(Path("results/metrics.json").read_text()).values()
    assert "success_gain" not in reference
    assert stricter["success_gain"] == -0.5


def test_published_figures_stand_beside_their_own_method():
    summaries = [summary([5, 5], label=label) for label in ("dual-stream (steps=4)", "mine", "flux-text")]
    memory, comparison, ablation = (table.cells.set_index("method") for table in paper_tables(summaries, True))
    assert memory["GB (published)"].to_dict() == {"dual-stream (steps=4)": "29", "mine": "–"}
    assert comparison["occ_align (published)"].tolist() == ["0.4162", "–"]
    assert list(ablation["text_sim (published)"].items()) == [
        ("flux-text", "0.6845"),
        ("dual-stream (steps=4)", "0.8895"),
    ]


def test_a_category_counts_its_failed_samples_and_scores_none():
    scores = [replace(score, category="za"[score.scenario == "s2"]) for score in summary([2, 2, 7]).scores]
    broken = [replace(score, status="error") if score.category == "a" else score for score in scores]
    tables = {table.title: table for table in further_tables([Summary("whole", scores), Summary("broken", broken)], {})}
    assert tables["By category"].cells[["category", "method", "success", "n"]].to_numpy().tolist() == [
        ["z", "whole", "0.200 ± 0.000", "20/20"],
        ["z", "broken", "0.200 ± 0.000", "20/20"],
        ["a", "whole", "0.700", "10/10"],
        ["a", "broken", "–", "0/10"],
    ]


def test_importing_the_report_does_not_import_pandas():
    script = "import sys, occtext.cli.run; print('pandas' in sys.modules)"
    assert command(sys.executable, "-c", script) == "False\n"


def all_of(text):
    """A table whose title, header, cell and note are this."""
    return Table("name", text, pd.DataFrame({text: [text]}), text)


MARKUP = ["_a_", "__", "~~a~~", "&amp;", "*a*", "[a](b)", "<b>", "`a`", "- ", "1. ", *"\\|#!>+_a \n"]


@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=5).map("".join).filter(str.strip))
def test_any_text_stays_text_in_markdown(text):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(all_of(text).markdown())
    shown = escape(" ".join(text.split()))
    for tag in ("h2", "th", "td", "p"):
        assert f"<{tag}>{shown}</{tag}>" in html


def test_names_stay_plain_in_markdown():
    assert "| text_sim " in all_of("text_sim").markdown()
