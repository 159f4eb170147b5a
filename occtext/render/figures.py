"""Labelled rows of pictures."""

import io
import math
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from occtext.core.raster import read_font
from occtext.core.records import Rendering

PANEL_WIDTH = 256
CAPTION_HEIGHT = 28
GAP = 6


def sheet(panels: Mapping[str, Image.Image], columns: int, width: int = PANEL_WIDTH) -> Image.Image:
    """The last panel gives the shape of all."""
    *_, last = panels.values()
    size = (width, round(width * last.height / last.width))
    pitch = (size[0] + GAP, size[1] + CAPTION_HEIGHT)
    figure = Image.new("RGB", (columns * pitch[0] - GAP, math.ceil(len(panels) / columns) * pitch[1]), "white")
    font = ImageFont.truetype(io.BytesIO(read_font(None)), 14)
    for index, (caption, panel) in enumerate(panels.items()):
        x = index % columns * pitch[0]
        y = index // columns * pitch[1]
        resampling = Image.Resampling.NEAREST if panel.width < width else Image.Resampling.LANCZOS
        figure.paste(panel.resize(size, resampling), (x, y))
        ImageDraw.Draw(figure).text((x + width / 2, y + size[1] + 6), caption, "#333", font, anchor="mt")
    return figure


def grey(values: np.ndarray) -> Image.Image:
    return Image.fromarray((255 * values.astype(float)).round().astype(np.uint8))


def heat(levels: Image.Image) -> Image.Image:
    return ImageOps.colorize(levels, black="#0b0724", mid="#c23b55", white="#fdf3a6")


def token_picture(values: np.ndarray, rendering: Rendering) -> Image.Image:
    return spread(values, rendering.token_side, rendering.image.size)


def spread(values: np.ndarray, token_side: int, size: tuple[int, int]) -> Image.Image:
    """A value for each token as a picture of this size, cropped as the decoded one is."""
    return grey(values.repeat(token_side, 0).repeat(token_side, 1)).crop((0, 0, *size))


def tinted(rendering: Rendering) -> Image.Image:
    image = rendering.image
    cover = token_picture(0.5 * rendering.maps["mask"], rendering)
    return Image.composite(Image.new("RGB", image.size, "magenta"), image, cover)


def explanation(prior: np.ndarray | None, rendering: Rendering, base: Image.Image) -> Image.Image:
    captions = {"text": "text map", "band": "band", "object": "object map", "mask": "mask"}
    if rendering.details.get("fallback"):
        captions["mask"] = "mask (fallback)"
    panels = {} if prior is None else {"glyph prior": heat(grey(prior))}
    panels |= {captions[name]: heat(token_picture(values, rendering)) for name, values in rendering.maps.items()}
    panels |= {"base picture": base, "result": rendering.image}
    return sheet(panels, columns=len(panels))
