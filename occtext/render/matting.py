"""From a hard outline to a soft edge that holds none of the ground that the object was drawn on."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from occtext.evaluation.ink import LEAST_CONTRAST, distance

from .artwork import Artwork

EDGE = 2
"""In pixels: how far the true edge may lie from the outline."""
LEAST_PIECE = 0.2
"""Of the largest piece. A smaller one is a scrap of lettering."""
MOST_SHARPENING = 4
SURROUNDINGS = 8
LEAST_CHROMA = 40
"""Of a ground that tells a hole from a highlight or a shadow, as white and black do not."""
MOST_OPEN_GROUND = 0.5
MOST_ENCLOSED_GROUND = 0.06
"""Of an outline. With more, the object itself has the ground's colour."""


@dataclass(frozen=True, eq=False)
class Cutout:
    colours: Image.Image
    """In sRGB. Beyond the object they repeat its nearest, so that resampling brings in nothing else."""
    alpha: np.ndarray
    """From 0 to 1."""

    @property
    def extent(self) -> np.ndarray:
        """The object's two corners, as (x, y)."""
        points = np.argwhere(self.alpha)[:, ::-1]
        return np.array([points.min(0), points.max(0) + 1])

    @property
    def shape(self) -> np.ndarray:
        (left, top), (right, bottom) = self.extent
        return self.alpha[top:bottom, left:right]

    def share_against(self, mask: np.ndarray) -> float:
        """Of its edge, the share that lies at the mask's edge, or beyond."""
        solid = self.alpha > 0.5
        edge = solid & ~ndimage.binary_erosion(solid)
        return float((edge & ~ndimage.binary_erosion(mask, iterations=SURROUNDINGS)).sum() / edge.sum())

    def patch(self, corners: np.ndarray, artwork: Artwork) -> tuple[np.ndarray, int, int]:
        """Its RGBA when it is stretched between those corners of the artwork, and the left and top of that."""
        scale = (corners[1] - corners[0]) / self.colours.size
        low, high = (corners[0] + self.extent * scale).round().astype(int)
        low = low.clip(0, np.subtract(artwork.size, 1))
        high = high.clip(low + 1, artwork.size)
        size = (high - low).tolist()
        source = ((np.array([low, high]) - corners[0]) / scale).clip(0, self.colours.size).ravel().tolist()

        colours = artwork.in_own_colours(self.colours).resize(size, Image.Resampling.LANCZOS, source)
        alpha = np.asarray(Image.fromarray(self.alpha).resize(size, Image.Resampling.BICUBIC, source))
        sharpening = np.sqrt(scale.mean()).clip(1, MOST_SHARPENING)  # or an enlarged edge would be a haze
        alpha = (0.5 + (alpha - 0.5) * np.float32(sharpening)).clip(0, 1)
        patch = np.dstack([np.asarray(colours), (alpha * 255).round().astype(np.uint8)])
        return patch.astype(artwork.pixels.dtype) * (artwork.white // 255), int(low[0]), int(low[1])


def matte(image: Image.Image, outline: np.ndarray) -> Cutout:
    """Near the outline, a pixel's alpha is where its colour lies between the ground's and the object's beside it."""
    pixels = np.asarray(image, np.float32)
    depth = ndimage.distance_transform_edt(outline)
    is_spine = outline & (depth == ndimage.maximum_filter(depth, 3))  # all that a thin part has for a core
    is_core = (depth > EDGE) | is_spine
    is_ground = ndimage.distance_transform_edt(~outline) > EDGE
    colours = nearest(pixels, is_core)
    ground = nearest(pixels, is_ground)

    way = colours - ground
    contrast = np.linalg.norm(way, axis=-1)
    by_colour = (((pixels - ground) * way).sum(-1) / np.maximum(contrast, 1) ** 2).clip(0, 1)
    by_outline = ndimage.gaussian_filter(outline.astype(np.float32), EDGE / 2)
    trust = (contrast / LEAST_CONTRAST / 4).clip(0, 1)
    alpha = trust * np.minimum(by_colour, 2 * by_outline) + (1 - trust) * by_outline
    alpha = ndimage.gaussian_filter(np.where(is_core, 1, alpha * ~is_ground), 0.6)
    alpha = (0.5 + (alpha - 0.5) * 1.5).clip(0, 1)
    return Cutout(Image.fromarray(colours.astype(np.uint8)), alpha.astype(np.float32))


def nearest(pixels: np.ndarray, region: np.ndarray) -> np.ndarray:
    """For each pixel, the colour of the region's nearest."""
    return pixels[tuple(ndimage.distance_transform_edt(~region, return_distances=False, return_indices=True))]


def without_ground(image: Image.Image, outline: np.ndarray) -> np.ndarray:
    """A segmenter leaves some in a handle, and between thin parts. A plain, coloured ground shows where."""
    pixels = np.asarray(image, np.float32)
    away = ndimage.distance_transform_edt(~outline)
    around = (away > EDGE) & (away < SURROUNDINGS)
    ground = np.median(pixels[around], axis=0)
    is_ground = distance(pixels, ground) < LEAST_CONTRAST
    if is_ground[around].mean() < 0.5 or np.ptp(ground) < LEAST_CHROMA:
        return outline
    is_open = ndimage.binary_propagation(is_ground & ~outline, mask=is_ground)
    for region, most in ((is_open, MOST_OPEN_GROUND), (is_ground, MOST_ENCLOSED_GROUND)):
        if region[outline].mean() < most:
            outline = outline & ~region
    return outline


def without_scraps(region: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(region)
    areas = np.bincount(labels[region], minlength=1)
    return region & (areas >= LEAST_PIECE * areas.max())[labels]
