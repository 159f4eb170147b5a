"""Pictures as designers have them."""

import io
import struct

import numpy as np
from PIL import Image, ImageCms, ImageDraw, ImageFont

from occtext.core.raster import read_font

TINY = {"size": "64x64", "steps": 6, "mask.cutoff": 1, "layer.steps": 2}
TINY_FLAGS = ["render", "--model=mini", *(f"--set={name}={value}" for name, value in TINY.items())]
BOX = (0.5, 0.25, 0.9, 0.75)
AT = f"--at={','.join(map(str, BOX))}"


def noise(channels=3, dtype=np.uint8, size=(150, 100)):
    """No codec or resampling leaves it as it is."""
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (*size[::-1], channels), dtype)


def poster(lines, size=(640, 480)):
    """`lines` have a text, a font size and a centre. The last one's ink comes too."""
    image = Image.new("RGB", size, "#f5afbe")
    for text, points, centre in lines:
        ink = Image.new("L", size)
        ImageDraw.Draw(ink).text(centre, text, 255, ImageFont.truetype(io.BytesIO(read_font(None)), points), "mm")
        image.paste("#203050", mask=ink)
    return image, np.asarray(ink) / 255


def red_and_blue_swapped():
    """An RGB profile whose effect cannot be missed."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    struct.pack_into("4s", profile, red, b"bXYZ")
    struct.pack_into("4s", profile, blue, b"rXYZ")
    return bytes(profile)
