"""Prompts of one's own, what a model ignores, and starting from any PNG."""

import shlex
import shutil
from pathlib import Path

import pytest
from artworks import TINY, TINY_FLAGS
from helpers import REQUEST, ROOT, finished, largest_difference, project, scores
from PIL import Image

from occtext import Renderer
from occtext.cli import main
from occtext.cli.parser import build_parser
from occtext.render.commission import Commission, Renderers
from occtext.render.options import NAMES, Options

FLAGS = [*TINY_FLAGS, *(f"--{name}={value}" for name, value in REQUEST.items())]


def prompts_of(**options):
    scenario = Commission(Options(model="mini", **options), Renderers()).briefs[0].sample.scenario
    return scenario.base_prompt, scenario.edit_prompt


def test_own_prompts_are_stored_and_follow_new_lettering():
    prompt = '--base-prompt=a navy wall with "{text}"'
    assert main([*TINY_FLAGS, "--text=JAZZ", "--occluder=a cup", prompt]) == 0
    base, edit = prompts_of(source=Path("out.png"), text="SOUL", occluder="kite")
    assert base == 'a navy wall with "SOUL"'
    assert edit == f"{base}, partly hidden by the kite in front of it"
    assert prompts_of(source=Path("out.png"), scene="a red wall")[0] == 'a red wall with the text "JAZZ"'
    base, edit = prompts_of(**REQUEST, edit_prompt='the {occluder} in front of "COFFEE"')
    assert (base, edit) == ('a red poster with the text "COFFEE"', 'the umbrella in front of "COFFEE"')


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"font": str(ROOT / "data/suite-font.otf")}, "writes in DejaVu Sans Bold alone"),
        ({"region": "0.1,0.05,0.9,0.25"}, "ignores a region"),
        ({"size": "512x256"}, "fills at most 320 pixels"),
        ({"region": "0.1,0.3,0.9,0.5", "size": "320x256"}, None),
    ],
)
def test_the_miniature_says_what_it_ignores(options, said):
    notes = Commission(Options(model="mini", **REQUEST, **options), Renderers()).notes
    assert [said in note for note in notes] == ([True] if said else [])


def test_the_command_of_any_options_gives_them_back():
    options = Options(text='-50% "it\'s" $HOME', occluder="cup", seeds="3", layers=True, base_prompt="a; b")
    arguments = build_parser().parse_args(shlex.split(options.command("a b.png"))[1:])
    assert {name: getattr(arguments, name) for name in NAMES if getattr(arguments, name)} == options.given(*NAMES)
    assert arguments.out == Path("a b.png")


def test_every_png_of_a_render_makes_its_picture_again(monkeypatch):
    monkeypatch.setattr("occtext.render.contact_sheet.JUDGES_NEED", ["a_package_that_is_absent"])
    assert main([*FLAGS, "--seeds=3-4", "--explain"]) == 0
    assert main([*FLAGS, "--seed=3", "--preview", "--out=preview.png"]) == 0
    assert main(["render", "--from=out.png", "--out=sheet.png"]) == 0
    assert Path("sheet.png").read_bytes() == Path("out.png").read_bytes()
    for source in ("out-3-explain.png", "preview.png", "preview-mask.png"):
        assert main(["render", f"--from={source}", "--out=again.png", "--force"]) == 0
        assert Path("again.png").read_bytes() == Path("out-3.png").read_bytes()


def test_a_runs_png_makes_its_picture_again_wherever_it_is_copied():
    project(1, model="mini", methods=["layered"], seeds=5, **TINY)
    finished()
    (row,) = scores()
    shutil.copy(Path("results", row["image"]), "copy.png")
    assert main(["render", "--from=copy.png"]) == 0
    assert largest_difference(Image.open("out.png"), Image.open("copy.png")) == 0


def test_a_png_of_an_earlier_run_is_known_by_the_record_beside_it():
    (stored,) = (ROOT / "tests/stored/format-1/results/images").glob("*/s0/0-*[0-9a-f].png")
    assert main(["render", f"--from={stored}"]) == 0
    assert largest_difference(Image.open("out.png"), Image.open(stored)) <= 1


def test_a_png_from_elsewhere_is_refused_with_advice(capsys):
    Image.new("RGB", (8, 8)).save("art.png")
    assert main(["render", "--from=art.png"]) == 2
    assert "give it as --image" in capsys.readouterr().err


def test_python_has_the_notes_as_warnings():
    with pytest.warns(UserWarning, match="ignores a region"):
        Renderer("mini").sample(REQUEST | {"region": "0.1,0.7,0.9,0.9"})
