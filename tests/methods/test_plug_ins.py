"""A user's own method and judges, in a module beside params.yaml."""

import json
import sys
from pathlib import Path

import pytest
from helpers import finished, plan, project

from occtext import methods
from occtext.core.errors import SetupError
from occtext.evaluation.readers import RapidOcr
from occtext.experiment.job import Job

SOURCE = """
from dataclasses import dataclass

import numpy as np
from stand_ins import Painter

from lettering import WORD
from occtext.evaluation.findings import Detection, Fragment


def box():
    return np.float32([0.4, 0.3, 0.6, 0.7])


class Mine(Painter):
    def render(self, model, sample, share):
        return super().render(model, sample, share)


@dataclass(frozen=True)
class Reader:
    def load(self, device):
        return lambda images: [[Fragment(WORD, [(4, 13), (28, 13), (28, 19), (4, 19)])] for _ in images]


@dataclass(frozen=True)
class Detector:
    def load(self, device):
        return lambda images, name: [[Detection(box(), np.float32(0.9))] for _ in images]
"""


@pytest.fixture(autouse=True)
def plug_ins(in_empty_folder, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("mine.py").write_text(SOURCE)
    Path("lettering.py").write_text("WORD = 'COFFEE'\n")
    project(1, seeds=0, methods=["mine:Mine"], reader={"name": "mine:Reader"}, detector={"name": "mine:Detector"})
    yield
    forget()


def forget():
    methods.method_named.cache_clear()
    for name in ("mine", "lettering"):
        sys.modules.pop(name, None)


def edit(old, new, file="mine.py"):
    assert old in Path(file).read_text()
    Path(file).write_text(Path(file).read_text().replace(old, new))
    forget()


def stale():
    job = Job(plan(), Path("results"))
    return {"pictures"} if job.missing() else {role for each in job.unjudged() for role in each.lacking}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (("def box():", "def box():  # a comment"), set()),
        (("class Detector:", "class Detector:\n    'A docstring.'\n"), set()),
        (("0.6, 0.7", "0.6, 0.8"), {"detector", "segmenter"}),
        (("class Mine", "box.note = 1\nclass Mine"), {"detector", "segmenter"}),
        (("COFFEE", "TOFFEE", "lettering.py"), {"reader", "segmenter"}),
        (("class Reader:", "class Reader:\n    version = 2\n"), {"reader", "segmenter"}),
        (("sample, share)\n", "sample, False)\n"), {"pictures"}),
    ],
)
def test_an_edit_redoes_what_it_affects_and_undoing_it_redoes_nothing(change, expected):
    assert finished().scores[0].exact
    edit(*change)
    assert stale() == expected
    assert not finished().failed
    edit(change[1], change[0], *change[2:])
    assert not stale()


def test_a_built_in_judges_version_is_in_its_key(monkeypatch):
    before = plan(reader={"name": "rapidocr"}).judges.reader.key
    monkeypatch.setattr(RapidOcr, "version", 2, raising=False)
    assert plan(reader={"name": "rapidocr"}).judges.reader.key != before


def test_an_exception_keeps_its_traceback_and_names_its_place():
    edit("return super().render(model, sample, share)", "return json.loads('{')")
    edit("import numpy", "import json\nimport numpy")
    (score,) = finished().scores
    assert "(mine.py, line 18)" in score.error
    record = json.loads(Path("results", score.error.rpartition(" is in ")[2]).read_text())
    assert "return json.loads('{')" in record["traceback"]


def test_a_judge_that_cannot_load_names_its_place():
    edit("return lambda images: [[", "return 1 / 0 or lambda_ and [[")
    with pytest.raises(SetupError, match=r"ZeroDivisionError.*mine\.py, line 23.*traceback is in"):
        finished()


def test_a_box_in_pixels_is_an_error_and_no_score():
    edit("0.4, 0.3, 0.6, 0.7", "12, 9, 20, 22")
    (score,) = finished().scores
    assert (score.status, score.occ_align) == ("detector-error", None)
    assert "fractions of the picture" in score.error


def test_a_module_that_is_imported_only_when_the_judge_loads_counts_too():
    edit("from lettering import WORD", "")
    edit("        return lambda images: [[", "        from lettering import WORD\n        return lambda images: [[")
    assert finished().scores[0].exact
    edit("COFFEE", "TOFFEE", "lettering.py")
    assert stale() == {"reader", "segmenter"}
