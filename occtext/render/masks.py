"""A user's mask: white is where the occluder may appear."""

import math

import numpy as np
from PIL import Image

from occtext.core.errors import InputError, note
from occtext.core.readers.picture_reader import as_shown

from .figures import spread

Mask = Image.Image | np.ndarray
"""A picture, or a boolean for each pixel or each token."""

ASPECT_TOLERANCE = 0.05


def fitted_mask(mask: Mask, size: tuple[int, int]) -> Image.Image:
    """In black and white, and at the picture's size."""
    if isinstance(mask, np.ndarray) and mask.dtype == bool and mask.ndim == 2:
        mask = from_booleans(mask, size)
    if not isinstance(mask, Image.Image):
        raise InputError("a mask is a PIL image, or rows of booleans such as `picture.mask`")
    if not math.isclose(mask.width / mask.height, size[0] / size[1], rel_tol=ASPECT_TOLERANCE):
        note(f"the mask is {mask.width}x{mask.height}, and is stretched to the picture's {size[0]}x{size[1]}")
    levels = as_shown(mask, ground="black").convert("L").resize(size, Image.Resampling.BOX)
    fitted = levels.point(lambda level: 255 * (level > 127))
    if not fitted.getbbox():
        raise InputError("the mask has no white for the occluder to appear in")
    return fitted


def from_booleans(mask: np.ndarray, size: tuple[int, int]) -> Image.Image:
    for side in (1, 2, 4, 8, 16, 32):
        if mask.shape == (math.ceil(size[1] / side), math.ceil(size[0] / side)):
            return spread(mask, side, size)
    raise InputError(f"a mask of {mask.shape} booleans is not for a picture of {size[0]}x{size[1]}")
