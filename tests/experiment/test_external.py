"""Scoring other systems' pictures, without Ray."""

from pathlib import Path

import pytest
from helpers import finished, pictures, project, scores, written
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
