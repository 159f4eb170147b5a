"""A strip taken apart into ink, object and ground. An outline alone may hold letters, and lack thin parts."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .ink import Colours, at_least, distance, marks, stroke_of, widened

LIKE_GROUND = 20
LIKE_INK = 15
"""As distances in RGB. The second is beyond that of the middle of a usual stroke."""
WIDEST_GAP = 5
"""Between two parts of one object, in pixels of the strip, halved."""


@dataclass(frozen=True)
class Separated:
    """Each array has a boolean for every pixel."""

    clear_ink: np.ndarray
    """Away from the object."""
    ink: np.ndarray
    """That, and whatever on the object looks like it."""
    thing: np.ndarray
    """What is seen of the object."""
    stroke: float

    def ink_on_thing(self) -> np.ndarray:
        """Ink with the object on both sides. Letters behind it only meet its edge, and have ground beside them."""
        radius = 1.5 * self.stroke + 2
        reach = ndimage.distance_transform_edt(~at_least(self.thing, wide=3)) <= radius
        enclosed = ndimage.distance_transform_edt(reach) > radius
        nearby = [ndimage.gaussian_filter(each * 1.0, self.stroke) for each in (self.thing, ~widened(self.ink, 1))]
        thing_nearby, all_nearby = nearby
        return self.ink & enclosed & (thing_nearby > 0.55 * all_nearby)


def separated(pixels: np.ndarray, colours: Colours, outline: np.ndarray, vicinity: np.ndarray) -> Separated | None:
    """None if there is no ink. The object's thin parts are looked for in its `vicinity`."""
    parts = outline | colours.is_foreign(pixels) & vicinity
    seeds = outline.copy()
    seeds[[0, -1]] = parts[[0, -1]]  # the rest of the object may lie beyond the strip
    whole = parts & ndimage.binary_propagation(seeds, mask=widened(parts, WIDEST_GAP))
    clear_ink = marks((colours.inkiness(pixels) > 0.5) & ~widened(whole, 1))
    if not clear_ink.any():
        return None
    stroke = stroke_of(clear_ink)
    ink = clear_ink | marks(clear_ink | strokes_like(clear_ink, stroke, pixels, colours))
    solid = ndimage.binary_fill_holes(whole & (distance(pixels, colours.ground) > LIKE_GROUND))
    return Separated(clear_ink, ink, whole & solid & ~widened(ink, 1), stroke)


def strokes_like(ink: np.ndarray, stroke: float, pixels: np.ndarray, colours: Colours) -> np.ndarray:
    """On any ground. They have the very colour of the ink, and are no wider, unlike a black patch on a ball."""
    unlike = distance(pixels, colours.ink)
    depth = ndimage.distance_transform_edt(ink)
    middles = ink & (depth >= widened(depth, 1) - 0.5)
    same_colour = unlike < np.median(unlike[middles]) + LIKE_INK
    too_wide = round(stroke) + 4
    inkiness = colours.inkiness(pixels)
    narrow = (ndimage.white_tophat(inkiness, too_wide) > 0.1) & (inkiness > 0.6)
    narrow &= ~widened(at_least(same_colour, too_wide), 5)
    strokes = ndimage.binary_dilation(narrow & same_colour, iterations=2, mask=narrow)  # with their soft edges
    # White letters on a white clock show only where they cross its rim.
    runs_on = ndimage.binary_dilation(ink & same_colour, iterations=round(6 * stroke), mask=at_least(same_colour, 2))
    return strokes | runs_on
