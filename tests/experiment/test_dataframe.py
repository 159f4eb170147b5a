"""`occtext.read_scores`."""

import sys
from pathlib import Path

import pytest
from helpers import command, finished, plan, project
from hypothesis import example, given
from hypothesis import strategies as st

import occtext
from occtext.experiment.reporting.formats import csv_text
from occtext.experiment.reporting.report import write_report
from occtext.experiment.reporting.results import RunScores
from occtext.experiment.store import Store

FEW_COLUMNS = ["method", "scenario", "seed", "status", "image", "read"]


def test_a_moved_runs_scores_have_their_types_and_their_pictures():
    project(seeds=[0, 2**63 - 1])
    lost = finished().scores[0].image
    Path("results", lost).unlink()
    write_report(RunScores(plan(), Store(Path("results"))))
    scores = occtext.read_scores(Path("results").rename("else where"))

    assert scores["status"].tolist() == ["missing", "ok", "ok", "ok"]
    assert scores["seed"].tolist() == [0, 2**63 - 1] * 2
    dtypes = scores.dtypes[["seed", "text_sim", "peak_vram_gb", "success", "fallback", "offload", "path"]]
    assert list(map(str, dtypes)) == ["int64", "float64", "float64", "boolean", "boolean", "str", "str"]
    assert scores.loc[0, ["detected", "text_sim", "read", "path"]].isna().all()
    assert scores["detected"].mean() == 1
    assert all(Path(path).is_file() and Path(path).is_absolute() for path in scores["path"][1:])


@given(st.lists(st.sampled_from(["007", "NA", "nan", "1e3", "True", *"'=+-@ \t\r\n\",é"]), max_size=4).map("".join))
@example("'=1")
@example("")
def test_text_stays_text(text):
    Path("scores.csv").write_text(csv_text([FEW_COLUMNS, [text, text, 0, "ok", None, text]]), "utf-8", newline="")
    assert occtext.read_scores("scores.csv").loc[0, ["method", "scenario", "read"]].tolist() == [text] * 3


def test_a_file_with_other_columns_keeps_its_own():
    Path("scores.csv").write_text(csv_text([[*FEW_COLUMNS, "success", "mine"], ["m", "s", 0, "ok", "", "A", 0, "007"]]))
    scores = occtext.read_scores(".")
    assert list(scores) == [*FEW_COLUMNS, "success", "mine", "path"]
    assert (scores.at[0, "success"], scores.at[0, "mine"]) == (False, "007")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "there is no .*scores.csv"),
        ("", "not as occtext"),
        ("a,b\n1,2", "no column method"),
        ("seed\nx", "not as"),
    ],
)
def test_what_is_no_runs_scores_is_refused(content, message):
    if content is not None:
        Path("scores.csv").write_text(content)
    with pytest.raises(occtext.OcctextError, match=message):
        occtext.read_scores(".")


def test_only_the_call_needs_the_pipeline_extra():
    lacking = "import sys; sys.modules['pandas'] = sys.modules['tabulate'] = None"
    script = f"{lacking}; from occtext import read_scores; read_scores()"
    assert "SetupError: read_scores needs pandas" in command(sys.executable, "-c", script, status=1)
