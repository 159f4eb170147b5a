import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
import pydantic
import pytest

from occtext.core.errors import InputError
from occtext.core.keys import plain
from occtext.core.schema import build
from occtext.core.settings import FluxSettings, GlyphSettings
from occtext.core.trees import assignments


@dataclass(frozen=True, kw_only=True)
class PlugIn:
    version: ClassVar[int] = 1
    model: str
    revision: str | None = None
    languages: tuple[str, ...] = ()
    scale: float | None = None
    beams: int | Literal["auto"] = 1
    layer: int | str = 0
    patience: Annotated[int, pydantic.Field(gt=0)] = 1
    greedy: bool = False
    weights: list[float] | None = None
    folder: Path | None = None
    glyph: GlyphSettings | None = None


def built(kind, setting):
    return build(kind, assignments(["model=m", setting] if kind is PlugIn else [setting]), "my.")


@pytest.mark.parametrize(
    ("kind", "setting", "keyed"),
    [
        (FluxSettings, "size=1024x768", "[1024, 768]"),
        (FluxSettings, "sites=1,2,4", "[1, 2, 4]"),
        (FluxSettings, "sites=3", "[3]"),
        (FluxSettings, "steps=020", "20"),
        (FluxSettings, "guidance=4", "4.0"),
        (FluxSettings, "guidance=1e-3", "0.001"),
        (PlugIn, "languages=en, ch_sim", '["en", "ch_sim"]'),
        (PlugIn, "revision=0123456", '"0123456"'),
        (PlugIn, "revision=", "null"),
        (PlugIn, "scale=2", "2.0"),
        (PlugIn, "beams=auto", '"auto"'),
        (PlugIn, "layer=3", "3"),
        (PlugIn, "weights=[1, 0.5]", "[1, 0.5]"),
        (PlugIn, "folder=here", '"here"'),
    ],
)
def test_a_setting_has_the_form_that_keys_hash(kind, setting, keyed):
    assert json.dumps(plain(built(kind, setting))[setting.partition("=")[0]]) == keyed


def test_values_from_python_count_as_they_print():
    glyph = build(GlyphSettings, {"strength": np.float32(0.2), "font": Path("a.ttf"), "window": (0, 1)})
    assert (glyph.strength, glyph.font, glyph.window) == (0.2, "a.ttf", (0, 1))


@pytest.mark.parametrize(
    ("kind", "setting", "message"),
    [
        (FluxSettings, "steps=yes", "my.steps must be a whole number, not True"),
        (FluxSettings, "steps=1:30", "my.steps must be a whole number, not '1:30'"),
        (FluxSettings, "size=512", "my.size must be 2 values, not 512"),
        (FluxSettings, "glyph.strength=nan", "my.glyph.strength must be between 0 and 100, not 'nan'"),
        (FluxSettings, "glyph.window=[0, a]", "my.glyph.window must be a number, not [0, 'a']"),
        (FluxSettings, "glyph.mode=x", "my.glyph.mode must be 'input' or 'latent', not 'x'"),
        (FluxSettings, "glyph=1", "my.glyph must be a section with keys such as my.glyph.strength, not 1"),
        (PlugIn, "glyph.strenght=1", "unknown setting 'my.glyph.strenght': did you mean 'my.glyph.strength'?"),
        (PlugIn, "version=2", "unknown setting 'my.version': did you mean 'my.revision'?"),
        (PlugIn, "languages=no", "my.languages must be text (put it in quotes), not False"),
        (PlugIn, "greedy=1", "my.greedy must be true or false, not 1"),
        (PlugIn, "patience=0", "my.patience cannot be 0: Input should be greater than 0"),
    ],
)
def test_a_refusal_is_one_line_that_names_the_setting(kind, setting, message):
    with pytest.raises(InputError) as refusal:
        built(kind, setting)
    assert str(refusal.value) == message


def test_a_setting_without_a_default_is_asked_for():
    with pytest.raises(InputError, match=r"my\.model is not set"):
        build(PlugIn, {}, "my.")
