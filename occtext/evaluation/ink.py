"""Which of a strip's pixels are ink. Arrays are (row, column)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .strips import HEIGHT

EIGHT_CONNECTED = np.ones((3, 3), bool)
LINE = slice(HEIGHT // 2, HEIGHT // 2 + HEIGHT)
"""The rows of a strip in which the reader saw the line."""
LEAST_CONTRAST = 25
"""Between colours, as a distance in RGB from 0 to 255."""


@dataclass(frozen=True)
class Colours:
    ground: np.ndarray
    ink: np.ndarray
    grain: float = 0
    """How far the ground strays from its colour."""

    @property
    def contrast(self) -> float:
        return float(distance(self.ink, self.ground))

    def inkiness(self, pixels: np.ndarray) -> np.ndarray:
        """1 for the ink's colour, and 0 for any that is as far from it as the ground's."""
        return 1 - distance(pixels, self.ink) / self.contrast

    def is_foreign(self, pixels: np.ndarray) -> np.ndarray:
        """Neither ink nor ground. A blend of both counts only where it is wider than a letter's soft edge."""
        way = (self.ink - self.ground) / self.contrast
        blend = self.ground + ((pixels - self.ground) @ way).clip(0, self.contrast)[..., None] * way
        least = 1.3 * LEAST_CONTRAST + 1.5 * self.grain
        is_no_blend = distance(pixels, blend) > least
        is_neither = np.minimum(distance(pixels, self.ground), distance(pixels, self.ink)) > least
        return at_least(is_no_blend, wide=2) | at_least(is_neither, wide=4)


def distance(pixels: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return np.linalg.norm(pixels - colour, axis=-1)


def widened(region: np.ndarray, by: int) -> np.ndarray:
    return ndimage.maximum_filter(region, 2 * by + 1)


def at_least(region: np.ndarray, wide: int) -> np.ndarray:
    return ndimage.grey_opening(region, wide)


def colours_of(pixels: np.ndarray, margin: int, thing: np.ndarray) -> Colours | None:
    """Most of a line is ground, and ink is what stands out from it in separate marks. The `thing` is left out."""
    clear = np.zeros_like(thing)
    clear[LINE, margin:-margin] = True
    clear = widened(clear, HEIGHT // 8) & ~widened(thing, 2)
    if not clear.any():
        return None
    unlike = distance(pixels, np.median(pixels[clear], axis=0))
    strongest = np.quantile(unlike[clear], 0.995)
    for level in (strongest / 2, strongest / 4):  # what stands out most may be no lettering
        found = clear & marks((unlike > max(level, LEAST_CONTRAST)) & ~thing)
        bare = pixels[clear & ~widened(found, 2)]
        if found.sum() >= 0.01 * clear.sum() and len(bare):
            ground = np.median(bare, axis=0)
            cores = found & (unlike >= np.quantile(unlike[found], 0.7))
            colours = Colours(ground, np.median(pixels[cores], axis=0), np.quantile(distance(bare, ground), 0.75))
            return colours if colours.contrast > LEAST_CONTRAST + 2 * colours.grain else None
    return None


def marks(region: np.ndarray) -> np.ndarray:
    """The pieces that could be letters of this line: they reach into it, and end within the strip."""
    labels, _ = ndimage.label(region, EIGHT_CONNECTED)
    edge = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    middle = labels[LINE][HEIGHT // 8 : -HEIGHT // 8]
    return np.isin(labels, np.setdiff1d(middle, [0, *edge]))


def stroke_of(ink: np.ndarray) -> float:
    """The width of its broader strokes."""
    return 2 * float(np.quantile(ndimage.distance_transform_edt(ink)[ink], 0.95))


def tilt_of(ink: np.ndarray, most_degrees: int) -> float:
    """The angle, in radians, at which its upper and lower edges line up best."""
    rows, columns = np.nonzero(ink ^ np.roll(ink, 1, axis=0))

    def sharpness(tilt: float) -> float:
        levels = rows - np.tan(tilt) * (columns - columns.mean())
        counts, _ = np.histogram(levels, bins=4 * len(ink), range=(0, len(ink)))
        return float(np.square(ndimage.gaussian_filter1d(counts.astype(float), 3)).sum())

    return float(max(np.radians(np.arange(-most_degrees, most_degrees + 0.5, 0.5)), key=sharpness))
