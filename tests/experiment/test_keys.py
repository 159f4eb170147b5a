"""What format 1 stored is still found. A new setting that fails these must be declared with `keys.added`."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from helpers import REQUEST, ROOT, largest_difference, plan
from PIL import Image

from occtext.cli import main
from occtext.core.keys import added, digest
from occtext.core.records import ASSETS, Sample
from occtext.core.scenarios import make_scenario
from occtext.core.schema import build
from occtext.core.settings import FluxSettings, GlyphSettings
from occtext.core.trees import merge
from occtext.evaluation.judges import DETECTORS, READERS
from occtext.experiment.job import Job
from occtext.experiment.reporting.results import RunScores
from occtext.methods import method_named
from occtext.render import picture

STORED = ROOT / "tests/stored"
KEYS = json.loads((STORED / "format-1-keys.json").read_text())


def recipe(method, **options):
    llama = {"llama": str(ASSETS / "mini-flux/text_encoder")} if method == "hidream" else {}
    return method_named(method).recipe({"model": "mini", "precision": "fp32"} | llama | options)


@pytest.mark.parametrize(("method", "key"), KEYS["methods"].items())
def test_every_method_has_the_key_of_format_1(method, key):
    assert Sample(method, make_scenario({"id": "s", **REQUEST}), 0, recipe(method)).key == key


@pytest.mark.parametrize(("judge", "key"), KEYS["judges"].items())
def test_every_judge_has_the_key_of_format_1(judge, key):
    assert digest((READERS if judge in READERS.paths else DETECTORS)[judge]()) == key


def test_a_run_stored_in_format_1_opens_whole():
    shutil.copytree(STORED / "format-1", ".", dirs_exist_ok=True)
    stored = Job(plan(), Path("results"))
    assert not stored.has_work("generate")
    (score,) = RunScores(stored.plan, stored.store).scores
    assert (score.status, score.text_sim, score.detected) == ("ok", 1, True)
    assert (score.success, score.failure) == (None, "success not judged yet")
    assert [each.lacking for each in stored.unjudged()] == [("segmenter",)]


def test_a_png_of_format_1_is_made_again(capsys):
    assert main(["render", "--from", str(STORED / "format-1.png")]) == 0
    assert largest_difference(Image.open("out.png"), Image.open(STORED / "format-1.png")) <= 2
    assert "are not those of" not in capsys.readouterr().err


@dataclass(frozen=True, kw_only=True)
class LaterGlyph(GlyphSettings):
    outline: float = added(0.1, before=0.0)


@dataclass(frozen=True, kw_only=True)
class LaterSettings(FluxSettings):
    glyph: LaterGlyph = LaterGlyph()
    passes: tuple[int, ...] = added((), before=())


def test_an_added_setting_is_in_a_key_only_where_it_changes_the_picture():
    old = replace(recipe("dual-stream"), settings=FluxSettings())

    def key(options):
        return replace(old, settings=build(LaterSettings, merge(options))).key

    assert key({"glyph.outline": 0}) == old.key
    assert len({old.key, key({}), key({"glyph.outline": 0.2}), key({"glyph.outline": 0, "passes": [1]})}) == 4


def test_a_png_that_lacks_a_setting_means_its_old_value_and_not_its_default(monkeypatch):
    monkeypatch.setattr(picture, "FluxSettings", LaterSettings)
    settings = picture.read_request(STORED / "format-1.png")["settings"]
    assert (settings["glyph"]["outline"], settings["glyph"]["strength"]) == (0, 0.33)
