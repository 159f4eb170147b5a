"""The binary glyph mask of III-C."""

import io
from functools import lru_cache
from pathlib import Path

from fontTools.ttLib import TTFont, TTLibError
from PIL import Image, ImageDraw, ImageFont

from .errors import InputError
from .spec import ASSETS, Box

MEASURING_SIZE = 200
SMALLEST_SIZE = 6


def read_font(path: str | None) -> bytes:
    try:
        font = Path(path or ASSETS / "fonts/DejaVuSans-Bold.ttf").expanduser().read_bytes()
        coverage(font)
    except (OSError, TTLibError) as error:
        raise InputError(f"cannot read the font {path}: {error}") from None
    return font


@lru_cache(maxsize=4)
def coverage(font: bytes) -> frozenset[str]:
    return frozenset(map(chr, TTFont(io.BytesIO(font), fontNumber=0, lazy=True).getBestCmap() or {}))


def fit(text: str, region: Box, size: tuple[int, int], font: bytes) -> float:
    """The largest font size at which the lines fit the region."""
    if missing := sorted(set("".join(text.split())) - coverage(font)):
        raise InputError(f"the font has no glyph for {' '.join(missing)}: name one that has with glyph.font")
    face, lines = measuring_face(font), text.splitlines()
    width, height = max(map(face.getlength, lines)), len(lines) * sum(face.getmetrics())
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
