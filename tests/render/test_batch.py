"""A sheet of pictures."""

from pathlib import Path

import openpyxl
import pytest
from artworks import TINY, TINY_FLAGS, noise
from PIL import Image

from occtext import render_batch
from occtext.cli import main
from occtext.engine.backbone.checkpoint import Checkpoint
from occtext.render.batch import Batch
from occtext.render.compositing import TRIES
from occtext.render.options import Options

SHEET = """id,text,scene,occluder,at,layers,image,glyph.strength,seed
a,JAZZ,a red poster,cup,,,,0.2
b,,,kite,"0.1,0.1,0.6,0.9",yes,art.png,
"""
BATCH = [*TINY_FLAGS, "--batch=job/posters.csv", "--out=made"]


@pytest.fixture(autouse=True)
def job(in_empty_folder, disc_cutter):
    Path("job").mkdir()
    Path("job/posters.csv").write_text(SHEET)
    Image.fromarray(noise()).save("job/art.png")


def times():
    return {path.name: path.stat().st_mtime_ns for path in Path("made").iterdir()}


def test_one_load_makes_every_row_and_a_rerun_only_what_is_missing(monkeypatch, capsys):
    loads = []
    load = Checkpoint.load
    monkeypatch.setattr(Checkpoint, "load", lambda *arguments: loads.append(1) or load(*arguments))
    assert main(BATCH) == 0
    first = times()
    assert (sorted(first), len(loads)) == (["a.png", "b-base.png", "b-object.png", "b.png", "b.psd"], 1)
    assert len(render_batch("job/posters.csv", "made", model="mini", settings=TINY)) == 5
    assert (times(), len(loads)) == (first, 1)

    Path("made/b-object.png").unlink()
    capsys.readouterr()
    assert main(BATCH) == 0
    assert capsys.readouterr().out == "made/b-object.png\n"

    single = ["--text=JAZZ", "--scene=a red poster", "--occluder=cup", "--set=glyph.strength=0.2"]
    assert main([*TINY_FLAGS, *single]) == 0
    assert Path("out.png").read_bytes() == Path("made/a.png").read_bytes()

    Path("job/posters.csv").write_text(SHEET.replace("JAZZ", "SOUL"))
    assert main(BATCH) == 2
    assert "line 2: made/a.png was not made from this row as it is now" in capsys.readouterr().err
    assert times()["a.png"] == first["a.png"]
    assert main([*BATCH, "--force"]) == 0
    assert capsys.readouterr().out == "made/a.png\n"


def test_every_faulty_row_is_named_before_anything_is_made(capsys):
    rows = ["c,jazz,a red poster,cup", "A,SOUL,a red poster,cup", "../d,SOUL,a red poster,cup"]
    rows += ["b-base,SOUL,a red poster,cup", "e,SOUL,a red poster,cup,,maybe", "f,,,cup,,,absent.png"]
    rows += ['g,SOUL,a red poster,cup,,,,,"1,000"']
    Path("job/posters.csv").write_text(SHEET + "\n".join(rows))
    assert main(BATCH) == 2
    _, *faults = capsys.readouterr().err.partition("nothing was made")[2].splitlines()
    causes = ["cannot write", "file of line 2", "the id '../d'", "file of line 3", "yes or no", "absent.png"]
    causes += ["one or several"]
    for line, (fault, cause) in enumerate(zip(faults, causes, strict=True), 4):
        assert f"line {line}: " in fault
        assert cause in fault
    assert not Path("made").exists()


def test_a_row_cannot_replace_the_picture_of_another(capsys):
    Path("job/posters.csv").write_text(SHEET.replace("\na,", "\nart,"))
    assert main([*BATCH, "--out=job", "--force"]) == 2
    assert "job/art.png would replace a row's own file" in capsys.readouterr().err


def test_a_row_without_an_object_does_not_stop_the_others(disc_cutter, capsys):
    header, first, second = SHEET.splitlines()
    Path("job/posters.csv").write_text(f"{header}\n{second}\n{first}")
    disc_cutter += [True] * TRIES
    assert main(BATCH) == 2
    assert "no object formed for b" in capsys.readouterr().err
    assert list(times()) == ["a.png"]


def test_a_sheet_as_people_save_it_means_what_the_clean_one_does():
    rows = [
        ["Spring posters"],
        [],
        ["ID", "Text", "Scene", "Occluder", "At", "Layers", "Image", "Glyph.Strength", "Client"],
        ["a", "JAZZ", "a red poster", "cup", "", "", "", 0.2, "Blue Note"],
        [],
        ["b", "", "", "kite", "0,1 0,1 0,6 0,9", True, "art.png"],
    ]
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save("job/saved.xlsx")
    text = "\r\n".join(";".join(map(str, row)) for row in rows).replace("0.2", "0,2")
    Path("job/saved.csv").write_text(text, encoding="utf-8-sig")

    def meaning(name):
        batch = Batch(Path("job", name), Path("made"), Options(model="mini"))
        return [batch.delivery(due).records for due in batch.due]

    assert meaning("saved.xlsx") == meaning("saved.csv") == meaning("posters.csv") != []
