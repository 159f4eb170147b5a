"""Where the lettering really came out: the glyph prior only says roughly where. No judge is asked."""

import math
from dataclasses import dataclass
from itertools import product, starmap

import numpy as np
import torch.nn.functional as F
from PIL import Image, ImageOps
from scipy import fft
from torch import Tensor

from occtext.engine.backbone.autoencoder import unpack

from .glyph import GlyphPrior, luma_of

WIDTHS = np.geomspace(0.6, 1.35, 17).tolist()
HEIGHTS = (0.85, 1, 1.2)
"""The lettering's width against its raster's, and its height against that width."""
LINE_HEIGHT = 20
"""In pixels, as which the two are compared."""
DECODED_LINE_HEIGHT = 56
"""Larger lettering is decoded from reduced latents, down to this."""
MARGIN = LINE_HEIGHT // 4
LEAST_LIKENESS = 0.3
"""A correlation. Below it, the raster's own place is the better guess."""


@dataclass(frozen=True)
class Lettering:
    ink: np.ndarray
    """A boolean for each pixel: the raster, moved and scaled onto the picture's lettering."""
    is_found: bool


def find_lettering(latents: Tensor, glyphs: GlyphPrior, lines: int) -> Lettering:
    raster = Image.fromarray(glyphs.ink.numpy() > 0)
    word = raster.crop(raster.getbbox()).convert("L")
    reduction = max(1, word.height / lines / LINE_HEIGHT)
    band, top = band_about(latents, glyphs, reduction)
    search = Search(band)
    small = word.reduce(max(1, int(reduction / 2)))

    def match(width: float, height: float = 1) -> tuple[float, tuple[int, int], tuple[int, int]]:
        size = (round(word.width * width), round(word.height * width * height))
        return *search.best_match(small, np.divide(size, reduction)), size

    nearest = max(range(len(WIDTHS)), key=lambda index: match(WIDTHS[index]))
    near_widths = WIDTHS[max(0, nearest - 1) : nearest + 2]
    likeness, corner, size = max(starmap(match, product(near_widths, HEIGHTS)))
    if likeness < LEAST_LIKENESS:
        return Lettering(np.asarray(raster), is_found=False)
    moved = Image.new("L", raster.size)
    moved.paste(word.resize(size), (round(corner[0] * reduction), top + round(corner[1] * reduction)))
    return Lettering(np.asarray(moved) > 127, is_found=True)


def band_about(latents: Tensor, glyphs: GlyphPrior, reduction: float) -> tuple[np.ndarray, int]:
    """The picture's reduced luma in the rows about the region, and the first of them. Decoding more would only cost."""
    planes = unpack(latents, glyphs.grid)
    rows = planes.shape[1]
    _, top, _, bottom = glyphs.region
    first = max(0, math.floor((2 * top - bottom) * rows))
    last = math.ceil((2 * bottom - top) * rows)
    pooled = max(1, int(reduction * LINE_HEIGHT / DECODED_LINE_HEIGHT))
    luma = luma_of(glyphs.autoencoder.decode(F.avg_pool2d(planes[:, first:last], pooled)))
    band = F.interpolate(luma[None, None], scale_factor=pooled / reduction, mode="bilinear", antialias=True)
    return band[0, 0].numpy(), first * len(glyphs.ink) // rows


class Search:
    """For a word in a picture. What all its sizes share is computed once."""

    def __init__(self, seen: np.ndarray) -> None:
        self.seen = np.pad(seen, MARGIN, mode="edge")
        self.shape = [fft.next_fast_len(side, real=True) for side in self.seen.shape]
        self.spectrum = fft.rfft2(self.seen, self.shape)
        powers = np.pad([self.seen, self.seen**2], ((0, 0), (1, 0), (1, 0)))
        self.integrals = powers.cumsum(1, dtype=float).cumsum(2)

    def best_match(self, word: Image.Image, size: np.ndarray) -> tuple[float, tuple[int, int]]:
        """The highest normalised correlation with the word at this size, and the (x, y) of its corner there."""
        width, height = np.maximum(1, size.round()).astype(int).tolist()
        template = np.asarray(ImageOps.expand(word.resize((width, height), Image.Resampling.BOX), MARGIN), np.float32)
        if np.greater(template.shape, self.seen.shape).any():
            return 0.0, (0, 0)
        template = template - template.mean()
        spread = self.spread_in(*template.shape)
        products = fft.irfft2(self.spectrum * fft.rfft2(template, self.shape).conj(), self.shape)
        likeness = np.abs(products[: spread.shape[0], : spread.shape[1]]) / spread  # light or dark, whatever was asked
        row, column = np.unravel_index(likeness.argmax(), likeness.shape)
        return float(likeness[row, column] / max(np.linalg.norm(template), 1e-6)), (int(column), int(row))

    def spread_in(self, rows: int, columns: int) -> np.ndarray:
        """For each window of this size, the norm of its values less their mean."""
        strips = self.integrals[:, rows:] - self.integrals[:, :-rows]
        total, squares = strips[..., columns:] - strips[..., :-columns]
        area = rows * columns
        return np.sqrt(np.maximum(squares - total**2 / area, 1e-3 * area))
