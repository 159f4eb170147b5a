"""A user's own picture: its pixels as they are, and views of it as a screen shows them."""

import hashlib
import io
import struct
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps

from occtext.core.errors import InputError
from occtext.core.png_chunks import Chunks, leading_chunks, with_chunks
from occtext.core.readers.picture_reader import (
    as_shown,
    contrasting_ground,
    in_eight_bits,
    in_srgb,
    opened,
    profile_space,
)

Edges = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

MAX_FILE_BYTES = 1_000_000_000
COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP")
METRES_AN_INCH = 0.0254
USUAL_TIFF: dict[int, tuple[object, ...]] = {
    ExifTags.Base.PlanarConfiguration: (1,),
    ExifTags.Base.PhotometricInterpretation: (1, 2),
    ExifTags.Base.ExtraSamples: ((2,),),
}
"""OpenCV misreads 16 bits with any other values, and says nothing."""
NOT_RGB = {"CMYK": "CMYK", "LAB": "Lab", "F": "floating point", "I": "32-bit grey"}


@dataclass(frozen=True, eq=False)
class Artwork:
    pixels: np.ndarray = field(repr=False)
    """Upright, as (row, column, RGB or RGBA), in 8 or 16 bits."""
    name: str = ""
    profile: bytes | None = field(default=None, repr=False)
    dpi: tuple[float, float] | None = None
    colour_chunks: Chunks = field(default_factory=dict, repr=False)
    converted_from: str = ""
    """Its file's kind of colour, if a PNG with a coloured object cannot have that. The pixels are then in sRGB."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Its name is its path within the current folder, and no more: a PNG will hold it."""
        with opened(path):
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
        place = path.parent.resolve() / path.name
        name = place.relative_to(Path.cwd()).as_posix() if place.is_relative_to(Path.cwd()) else path.name
        return cls.decode(path.read_bytes(), name)

    @classmethod
    def decode(cls, content: bytes, name: str) -> Self:
        with opened(io.BytesIO(content), name) as image:
            deep = deep_pixels(content, image) if is_deep(image) and not foreign_colour(image) else None
            return cls.of(image, name, deep, leading_chunks(content, COLOUR_CHUNKS))

    @classmethod
    def of(
        cls, image: Image.Image, name: str = "", pixels: np.ndarray | None = None, colour_chunks: Chunks | None = None
    ) -> Self:
        profile = image.info.get("icc_profile")
        dpi = image.info.get("dpi")
        upright = in_eight_bits(ImageOps.exif_transpose(image))
        if foreign := foreign_colour(image):
            colours = in_srgb(upright, profile)
            if upright.has_transparency_data:
                colours.putalpha(upright.convert("RGBA").getchannel("A"))
            return cls(np.asarray(colours), name, dpi=dpi, converted_from=foreign)
        if pixels is None:
            pixels = np.asarray(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))
        return cls(pixels, name, profile if profile_space(profile) == "RGB" else None, dpi, colour_chunks or {})

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def white(self) -> int:
        return int(np.iinfo(self.pixels.dtype).max)

    @cached_property
    def digest(self) -> str:
        """Of what it shows, so that a copy in another lossless format is the same picture."""
        content = hashlib.sha256(np.ascontiguousarray(self.pixels).data)
        content.update(repr(self.size).encode() + (self.profile or b""))
        return content.hexdigest()[:20]

    @cached_property
    def image(self) -> Image.Image:
        """In 8 bits, which are all that Pillow holds."""
        image = Image.fromarray(self.pixels if self.white == 255 else (self.pixels >> 8).astype(np.uint8))
        image.info = {key: value for key, value in {"icc_profile": self.profile, "dpi": self.dpi}.items() if value}
        return image

    def reduced(self, longest: int) -> Image.Image:
        """With its profile and its transparency."""
        return self.image.resize(
            self.size_within(min(longest, max(self.size))), Image.Resampling.LANCZOS, reducing_gap=2
        )

    @cached_property
    def ground(self) -> str:
        """What its transparent parts are shown on."""
        if self.image.mode != "RGBA":
            return "white"
        small = self.reduced(512)
        return contrasting_ground(small.convert("RGB"), small.getchannel("A"))

    def view(self, edges: Edges, size: tuple[int, int]) -> Image.Image:
        """That part in sRGB, at this size. Where it reaches past the picture, the picture's edge is repeated."""
        corners = np.reshape(edges, (2, 2))
        inside = corners.clip(0, self.size)
        low, high = ((inside - corners[0]) * size / (corners[1] - corners[0])).round().astype(int)
        high = np.maximum(high, low + 1)
        part = self.image.resize((high - low).tolist(), Image.Resampling.LANCZOS, inside.ravel().tolist(), 2)
        beyond = np.maximum(0, size - high)
        shown = np.asarray(as_shown(part, self.ground))
        padded = np.pad(shown, [(low[1], beyond[1]), (low[0], beyond[0]), (0, 0)], "edge")
        return Image.fromarray(padded[: size[1], : size[0]])

    def whole_view(self, longest: int) -> Image.Image:
        return self.view((0, 0, *self.size), self.size_within(longest))

    def size_within(self, longest: int) -> tuple[int, int]:
        width, height = (max(1, round(side * longest / max(self.size))) for side in self.size)
        return width, height

    def in_own_colours(self, srgb: Image.Image) -> Image.Image:
        if not self.profile:
            return srgb
        own = ImageCms.ImageCmsProfile(io.BytesIO(self.profile))
        converted = ImageCms.profileToProfile(srgb, ImageCms.createProfile("sRGB"), own)
        assert converted
        return converted

    def png(self) -> bytes:
        import cv2

        chunks = dict(self.colour_chunks)
        if self.profile:
            chunks[b"iCCP"] = b"ICC Profile\0\0" + zlib.compress(self.profile)
        if self.dpi:
            chunks[b"pHYs"] = struct.pack(">IIB", *(round(float(dots) / METRES_AN_INCH) for dots in self.dpi), 1)
        _, content = cv2.imencode(".png", swap_red_and_blue(self.pixels), [cv2.IMWRITE_PNG_COMPRESSION, 2])
        return with_chunks(content.tobytes(), chunks)


