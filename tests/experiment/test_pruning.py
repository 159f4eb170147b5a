"""`prune` deletes only what occtext wrote and nothing uses."""

import shutil
from pathlib import Path

from helpers import finished, pictures, plan, project, work_through

from occtext.cli import main
from occtext.experiment.job import Job
from occtext.experiment.reporting.results import RunScores


def files():
    return {path for path in Path("results").rglob("*") if path.is_file() and path.name != ".lock"}


def pruned(*options):
    before = files()
    assert main(["prune", *options]) == 0
    return before - files()


def images(results):
    return {Path("results", score.image) for score in results.scores}


def test_a_replaced_sample_goes_with_its_record_and_findings():
    project()
    old = images(finished(**{"Painter.blue": 9}))
    current = finished()
    assert not pruned()
    gone = pruned("--delete")
    assert {path for path in gone if path.suffix == ".png"} == old
    assert len(gone) == 5 * len(old)
    assert not RunScores(current.plan, current.store).failed


def test_what_the_scores_list_or_params_asks_for_stays_with_no_option_retyped():
    project()
    finished()
    finished(seeds="0-5", **{"Painter.blue": 9})
    assert not pruned("--delete", "--all")
    assert len(pictures()) == 12


def test_an_earlier_runs_other_seeds_go_only_with_all(capsys):
    project()
    earlier = images(finished(seeds="4-5"))
    finished()
    assert not pruned("--delete")
    assert "4 samples of earlier runs stay" in capsys.readouterr().out
    assert earlier < pruned("--delete", "--all")


def test_a_run_that_was_stopped_keeps_its_pictures():
    project()
    finished()
    stopped = Job(plan(**{"Painter.blue": 9}), Path("results"))
    stopped.write_inputs()
    work_through(stopped)
    assert not pruned("--delete", "--all")


def test_a_users_own_files_and_edits_stay():
    project(1, seeds=0)
    (copied,) = images(finished(**{"Painter.blue": 8}))
    (edited,) = images(finished(**{"Painter.blue": 9}))
    finished()
    own = [shutil.copy(copied, copied.with_suffix(".edited.png")), shutil.copy(copied, "results/.notes.partial")]
    edited.write_bytes(b"retouched")
    assert copied in pruned("--delete", "--all")
    assert all(Path(path).exists() for path in (*own, edited))


def test_other_words_under_the_same_id_replace_nothing():
    project()
    Path("other.csv").write_text("id,text,scene,occluder\ns0,TEA,a wall,cup\n")
    finished(scenarios="other.csv")
    finished()
    assert not pruned("--delete")
