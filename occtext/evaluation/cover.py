"""How much of the lettering lies within an object's outline, and whether it can be seen there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from .ink import colours_of, marks, tilt_of, widened
from .restoration import restored
from .separation import separated
from .strips import HEIGHT, Line

LEAST_FIT = 0.7
"""The share of the restored letters, away from the object, that must lie on or next to real ink."""


class Cover(NamedTuple):
    """Amounts of ink, in the picture's pixels."""

    whole: float
    overlapping: float
    """Within the object's outline."""
    missing: float
    """There, and not to be seen."""
    on_top: float
    """There, and drawn over the object."""


def cover_of(image: Image.Image, lines: Sequence[Line], outline: np.ndarray) -> Cover | None:
    """None if the lettering's ink could not be made out."""
    covers = [cover for line in lines if (cover := line_cover(image, line, outline))]
    return Cover(*np.sum(covers, axis=0).tolist()) if covers else None


def vicinity_of(outline: np.ndarray) -> np.ndarray:
    """Where a handle or a tail may be, which the detector's box left out."""
    rows, columns = np.nonzero(outline)
    return widened(outline, int(max(np.ptp(rows), np.ptp(columns))) // 2) if len(rows) else outline


def mask_strip(line: Line, mask: np.ndarray) -> np.ndarray:
    return line.strip(Image.fromarray(mask).convert("L")) > 127


def on_its_ink(image: Image.Image, line: Line, outline: np.ndarray) -> Line:
    """Readers' boxes are loose, and often level where the line is not."""
    pixels = line.strip(image)
    thing = mask_strip(line, outline)
    if not (colours := colours_of(pixels, line.margin, thing)):
        return line
    ink = marks((colours.inkiness(pixels) > 0.5) & ~thing)
    beyond = line.margin - HEIGHT // 2
    ink[:, :beyond] = False
    ink[:, -beyond:] = False
    return line.around(ink, tilt_of(ink, most_degrees=12)) if ink.any() else line


def line_cover(image: Image.Image, line: Line, outline: np.ndarray) -> Cover | None:
    line = on_its_ink(image, line, outline)
    pixels = line.strip(image)
    thing = mask_strip(line, outline)
    colours = colours_of(pixels, line.margin, thing)
    seen = colours and separated(pixels, colours, thing, mask_strip(line, vicinity_of(outline)))
    if not seen:
        return None

    # Marks on the object guide the warp only where they continue a letter.
    sure_ink = ndimage.binary_propagation(seen.clear_ink, mask=seen.ink)
    letters = restored(line, sure_ink, unknown=widened(seen.thing | seen.ink & ~sure_ink, 1))
    on_letters = widened(letters > 0.5, 3)
    clear_letters = letters * ~widened(seen.thing | thing, 2)
    if clear_letters[widened(seen.ink, 3)].sum() <= LEAST_FIT * clear_letters.sum():
        return None

    on_top = seen.ink_on_thing() & on_letters
    overlap = widened(seen.thing, 2) & ~seen.ink | widened(on_top, 1)
    boldness = (seen.clear_ink & on_letters).sum() / clear_letters.sum()  # of the real letters, against the restored
    amounts = [letters.sum(), letters[overlap].sum(), letters[seen.thing].sum(), on_top.sum() / max(boldness, 0.1)]
    return Cover(*(float(amount) / line.scale**2 for amount in amounts))
