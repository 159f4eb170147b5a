"""A line's whole ink, hidden parts included: its text, set in a plain font and warped onto what can be seen."""

import io
import math
from functools import cache, partial
from itertools import product

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein
from scipy import ndimage

from occtext.core.raster import coverage, read_font

from .ink import tilt_of
from .strips import HEIGHT, Line

STAND_IN = "▦"
"""For a character that the font lacks: an ideograph is about as square and as dense."""
WIDTHS = np.geomspace(0.45, 1.5, 11)
"""Of other fonts' letters, against this one's at the same height."""
LEAST_SLANT = math.radians(6)
"""Below it, no italic is tried."""
BANDS = (0.1, 0.5)
"""A line's height is that of all its letters, or of the rows that most share: either can mislead."""
COARSE = 2
"""The warp is found on pixels this much larger."""
WARP_COST = 0.03
"""Of stretching or skipping one column, as a share of that of a column which is all wrong."""


@cache
def face() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(io.BytesIO(read_font(None)), HEIGHT)


@cache
def drawable() -> frozenset[str]:
    return coverage(read_font(None))


def restored(line: Line, ink: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """The ink that the strip would have, from 0 to 1. Where it is `unknown`, the letters keep their usual widths."""
    cases = [line.text, line.text.upper(), line.text.title(), line.text.lower()]
    text = min(cases, key=partial(Levenshtein.distance, line.read))
    slant = tilt_of(ink.T, most_degrees=20)
    slants = [0, slant] if slant < -LEAST_SLANT else [0]
    seen = blurred(ink.astype(np.float32))
    weight = 1 - coarse(unknown.astype(np.float32))
    templates = (typeset(text, ink, least) for least in BANDS)
    shaped = (reshaped(template, width, slant) for template, width, slant in product(templates, WIDTHS, slants))
    _, best = min((warped(template, seen, weight) for template in shaped), key=lambda fit: fit[0])
    return np.pad(best, ((0, 0), (0, ink.shape[1] - best.shape[1])))


def band_of(ink: np.ndarray, least: float) -> tuple[int, int]:
    """From the first to the last row that has `least` of a usual row's ink."""
    profile = ink.sum(1)
    (rows,) = np.nonzero(profile >= least * np.median(profile[profile >= 0.2 * profile.max()]))
    return rows[0], rows[-1] + 1


def typeset(text: str, ink: np.ndarray, least: float) -> Image.Image:
    """With its band of rows on that of the `ink`."""
    text = "".join(character if character in drawable() else STAND_IN for character in text)
    page = Image.new("L", (round(face().getlength(text)) + 2 * HEIGHT, 2 * HEIGHT))
    ImageDraw.Draw(page).text((HEIGHT, HEIGHT), text, 255, face(), anchor="lm")
    own_top, own_bottom = band_of(np.asarray(page) > 127, least)
    top, bottom = band_of(ink, least)
    scale = (bottom - top) / (own_bottom - own_top)
    first_row = own_top - top / scale
    window = (0, first_row, page.width, first_row + len(ink) / scale)
    size = (math.ceil(page.width * scale), len(ink))
    return page.transform(size, Image.Transform.EXTENT, window, Image.Resampling.BILINEAR)


def reshaped(template: Image.Image, width: float, slant: float) -> np.ndarray:
    """Cut to its ink, with one blank column of the warp's before it and one after."""
    lean = math.tan(slant) / width
    matrix = (1 / width, -lean, lean * template.height / 2, 0, 1, 0)
    size = (math.ceil(template.width * width), template.height)
    sheared = template.transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    left, _, right, _ = sheared.getbbox() or (0, 0, 0, 0)
    right += (left - right) % COARSE
    return np.asarray(sheared.crop((left - COARSE, 0, right + COARSE, sheared.height)), np.float32) / 255


def coarse(values: np.ndarray) -> np.ndarray:
    return ndimage.uniform_filter(values, COARSE)[COARSE // 2 :: COARSE, COARSE // 2 :: COARSE]


def blurred(ink: np.ndarray) -> np.ndarray:
    """So that letters of other fonts look alike."""
    return ndimage.gaussian_filter(coarse(ink), 1, mode="constant")


def boldness(blurred_ink: np.ndarray) -> float:
    return float(np.quantile(blurred_ink[blurred_ink >= 0.1 * blurred_ink.max()], 0.6)) or 1.0


def warped(template: np.ndarray, seen: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
    """Dynamic time warping: each column of the strip gets one of the template's, in order. It gives the cost too."""
    expected = blurred(template)
    expected[:, [0, -1]] = 0
    expected *= boldness(seen) / boldness(expected)
    costs = weight.T @ expected**2 - 2 * (weight * seen).T @ expected
    column_cost = np.square(seen).sum(0).max()
    stay = np.full(expected.shape[1], WARP_COST * column_cost)
    stay[[0, -1]] = 0
    path, cost = cheapest_path(costs, stay, skip=WARP_COST * column_cost)
    return cost, template[:, (COARSE * path[:, None] + np.arange(COARSE)).ravel()]


def cheapest_path(costs: np.ndarray, stay: np.ndarray, skip: float) -> tuple[np.ndarray, float]:
    """Through (step, state), from the first state to the last, moving on by 0, 1 or 2 states a step."""
    steps, states = costs.shape
    totals = np.full(2 + states, np.inf)
    totals[2] = 0
    moves = np.empty(costs.shape, np.int8)
    for step in range(steps):
        options = np.stack([totals[2:] + stay, totals[1:-1], totals[:-2] + skip])
        moves[step] = options.argmin(0)
        totals[2:] = options.min(0) + costs[step]
    path = np.empty(steps, int)
    state = states - 1
    for step in reversed(range(steps)):
        path[step] = state
        state = max(0, state - int(moves[step, state]))
    return path, float(totals[-1])
