"""The one reader of pictures. Whatever a file holds, what comes out is what a viewer shows."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps

from occtext.core.errors import InputError

FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
MAX_PIXELS = 128_000_000
COLOUR_SPACES = {"L": "GRAY", "LA": "GRAY", "CMYK": "CMYK"}
LOST_ON_WHITE = 0.9
"""The mean brightness from which a transparent picture is shown on black instead."""


@contextmanager
def opened(source: Path | IO[bytes], name: object = None) -> Iterator[ImageFile.ImageFile]:
    """Only the header is read at first. Whatever then goes wrong with the file is an `InputError` that names it."""
    name = name or source
    too_large = f"it is larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(source, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(too_large)
            yield image
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except Image.DecompressionBombError:
        raise InputError(f"{name}: {too_large}") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is damaged, or is none of {', '.join(FORMATS)}") from None
    except Exception as error:  # a damaged file fails anywhere in its decoder
        raise InputError(f"cannot read the picture {name}: {getattr(error, 'strerror', None) or error}") from None


def read_picture(source: Path | IO[bytes], ground: str | None = None) -> Image.Image:
    with opened(source) as image:
        return as_shown(image, ground)


def as_shown(image: Image.Image, ground: str | None = None) -> Image.Image:
    """Upright, in 8-bit sRGB, and laid on the `ground`: by default white, unless the picture would vanish on it."""
    profile = image.info.get("icc_profile")
    image = in_eight_bits(ImageOps.exif_transpose(image))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    colours = in_srgb(image, profile)
    if alpha is None:
        return colours
    backdrop = Image.new("RGB", image.size, ground or contrasting_ground(colours, alpha))
    return Image.composite(colours, backdrop, alpha)


def is_as_shown(image: Image.Image) -> bool:
    """Whether every decoder and browser makes the same of this file."""
    is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    is_plain = image.mode in ("RGB", "L") and not image.has_transparency_data and not image.info.get("icc_profile")
    return image.format in ("PNG", "JPEG", "WEBP") and is_upright and is_plain


def in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deeper values."""
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if values.min() < 0 or values.max() > white:
        raise InputError(f"the picture's values lie outside 0 to {white}, so white is not known")
    grey = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]).convert("L"))
    return grey


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    colours = image.convert("RGBA").convert("RGB") if image.has_transparency_data else image.convert("RGB")
    colours.info = {}
    space = profile_space(profile)
    if not profile or space != COLOUR_SPACES.get(image.mode, "RGB"):  # a viewer ignores one for other channels
        return colours
    own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    source = colours if space == "RGB" else image.convert(image.mode.removesuffix("A"))
    converted = ImageCms.profileToProfile(source, own, ImageCms.createProfile("sRGB"), outputMode="RGB")
    assert converted
    converted.info = {}
    return converted


def profile_space(profile: bytes | None) -> str | None:
    """RGB, GRAY or CMYK. A viewer ignores a profile that is damaged."""
    try:
        return ImageCms.ImageCmsProfile(io.BytesIO(profile or b"")).profile.xcolor_space.strip()
    except OSError:
        return None


def contrasting_ground(colours: Image.Image, alpha: Image.Image) -> str:
    opacity = np.asarray(alpha)
    if not opacity.any():
        return "white"
    brightness = np.average(np.asarray(colours.convert("L")), weights=opacity) / 255
    return "black" if brightness >= LOST_ON_WHITE else "white"


def png(image: Image.Image, compress_level: int = -1) -> bytes:
    content = io.BytesIO()
    image.save(content, "PNG", compress_level=compress_level)
    return content.getvalue()
