"""From two attention maps to the hard fusion mask (III-D, III-E). Arrays are (row, column) of tokens."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from occtext.core.settings import MaskSettings

EIGHT_CONNECTED = np.ones((3, 3), bool)


@dataclass(frozen=True)
class Layout:
    """What Pass A finds."""

    text: np.ndarray
    band: np.ndarray
    object: np.ndarray
    mask: np.ndarray
    fallback: bool

    def maps(self) -> dict[str, np.ndarray]:
        return {"text": self.text, "band": self.band, "object": self.object, "mask": self.mask}


def derive_layout(text: np.ndarray, obj: np.ndarray, gate: np.ndarray | None, settings: MaskSettings) -> Layout:
    """`gate` is the glyph support, which the variants without a glyph prior lack."""
    side = min(text.shape)
    text = unit_range(text)
    obj = unit_range(obj)

    support = 0 if gate is None else settings.glyph_support * gate
    band = unit_range(ndimage.gaussian_filter(text + support, settings.band_blur * side))  # Eq. 8
    distance = distance_from_centre(band)
    anchor = np.exp(-0.5 * (distance / (settings.anchor_width * side)) ** 2)

    weighted = obj * band * (1 - settings.anchor_weight + settings.anchor_weight * anchor)  # Eq. 11
    candidate = unit_range(ndimage.gaussian_filter(weighted, settings.smoothing, radius=1))
    mask = nearest_component(candidate > settings.threshold, distance)

    fallback = not mask.any() or mask.mean() < settings.min_area or obj[mask].max() < settings.min_attention
    if fallback:
        centred = anchor * band if band.any() else anchor
        mask = centred >= settings.fallback_threshold * centred.max()
    mask = ndimage.maximum_filter(mask, size=2 * round(settings.dilation * side) + 1)  # Eq. 12
    return Layout(text, band, obj, mask, bool(fallback))


def unit_range(values: np.ndarray) -> np.ndarray:
    """Min-max scaling. A map that is flat but for rounding says nothing, and becomes zero."""
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 1e-6 * np.abs(values).max() else np.zeros_like(values)


def distance_from_centre(band: np.ndarray) -> np.ndarray:
    core = band * (band > 0.5) if band.any() else np.ones_like(band)
    row, column = ndimage.center_of_mass(core)
    rows, columns = np.indices(band.shape)
    return np.hypot(rows - row, columns - column)


def nearest_component(region: np.ndarray, distance: np.ndarray) -> np.ndarray:
    labels, count = ndimage.label(region, EIGHT_CONNECTED)
    if count == 0:
        return region
    return labels == 1 + np.argmin(ndimage.minimum(distance, labels, range(1, count + 1)))
