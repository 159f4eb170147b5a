"""Fonts by family and weight, from a Fontconfig that knows only the test's own."""

import io
import shutil
from pathlib import Path

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTCollection, TTFont
from fontTools.ttLib.tables.TupleVariation import TupleVariation

from occtext.core.errors import InputError
from occtext.core.fonts import installed_font
from occtext.core.raster import read_font

pytestmark = pytest.mark.skipif(not shutil.which("fc-list"), reason="needs Fontconfig")


def face(family, style, weight, stem):
    """Its one letter is a bar, `stem` wide."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for point in ((0, 700), (stem, 700), (stem, 0)):
        pen.lineTo(point)
    pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "I"])
    builder.setupCharacterMap({ord("I"): "I"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "I": pen.glyph()})
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "I"], (600, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": style})
    builder.setupOS2(usWeightClass=weight)
    builder.setupPost()
    return builder


@pytest.fixture(autouse=True)
def installed(in_empty_folder, monkeypatch):
    Path("fonts").mkdir()
    face("Plain", "Regular", 400, 100).save("fonts/plain.ttf")
    face("Plain", "Bold", 700, 110).save("fonts/plain-bold.ttf")
    face("Plain", "Bold Italic", 700, 120).save("fonts/plain-bold-italic.ttf")
    face("Plain Display", "Black", 900, 130).save("fonts/display.ttf")
    collection = TTCollection()
    collection.fonts = [face("Packed", "Regular", 400, 140).font, face("Packed", "Light", 300, 150).font]
    collection.save("fonts/packed.ttc")
    variable = face("Flex", "Regular", 400, 200)
    instances = [
        {"location": {"wght": weight}, "stylename": name} for weight, name in ((400, "Regular"), (700, "Bold"))
    ]
    variable.setupFvar([("wght", 400, 400, 700, "Weight")], instances)
    variable.setupGvar({"I": [TupleVariation({"wght": (0, 1, 1)}, [(0, 0)] * 2 + [(60, 0)] * 2 + [(0, 0)] * 4)]})
    variable.save("fonts/flex.ttf")
    here = Path.cwd()
    Path("fonts.conf").write_text(f"<fontconfig><dir>{here}/fonts</dir><cachedir>{here}/cache</cachedir></fontconfig>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(here / "fonts.conf"))
    installed_font.cache_clear()


def test_a_name_gives_that_face():
    stems = {"Plain": 100, "plain bold": 110, "Plain:700": 110, "Plain 700 italic": 120, "Plain Display": 130}
    stems |= {"Packed": 140, "Packed Light": 150, "Flex": 200, "Flex Bold": 260}
    assert {name: TTFont(io.BytesIO(read_font(name)))["glyf"]["I"].xMax for name in stems} == stems


@pytest.mark.parametrize(
    ("name", "message"), [("Plain Thin", "Plain has .*Bold Italic"), ("Plane", "did you mean 'Plain'")]
)
def test_no_other_face_is_taken_in_its_place(name, message):
    with pytest.raises(InputError, match=message):
        read_font(name)
