"""Where `layered` puts the object. Points are (x, y), in pixels."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from occtext.core.records import Box
from occtext.core.settings import PLACES, LayerSettings
from occtext.engine.backbone.autoencoder import Grid, pack

from .steering import AUTOMATIC, PULL_REACH, Place

FILL = 0.64
"""The share of its mask's width that an object is expected to take."""
STEEPNESS = 0.4
"""Of the way in at a corner. From the side, it may come a whole letter further before it meets the next."""
OVERSHOOT = 0.6
"""In letters: it is aimed this far past its reach, since objects shy away from lettering."""
MOST_POINTS = 5000


def side_for(place: str, seed: int) -> str:
    return AUTOMATIC[seed % len(AUTOMATIC)] if place == "auto" else place


def in_box(box: Box, size: tuple[int, int], grid: Grid, token_side: int) -> Place:
    """Every token that the box touches may be drawn in."""
    low, high = np.reshape(box, (2, 2)) * size
    offsets = np.abs(centres(grid, token_side) - (low + high) / 2)
    half = (high - low) / 2
    mask = (offsets < half + token_side / 2).all(1)
    return Place.around(mask, np.linalg.norm(offsets / np.maximum(half, token_side), axis=1))


def on_lettering(ink: np.ndarray, text: str, side: str, settings: LayerSettings, grid: Grid) -> Place:
    """`ink` has a boolean for each pixel."""
    token_side = len(ink) // grid[0]
    points = np.argwhere(ink)[:, ::-1] + 0.5
    points = points[:: 1 + len(points) // MOST_POINTS]
    way = np.array(PLACES[side])
    mask_radius = settings.size / 2 * min(ink.shape)
    radius = FILL * mask_radius
    is_at_an_end = bool(way[0])
    share = (settings.reach + OVERSHOOT * is_at_an_end) / len("".join(text.split()))
    centre = reaching_in(points, way, radius, share, extent=np.array(ink.shape[::-1]))

    distance = np.linalg.norm(centres(grid, token_side) - centre, axis=1)
    place = Place.around(distance < max(mask_radius, token_side), distance / (PULL_REACH * radius))
    if not is_at_an_end:
        return place
    letter_width = np.ptp(points[:, 0]) / max(map(len, text.splitlines()))
    return replace(place, held=letters_beyond(points, way[0] * settings.reach * letter_width, grid, token_side))


def reaching_in(points: np.ndarray, way: np.ndarray, radius: float, share: float, extent: np.ndarray) -> np.ndarray:
    """The centre of a disc that comes in from that side of the points, until it holds this share of them."""
    low = points.min(0)
    high = points.max(0)
    edge = (low + high) / 2 + way * (high - low) / 2
    outwards = way * (1, STEEPNESS)
    path = edge + np.linspace(radius, -radius, 65)[:, None] * outwards / max(np.hypot(*outwards), 1e-9)
    path = np.minimum(np.maximum(path, radius), extent - radius)
    within = (cdist(path, points) < radius).mean(1)
    return path[np.abs(np.maximum.accumulate(within) - share).argmin()]


def letters_beyond(points: np.ndarray, free: float, grid: Grid, token_side: int) -> Tensor:
    """The line of lettering but for so many pixels at its right end, or if negative at its left, by latent pixel."""
    rows, columns = grid
    x, y = centres((2 * rows, 2 * columns), token_side // 2).T
    (left, top), (right, bottom) = points.min(0), points.max(0)
    is_beyond = x < right - free if free > 0 else x > left - free
    is_in_line = (top - token_side / 5 < y) & (y < bottom + token_side / 5)
    return pack(torch.from_numpy(is_beyond & is_in_line).view(1, 2 * rows, 2 * columns))


def centres(grid: Grid, side: int) -> np.ndarray:
    """Of the squares of this side, row by row."""
    return (np.indices(grid).reshape(2, -1)[::-1].T + 0.5) * side
