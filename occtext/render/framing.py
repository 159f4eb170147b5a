"""The geometry of an object on a user's picture. Boxes are two corners of (x, y), in the picture's pixels."""

from dataclasses import dataclass

import numpy as np

from occtext.core.records import Box
from occtext.core.settings import PLACES, FluxSettings

from .artwork import Edges
from .matting import Cutout
from .own_lettering import OwnLettering

FILL = 0.64
"""The share of its mask's width that an object is expected to take."""
NARROWEST_MASK = 2 / 3
MASK_OF_LAYER = 0.74
"""Of `layer.size`. With no lettering to avoid, a second object would find room in the whole."""
OFF_CENTRE = (0.85, 0.6)
"""How far towards the frame's edge the mask lies, so that the frame shows the middle of the picture."""
LINES_HIGH = 1.7
SHORTER_SIDES = (0.15, 0.42)
"""An object's width is `LINES_HIGH` lines of its lettering, within these shares of the picture's shorter side."""
BANNER_SHARE = 0.1
"""Of the longer side, which it may always take if it fits."""
HIDDEN_OF_REACH = 0.6
"""The share of the letters within its reach that it hides."""
STEEPNESS = 0.5
"""Of the way in at a corner."""
STOPS = 97
MARGIN = 0.02


@dataclass(frozen=True)
class Frame:
    """The part of the picture that the model sees."""

    edges: Edges
    mask: Box
    """Where the model may draw, as fractions of the frame."""


def frame_about(box: np.ndarray, fill: float, picture: tuple[int, int], settings: FluxSettings) -> Frame:
    """For an object that takes `fill` of its mask."""
    mask = (box[1] - box[0]) / fill
    mask = np.maximum(mask, NARROWEST_MASK * mask.max())
    size = np.array(settings.size) * mask.max() / (MASK_OF_LAYER * settings.layer.size * min(settings.size))
    centre = box.mean(0)
    outwards = np.where(2 * centre > picture, 1, -1)
    low = centre - size / 2 - outwards * OFF_CENTRE * (size - mask) / 2
    left, top, right, bottom = np.concatenate([np.floor(low), np.ceil(low + size)]).astype(int).tolist()
    x0, y0, x1, y1 = ((np.array([centre - mask / 2, centre + mask / 2]) - low) / size).clip(0, 1).ravel().tolist()
    return Frame((left, top, right, bottom), (x0, y0, x1, y1))


def fitted(cutout: Cutout, box: np.ndarray) -> np.ndarray:
    """The edges over which to stretch the cutout, for its object to just fill the box."""
    extent = cutout.extent
    scale = ((box[1] - box[0]) / (extent[1] - extent[0])).min()
    low = box.mean(0) - extent.mean(0) * scale
    return np.array([low, low + np.multiply(cutout.colours.size, scale)])


def box_on(
    lettering: OwnLettering, side: str, reach: float, picture: tuple[int, int], shape: np.ndarray | None = None
) -> np.ndarray:
    """It comes in from that side until it hides enough. `shape` is the object's alpha, if it is drawn already."""
    if shape is None:
        shape = np.hypot(*np.ogrid[-1:1:64j, -1:1:64j]) < 1
    least, most = np.multiply(SHORTER_SIDES, min(picture))
    most = np.clip(BANNER_SHARE * max(picture), most, 0.9 * min(picture))
    width = np.clip(LINES_HIGH * lettering.height, least, most)
    scale = width / max(shape.shape)
    half = np.array(shape.shape[::-1]) * scale / 2

    path = path_in(lettering.ink, np.array(PLACES[side]), width)
    inset = half + MARGIN * min(picture)
    centres = np.vstack([path.clip(inset, picture - inset), path])
    hidden = np.array([covered(shape, (lettering.ink - centre + half) / scale) for centre in centres])
    wanted = HIDDEN_OF_REACH * reach / lettering.letters
    off_the_picture = np.abs(centres - centres.clip(inset, picture - inset)).max(1) / width
    depth = np.tile(np.linspace(0, 0.5, STOPS), 2)  # of two places that hide as much, the outer
    centre = centres[np.argmin(np.abs(hidden / wanted - 1) + 2 * off_the_picture + depth)]
    return np.array([centre - half, centre + half])


def path_in(ink: np.ndarray, way: np.ndarray, width: float) -> np.ndarray:
    """From outside, through the ink that lies furthest that way."""
    low = ink.min(0)
    high = ink.max(0)
    corner = (low + high) / 2 + way * (high - low) / 2
    outwards = way * (1, STEEPNESS)
    outwards /= max(np.hypot(*outwards), 1e-9)
    return corner + np.linspace(width, -width, STOPS)[:, None] * outwards


def covered(shape: np.ndarray, points: np.ndarray) -> float:
    """The share of the points that it hides."""
    is_within = ((points >= 0) & (points < shape.shape[::-1])).all(1)
    x, y = points[is_within].astype(int).T
    return float(shape[y, x].sum() / len(points))