ArtworkSource = str | Path | Image.Image | Artwork


def as_artwork(source: ArtworkSource) -> Artwork:
    if isinstance(source, str | Path):
        return Artwork.read(Path(source).expanduser())
    if isinstance(source, Image.Image):
        return Artwork.of(source)
    if isinstance(source, Artwork):
        return source
    raise InputError(f"an image is a path or a PIL image, not a {type(source).__name__}")


def foreign_colour(image: Image.Image) -> str:
    has_grey_profile = image.getbands()[0] in "LI" and profile_space(image.info.get("icc_profile")) == "GRAY"
    return NOT_RGB.get(image.mode, "grey with a profile" if has_grey_profile else "")


def is_deep(image: ImageFile.ImageFile) -> bool:
    if image.format == "PNG":
        return ";16" in str(image.tile[0].args)
    return 16 in getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, ())


def deep_pixels(content: bytes, image: Image.Image) -> np.ndarray:
    """Pillow would keep only the upper 8 of each 16 bits."""
    import cv2

    tags = getattr(image, "tag_v2", {})
    if any(tags.get(tag, usual[0]) not in usual for tag, usual in USUAL_TIFF.items()):
        raise InputError("a 16-bit TIFF is not read with separate planes or premultiplied alpha: save it as a PNG")
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype != np.uint16:
        raise InputError("its 16 bits cannot be read: save it as a PNG")
    planes = [pixels] * 3 if pixels.ndim == 2 else list(np.moveaxis(swap_red_and_blue(pixels), -1, 0))
    if pixels.ndim == 2 and "transparency" in image.info:
        planes.append(np.uint16(65535) * (pixels != image.info["transparency"]))
    is_turned_already = image.format == "TIFF"
    orientation = 1 if is_turned_already else image.getexif().get(ExifTags.Base.Orientation, 1)
    return np.dstack([turned_upright(plane, orientation) for plane in planes])


def turned_upright(plane: np.ndarray, orientation: int) -> np.ndarray:
    image = Image.fromarray(plane)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    """OpenCV has them the other way round."""
    import cv2

    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
