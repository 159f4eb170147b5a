"""The binary glyph mask of III-C."""

import io
import unicodedata
from functools import lru_cache
from pathlib import Path

from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont, features

from .errors import InputError, SetupError
from .fonts import installed_font, names_a_file
from .prompts import is_right_to_left
from .records import ASSETS, Box

MEASURING_SIZE = 200
SMALLEST_SIZE = 6
JOINED_SCRIPTS = ("MONGOLIAN", "PHAGS-PA", "HANGUL CHOSEONG")
"""Those that run from the left, and need no marks to be joined."""


def read_font(path: str | None) -> bytes:
    """From a file, or by the name of an installed one."""
    source = path or str(ASSETS / "fonts/DejaVuSans-Bold.ttf")
    try:
        font = Path(source).expanduser().read_bytes() if names_a_file(source) else installed_font(source)
        coverage(font)
    except InputError:
        raise
    except Exception as error:  # a damaged font fails anywhere in its parser
        raise InputError(f"cannot read the font {path}: {error}") from None
    try:
        measuring_face(font)
    except OSError as error:
        raise InputError(
            f"the font {path} cannot be drawn at any size ({error}): lettering needs one with outlines, "
            "which a colour emoji font lacks"
        ) from None
    return font


@lru_cache(maxsize=4)
def coverage(font: bytes) -> frozenset[str]:
    return frozenset(map(chr, TTFont(io.BytesIO(font), fontNumber=0, lazy=True).getBestCmap() or {}))


@lru_cache(maxsize=4096)
def has_outline(font: bytes, character: str) -> bool:
    """A colour font may list a character, and have only layers of paint for it."""
    return character in coverage(font) and bool(measuring_face(font).getmask(character).getbbox())


def is_invisible(character: str) -> bool:
    is_selector = "VARIATION SELECTOR" in unicodedata.name(character, "")
    return character.isspace() or unicodedata.category(character) == "Cf" or is_selector


def needs_shaping(character: str) -> bool:
    """Whether drawing the characters one after another, from the left, would be wrong."""
    is_mark_or_joiner = unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf")
    is_joined = unicodedata.name(character, "").startswith(JOINED_SCRIPTS)
    return is_mark_or_joiner or is_joined or is_right_to_left(character)


def check_drawable(text: str, font: bytes) -> None:
    characters = sorted(set(text))
    if missing := [c for c in characters if not is_invisible(c) and not has_outline(font, c)]:
        named = " ".join(c if c.isprintable() else f"U+{ord(c):04X}" for c in missing)
        raise InputError(f"the font has no glyph for {named}: name one that has with glyph.font")
    if any(map(needs_shaping, characters)) and not features.check_feature("raqm"):
        raise SetupError(
            f"{text!r} would be drawn reversed or unjoined, because this Pillow has no Raqm: "
            "install FriBiDi (libfribidi0 on Debian, fribidi with Homebrew or conda)"
        )


def fit(text: str, region: Box, size: tuple[int, int], font: bytes) -> float:
    """The largest font size at which the lines fit the region."""
    check_drawable(text, font)
    face = measuring_face(font)
    lines = text.splitlines()
    width = max(map(face.getlength, lines))
    height = len(lines) * sum(face.getmetrics())
    x0, y0, x1, y1 = region
    points = MEASURING_SIZE * min((x1 - x0) * size[0] / max(width, 1), (y1 - y0) * size[1] / height)
    if points < SMALLEST_SIZE:
        raise InputError(f"{text!r} would be under {SMALLEST_SIZE} pixels high: enlarge the region, or break the line")
    return points


@lru_cache(maxsize=4)
def measuring_face(font: bytes) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(io.BytesIO(font), MEASURING_SIZE)


def rasterise(text: str, region: Box, size: tuple[int, int], font: bytes) -> Image.Image:
    """White lettering on black, centred in the region."""
    face = ImageFont.truetype(io.BytesIO(font), fit(text, region, size, font))
    x0, y0, x1, y1 = region
    centre = ((x0 + x1) / 2 * size[0], (y0 + y1) / 2 * size[1])
    image = Image.new("L", size)
    ImageDraw.Draw(image).multiline_text(centre, text, 255, face, anchor="mm", align="center", spacing=0.2 * face.size)
    return image.point(lambda level: 255 * (level > 127))
