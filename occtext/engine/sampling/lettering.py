"""Where the lettering really came out: the glyph prior only says roughly where. No judge is asked."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage, signal
from torch import Tensor

from occtext.core.settings import Polarity
from occtext.engine.flux1.autoencoder import unpack

from .glyph import GlyphPrior, luma_of

WIDTHS = np.geomspace(0.6, 1.35, 17)
HEIGHTS = (0.85, 1, 1.2)
"""The lettering's width against its raster's, and its height against that width."""
LINE_HEIGHT = 20
"""In pixels, as which the two are compared."""
LEAST_LIKENESS = 0.3
"""A correlation. Below it, the raster's own place is the better guess."""


@dataclass(frozen=True)
class Lettering:
    ink: np.ndarray
    """A boolean for each pixel: the raster, moved and scaled onto the picture's lettering."""
    is_found: bool


def find_lettering(latents: Tensor, glyphs: GlyphPrior, polarity: Polarity, lines: int) -> Lettering:
    raster = Image.fromarray(glyphs.ink.numpy() > 0).convert("L")
    word = raster.crop(raster.getbbox())
    band, top = band_about(latents, glyphs)
    reduction = max(1, word.height / lines / LINE_HEIGHT)
    smooth = ndimage.uniform_filter(band, round(reduction))
    seen = ndimage.zoom(smooth, 1 / reduction, order=1, grid_mode=True, mode="nearest")
    seen *= 1 if polarity == "light" else -1

    sizes = [(word.width * width, word.height * width * height) for width, height in product(WIDTHS, HEIGHTS)]
    likeness, corner, size = max((*best_match(seen, word, np.divide(size, reduction)), size) for size in sizes)
    if likeness < LEAST_LIKENESS:
        return Lettering(np.asarray(raster) > 0, is_found=False)
    moved = Image.new("L", raster.size)
    width, height = map(round, size)
    moved.paste(word.resize((width, height)), (round(corner[0] * reduction), top + round(corner[1] * reduction)))
    return Lettering(np.asarray(moved) > 127, is_found=True)


def band_about(latents: Tensor, glyphs: GlyphPrior) -> tuple[np.ndarray, int]:
    """The picture's luma in the rows about the region, and the first of them. Decoding the rest would only cost."""
    planes = unpack(latents, glyphs.grid)
    rows = planes.shape[1]
    _, top, _, bottom = glyphs.region
    first = max(0, math.floor((2 * top - bottom) * rows))
    last = math.ceil((2 * bottom - top) * rows)
    with glyphs.autoencoder.releasing_cache():
        picture = glyphs.autoencoder.decode(planes[:, first:last])
    return luma_of(picture).numpy(), first * len(glyphs.ink) // rows


def best_match(seen: np.ndarray, word: Image.Image, size: np.ndarray) -> tuple[float, tuple[int, int]]:
    """The highest normalised correlation with the word at this size, and the (x, y) of its corner there."""
    margin = LINE_HEIGHT // 4
    width, height = np.maximum(1, size.round()).astype(int).tolist()
    template = np.asarray(ImageOps.expand(word.resize((width, height), Image.Resampling.BOX), margin), np.float32)
    seen = np.pad(seen, margin, mode="edge")
    if np.greater(template.shape, seen.shape).any():
        return 0.0, (0, 0)
    template = template - template.mean()
    products = signal.fftconvolve(seen, template[::-1, ::-1], mode="valid")
    rows, columns = template.shape
    corners = np.s_[rows // 2 : rows // 2 + products.shape[0], columns // 2 : columns // 2 + products.shape[1]]
    mean, mean_square = (ndimage.uniform_filter(values, template.shape)[corners] for values in (seen, seen**2))
    spread = np.sqrt(np.maximum(mean_square - mean**2, 1e-3) * template.size)
    likeness = products / spread / max(np.linalg.norm(template), 1e-6)
    row, column = np.unravel_index(likeness.argmax(), likeness.shape)
    return float(likeness[row, column]), (int(column), int(row))
