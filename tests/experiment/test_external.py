"""Scoring other systems' pictures, without Ray."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from helpers import REQUEST, STAND_IN, finished, pictures, plan, project, scores, written
from PIL import Image

from occtext.cli import main
from occtext.core.errors import InputError
from occtext.experiment.job import Job


def put(*names, colour="red", mode="RGB", size=(32, 32)):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new(mode, size, colour).save(name)


def scored(folder, out="scores"):
    job = Job.of_pictures(Path(folder), {}, Path(out))
    with job.running():
        return written(job)


def test_a_bad_picture_fails_alone_and_by_name():
    project(1)
    put("in/m/s0/0.jpg", mode="CMYK")
    put("in/m/s0/1.jpg", size=(6000, 4000))
    put("in/m/s0/2.tiff", "in/m/s0/3.png")
    Path("in/m/s0/3.png").write_bytes(Path("in/m/s0/3.png").read_bytes()[:20])
    scored("in")
    assert [row["status"] for row in scores("scores")] == ["ok", "ok", "ok", "bad-picture"]
    assert "in/m/s0/3.png" in scores("scores")[3]["error"]
    kept = [Image.open(Path("scores", row["image"])) for row in scores("scores")[:3]]
    assert [(image.mode, image.width) for image in kept] == [("RGB", 32), ("RGB", 4096), ("RGB", 32)]


def test_every_picture_is_scored_or_named_in_one_message(capsys):
    project(1)
    strays = ["in/loose.png", "in/rival/s0/grid.png", "in/ours/s9/0.png", "in/deep/a/s0/0.png"]
    put("in/ours/S0/0000.PNG", "in/ours/S0/._0000.PNG", "in/rival/s0/samples/0000.png", *strays)
    assert [(score.method, score.status) for score in scored("in").scores] == [("ours", "ok"), ("rival", "ok")]
    said = capsys.readouterr().err
    assert all(f"{Path(stray).parent}: {Path(stray).name}" in said for stray in strays)

    put("in/ours/S0/0.jpg")
    with pytest.raises(InputError, match=r"(?s)0\.jpg and .*0000\.PNG.*loose\.png"):
        scored("in")


def test_a_second_folder_with_the_same_method_leaves_the_first_ones_pictures():
    project(2)
    put("first/m/s0/0.png", "first/m/s1/0.png")
    put("second/m/s0/0.png", colour="blue")
    scored("first")
    before = {row["image"]: Path("scores", row["image"]).read_bytes() for row in scores("scores")}
    assert [score.status for score in scored("second").scores] == ["ok", "missing"]
    assert pictures("scores") == {("m", "s0", "0"): Path("second/m/s0/0.png").read_bytes()}
    assert {name: Path("scores", name).read_bytes() for name in before} == before


def test_no_command_writes_over_what_it_did_not_write(capsys):
    project(1)
    put("in/m/s0/0.png")
    finished()
    scored("in")
    scored("in")
    Path("mine").mkdir()
    Path("mine/scores.csv").write_text("name,mark\n")
    score = ["score", "in", "--scenarios=scenarios.yaml"]
    before = {path: path.read_bytes() for path in Path().rglob("scores.csv")}
    for arguments, message in [
        ([*score, "--out=results"], "holds the results of `occtext run`"),
        (["run", "--out=scores"], "holds the results of `occtext score`"),
        ([*score, "--out=mine"], "scores.csv would be overwritten"),
        (["run", "--out=mine"], "scores.csv would be overwritten"),
        ([*score, "--set=steps=4"], "steps cannot be set"),
    ]:
        assert main(arguments) == 2
        assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in before} == before


def run_with_folders(**chosen):
    job = Job.of_experiment(chosen, Path("results"))
    with job.running():
        return written(job)


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_pictures_saved_as_the_prompts_ask_are_paired_with_generated_ones():
    project(pictures={"rival-1": "old", "rival-1.5": "new"}, compare_to=STAND_IN, seeds="3-4")
    assert main(["prompts"]) == 0
    names = [row["file"] for row in csv.DictReader(Path("prompts.csv").read_text().splitlines())]
    put(*(f"{folder}/{name}" for name in names for folder in ("old", "new")))

    results = run_with_folders()
    assert [summary.label for summary in results.summaries] == [STAND_IN, "rival-1", "rival-1.5"]
    assert not results.failed
    assert pictures()["rival-1.5", "s1", "4"] == Path("new/s1/4.png").read_bytes()
    assert results.plan.references == {"rival-1": STAND_IN, "rival-1.5": STAND_IN}
    assert [arm.method for arm in plan(**{"pictures.rival-1": None}).arms] == [STAND_IN, "rival-1.5"]
    assert [arm.method for arm in plan(methods="rival-1").arms] == ["rival-1", "rival-1.5"]
    assert [arm.method for arm in plan(pictures=None).arms] == [STAND_IN]


def test_gaps_and_strays_are_named_and_only_a_bad_picture_fails_the_run(capsys):
    project(pictures={"rival": "in"})
    put("in/s0/0.png", "in/s0/1.jpg", "in/s1/0.png", "in/s1/7.png", "in/s9/0.png", "in/grid.png")
    run_with_folders()
    before = files_in("in")
    capsys.readouterr()
    assert main(["run"]) == 0
    said = capsys.readouterr()
    assert "3/4" in said.out
    for named in ("lacks 1 of 4 pictures in in: s1/1.png", "s1/7.png: not scored", "the id 's9'", "grid.png"):
        assert named in said.err
    assert main(["check"]) == 0
    assert "rival: 3 of 4 pictures" in capsys.readouterr().out
    assert files_in("in") == before

    Path("in/s1/1.png").write_text("an error page")
    assert main(["run"]) == 1
    capsys.readouterr()
    assert main(["check"]) == 1
    assert "rival: in/s1/1.png is damaged" in capsys.readouterr().out


def test_dvcs_first_stage_shows_each_change_of_a_folder_and_leaves_the_copying_to_the_second():
    project(pictures={"rival": "in"}, methods=["rival"])

    def tracked_after_first_stage():
        assert main(["stage", "scenarios"]) == 0
        return Path("results/plan/recipes.json").read_text()

    put("in/s0/0.png")
    states = [tracked_after_first_stage()]
    put("in/s0/1.png")
    states.append(tracked_after_first_stage())
    put("in/s0/1.png", colour="blue")
    states.append(tracked_after_first_stage())
    Path("in/s0/1.png").unlink()
    assert tracked_after_first_stage() == states[0]
    assert len(set(states)) == 3

    assert not Path("results/images").exists()
    assert main(["stage", "generate"]) == 0
    assert len(list(Path("results/images").rglob("*.png"))) == 1


def test_of_a_sweep_only_the_threshold_acts_on_a_folder():
    project(pictures={"rival": "in"}, compare_to="rival")
    put("in/s0/0.png")
    swept = plan(sweep={"Painter.blue": [1, 2], "detector.threshold": [0.3, 0.7]})
    assert [arm.threshold for arm in swept.arms if arm.method == "rival"] == [0.3, 0.7]
    assert swept.references[f"{STAND_IN} (Painter.blue=2, detector.threshold=0.7)"] == "rival (detector.threshold=0.7)"


def test_prune_takes_only_the_copy_of_a_picture_that_was_replaced():
    project(1, pictures={"rival": "in"})
    put("in/s0/0.png", "in/s0/1.png")
    run_with_folders()
    put("in/s0/1.png", colour="blue")
    run_with_folders()
    own = files_in("in")
    assert main(["prune", "--delete"]) == 0
    assert sorted(path.read_bytes() for path in Path("results/images/rival").rglob("*.png")) == sorted(own.values())
    assert files_in("in") == own


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("pictures=in", "as pictures.NAME=FOLDER"),
        ("pictures.rival=nowhere", "nowhere is not a folder"),
        ("pictures.rival=.", "has no pictures such as s0/0.png"),
        ("pictures.rival=[a, b]", "pictures.rival must be text"),
        ("pictures.rival=late", "no picture at this run's seeds, only s0/9.png"),
        ("pictures.rival=results/in", "is inside results"),
        ("pictures.sdxl=in", "occtext has a method of that name"),
        ("pictures.a/b=in", "the name 'a/b'"),
    ],
)
def test_a_folder_that_cannot_serve_is_refused(setting, message, capsys):
    project(1)
    put("in/s0/0.png", "late/s0/9.png")
    shutil.copytree("in", "results/in")
    assert main(["run", "--set", setting]) == 2
    assert message in capsys.readouterr().err


def test_prompts_are_exact_for_a_script_and_text_for_a_spreadsheet(capsys):
    project()
    Path("own.json").write_text(json.dumps([REQUEST | {"id": "a", "text": "=ЧАЙ", "scene": "-5 °C, a wall"}]))
    exact = '-5 °C, a wall with the text "=ЧАЙ", partly hidden by the umbrella in front of it'
    options = ["prompts", "--scenarios=own.json", "--seeds=5,8"]
    assert main([*options, "-o", "p.jsonl"]) == 0
    lines = map(json.loads, Path("p.jsonl").read_text("utf-8").splitlines())
    assert [(line["file"], line["prompt"]) for line in lines] == [("a/5.png", exact), ("a/8.png", exact)]

    assert main(options) == 0
    assert ".jsonl has the exact text" in capsys.readouterr().err
    marked, *_ = csv.DictReader(Path("prompts.csv").read_text("utf-8").splitlines())
    assert (marked["\ufeffscenario"], marked["prompt"], marked["text"]) == ("a", f"'{exact}", "'=ЧАЙ")


def test_prompts_overwrite_nothing(capsys):
    project()
    Path("prompts.csv").write_text("mine")
    assert main(["prompts"]) == 2
    assert "exists and differs" in capsys.readouterr().err
    assert Path("prompts.csv").read_text() == "mine"
    assert main(["prompts", "-o", "p.xlsx"]) == 2
