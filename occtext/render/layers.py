"""A picture as a base and an object on it."""

import io
import struct
from dataclasses import dataclass, field, replace

import numpy as np

from .artwork import Artwork

PSD_MAX_SIDE = 30_000


@dataclass(frozen=True, eq=False)
class Layers:
    base: Artwork
    patch: np.ndarray = field(repr=False)
    """The object's RGBA, within the picture, and in the base's colours and depth."""
    left: int
    top: int
    name: str

    @property
    def window(self) -> tuple[slice, slice]:
        rows, columns, _ = self.patch.shape
        return slice(self.top, self.top + rows), slice(self.left, self.left + columns)

    @property
    def object(self) -> Artwork:
        """At the picture's size, so that it needs no aligning."""
        pixels = np.zeros((*self.base.pixels.shape[:2], 4), self.patch.dtype)
        pixels[self.window] = self.patch
        return replace(self.base, pixels=pixels)

    @property
    def flattened(self) -> Artwork:
        """Only pixels that the object covers are written to."""
        pixels = self.base.pixels.copy()
        under = pixels[self.window]
        alpha = self.patch[..., 3]
        is_opaque = alpha == self.base.white
        is_edge = (alpha > 0) & ~is_opaque
        np.copyto(under, self.patch[..., : under.shape[2]], where=is_opaque[..., None])
        under[is_edge] = over(self.patch[is_edge] / self.base.white, under[is_edge] / self.base.white, self.base.white)
        return replace(self.base, pixels=pixels)

    def psd(self) -> bytes:
        from psd_tools import PSDImage
        from psd_tools.constants import Resource
        from psd_tools.psd.image_resources import ImageResource

        document = PSDImage.fromarray(self.flattened.pixels)
        document.create_pixel_layer_from_array(self.base.pixels, name="base")
        document.create_pixel_layer_from_array(self.patch, name=self.name[:255], top=self.top, left=self.left)
        resources = {Resource.ICC_PROFILE: self.base.profile, Resource.RESOLUTION_INFO: resolution(self.base.dpi)}
        for key, data in resources.items():
            if data:
                document.image_resources[key] = ImageResource(key=key, data=data)
        content = io.BytesIO()
        document.low_level.write(content)  # `save` would flatten the layers again, which takes most of its time
        return content.getvalue()


def over(upper: np.ndarray, lower: np.ndarray, white: int) -> np.ndarray:
    """Porter and Duff's, for rows of colours from 0 to 1. The lower ones may lack alpha."""
    upper_alpha = upper[:, 3:]
    lower_alpha = (lower[:, 3:] if lower.shape[1] == 4 else 1) * (1 - upper_alpha)
    alpha = upper_alpha + lower_alpha
    colours = (upper[:, :3] * upper_alpha + lower[:, :3] * lower_alpha) / alpha
    return (np.hstack([colours, alpha])[:, : lower.shape[1]] * white).round()


def resolution(dpi: tuple[float, float] | None) -> bytes | None:
    """For each axis: dots an inch in 16.16 fixed point, and inches as the units to show."""
    return dpi and b"".join(struct.pack(">IHH", round(min(float(dots), 30_000) * 2**16), 1, 1) for dots in dpi)
