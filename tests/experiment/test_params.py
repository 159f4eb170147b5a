from pathlib import Path

import pytest
from helpers import project

from occtext.core.errors import InputError
from occtext.core.trees import assignments
from occtext.experiment.config import overrides, read_experiment


def test_padded_numbers_are_decimal_and_text_keeps_its_spelling():
    project()
    chosen = assignments(["seeds=[007,008,009,010]", "cluster.shard_seeds=020", "compare_to=1.10", "scenarios=007"])
    experiment = read_experiment(chosen)
    assert experiment.seeds == (7, 8, 9, 10)
    assert experiment.cluster.shard_seeds == 20
    assert (experiment.compare_to, experiment.scenarios) == ("1.10", "007")


def test_params_yml_is_found_or_named(capsys):
    project(seeds=5)
    Path("params.yaml").rename("params.yml")
    assert read_experiment({}).seeds == (5,)
    project(seeds=6)
    assert read_experiment({}).seeds == (6,)
    assert "params.yml is ignored" in capsys.readouterr().err


def test_a_run_from_a_subfolder_is_sent_to_the_project(tmp_path, monkeypatch):
    project()
    Path("data/more").mkdir(parents=True)
    monkeypatch.chdir("data/more")
    with pytest.raises(InputError, match=f"run from {tmp_path},"):
        read_experiment({})


def test_outside_a_project_the_bundled_file_is_named(monkeypatch, capsys):
    Path("params.yaml").write_text("learning_rate: 0.1")  # another tool's
    Path("pictures").mkdir()
    monkeypatch.chdir("pictures")
    assert read_experiment({}).profile == "mini"
    assert "the bundled one applies" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [("profile: a\nprofiles:\n  a:\n", "the profile a must hold settings"), ("profiles: {a: {}}", "names no profile")],
)
def test_a_bad_profile_is_named(text, message):
    Path("params.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_experiment({})


def test_a_setting_that_no_method_reads_is_named(capsys):
    project()
    settings = {"steps": 20, "sdxl.steps": 20, "hidream.steps": 20}
    read_experiment(settings | {"methods": "sdxl"})
    assert "reads hidream, steps;" in capsys.readouterr().err
    read_experiment(settings | {"methods": "sdxl,hidream,flux"})
    assert not capsys.readouterr().err


def test_the_last_of_two_options_applies_and_the_first_is_named(capsys):
    chosen = overrides(assignments(["glyph={strength: 1}", "glyph.strength=2", "seeds=3"]), seeds="4")
    assert chosen == {"glyph": {"strength": 2}, "seeds": "4"}
    assert capsys.readouterr().err.splitlines() == [
        "note: glyph.strength is given twice: 2 applies, and not 1",
        "note: seeds is given twice: 4 applies, and not 3",
    ]


def test_two_folders_whose_names_begin_alike_are_both_kept():
    project()
    chosen = assignments(["pictures.gpt-4=old", "pictures.gpt-4.1=new"])
    assert read_experiment(chosen).pictures == {"gpt-4": "old", "gpt-4.1": "new"}
