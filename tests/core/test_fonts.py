"""Fonts and lettering as people bring them."""

import io
from pathlib import Path

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont
from helpers import REQUEST, largest_difference
from PIL import ImageFont

from occtext.core import raster
from occtext.core.errors import InputError, SetupError
from occtext.core.scenarios import make_scenario

DEFAULT = raster.read_font(None)
BITMAP_FONT = """STARTFONT 2.1
FONT bitmap
SIZE 8 75 75
FONTBOUNDINGBOX 8 1 0 0
CHARS 1
STARTCHAR A
ENCODING 65
DWIDTH 8 0
BBX 8 1 0 0
BITMAP
FF
ENDCHAR
ENDFONT
"""


def drawn(text, font=DEFAULT):
    return raster.rasterise(text, (0.1, 0.3, 0.9, 0.7), (256, 128), font)


@pytest.mark.parametrize("flavor", ["woff", "woff2"])
def test_a_web_font_draws_as_its_truetype_twin(flavor):
    from fontTools.subset import Subsetter

    font, subsetter = TTFont(io.BytesIO(DEFAULT)), Subsetter()
    subsetter.populate(text="COFFEE")  # compressing all of it takes seconds
    subsetter.subset(font)
    font.save("twin.ttf")
    font.flavor = flavor
    font.save(f"web.{flavor}")
    web, twin = (drawn("COFFEE", raster.read_font(name)) for name in (f"web.{flavor}", "twin.ttf"))
    assert web.getbbox()
    assert largest_difference(web, twin) == 0


def test_a_glyph_with_no_outline_counts_as_missing():
    """As in a colour font, whose glyphs are layers of paint."""
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "A"])
    builder.setupCharacterMap({ord("A"): "A"})
    builder.setupGlyf(dict.fromkeys([".notdef", "A"], TTGlyphPen(None).glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "A"], (600, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.save("paint.ttf")
    with pytest.raises(InputError, match="no glyph for A"):
        drawn("A", raster.read_font("paint.ttf"))


@pytest.mark.parametrize("content", [b"", b"not a font", DEFAULT[:2000], b"wOF2" + bytes(60), BITMAP_FONT.encode()])
def test_what_is_no_usable_font_is_refused_by_name(content):
    Path("odd.ttf").write_bytes(content)
    with pytest.raises(InputError, match=r"odd\.ttf"):
        raster.read_font("odd.ttf")


@pytest.mark.parametrize("text", ["בית קפה", "مقهى", "CAFÉ\u0323\u0301", "OF\u200cFER"])
def test_without_raqm_lettering_that_needs_it_is_refused(text, monkeypatch):
    monkeypatch.setattr(ImageFont.core, "HAVE_RAQM", False)
    assert drawn("CAFÉ Привет").getbbox()
    with pytest.raises(SetupError, match=r"no Raqm.*libfribidi0"):
        drawn(text)


@pytest.mark.parametrize("mark", "\u200e\u200f\u200b\ufeff\u00ad\u202a\u2066")
def test_an_invisible_character_that_was_pasted_changes_nothing(mark):
    pasted = {name: f"{mark}{value[:3]}{mark}{value[3:]} {mark}" for name, value in REQUEST.items()}
    assert make_scenario({"id": "s", **pasted}) == make_scenario({"id": "s", **REQUEST})


@pytest.mark.parametrize("text", ["می\u200cخواهم", "קפה 24/7\u200f!"])
def test_an_invisible_character_that_shapes_the_lettering_stays(text):
    assert make_scenario({"id": "s", **REQUEST, "text": text}).text == text


def test_a_character_that_cannot_be_shown_is_named_by_its_number():
    with pytest.raises(InputError, match=r"no glyph for U\+0007"):
        drawn("OPEN\a")
