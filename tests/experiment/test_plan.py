"""Which rows a sweep makes, and what each is paired with."""

from pathlib import Path

import pytest
from helpers import plan, project

from occtext.core.errors import InputError
from occtext.experiment.job import Job


@pytest.fixture(autouse=True)
def on_the_miniature(in_empty_folder):
    project(1, model="mini", methods=["flux", "dual-stream"])


def test_each_point_of_a_sweep_is_paired_with_the_reference_at_that_point():
    assert plan(sweep={"steps": [10, 12], "mask.dilation": [0.1]}).references == {
        "dual-stream (steps=10, mask.dilation=0.1)": "flux (steps=10)",
        "dual-stream (steps=12, mask.dilation=0.1)": "flux (steps=12)",
    }


def test_a_label_is_the_reference_of_every_other_row():
    references = plan(sweep={"mask.dilation": [0.1, 0.2]}, compare_to="dual-stream (mask.dilation=0.2)").references
    assert references == dict.fromkeys(["flux", "dual-stream (mask.dilation=0.1)"], "dual-stream (mask.dilation=0.2)")


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"compare_to": "flxu"}, "did you mean 'flux'"),
        ({"compare_to": "flux (steps=3)"}, "unknown compare_to"),
        ({"reader.threshold": 0.5}, "unknown setting 'reader.threshold'"),
        ({"reader.name": "rapidocr", "scenarios": "thai.csv", "methods": ["stand_ins:Painter"]}, "ก"),
    ],
)
def test_what_would_be_ignored_or_misjudged_is_refused(chosen, message):
    Path("thai.csv").write_text("id,text,scene,occluder\ns0,กาแฟ,a poster,cup\n")
    with pytest.raises(InputError, match=message):
        Job(plan(**chosen), Path("results"))


def test_only_settings_that_act_make_an_arm(capsys):
    sweep = {"mask.anchor_weight": [0, 1], "mask.dilation": [0.03, 0.1], "mask.cutoff": [3, 7]}
    job = Job(plan(methods=["dual-stream-plus"], sweep=sweep), Path("results"))
    assert [arm.label for arm in job.plan.arms] == [f"dual-stream-plus (mask.cutoff={step})" for step in (3, 7)]
    assert job.plan.arms[1].recipe.key == plan(methods=["dual-stream-plus"]).arms[0].recipe.key
    assert "the sweep of mask.anchor_weight, mask.dilation changes nothing" in capsys.readouterr().err
