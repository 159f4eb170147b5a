"""The report is written again when it would differ, and only then."""

from pathlib import Path

from helpers import finished, plan, project

from occtext.experiment.reporting.latest import update_report
from occtext.experiment.reporting.results import RunScores
from occtext.experiment.store import Store

TABLES = Path("results/tables.md")


def update(**chosen):
    return update_report(RunScores(plan(**chosen), Store(Path("results"))))


def test_a_current_report_is_left_alone_and_any_other_is_written():
    project()
    finished()
    first = update()
    written = TABLES.stat().st_ino
    assert update() == first
    assert TABLES.stat().st_ino == written

    TABLES.unlink()
    assert update() == first
    assert "(published)" not in TABLES.read_text()
    update(published=True)
    assert "(published)" in TABLES.read_text()
    assert update(published=True, **{"detector.threshold": 0.7}) != first
