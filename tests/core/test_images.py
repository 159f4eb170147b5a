"""A picture is read as a viewer shows it, or refused by name."""

import io

import numpy as np
import pytest
from helpers import largest_difference
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from occtext.core.errors import InputError
from occtext.core.readers.picture_reader import read_picture

GREY = Image.linear_gradient("L").resize((48, 32))


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return io.BytesIO(file.getvalue())


def inked(colour):
    layer = Image.new("RGBA", GREY.size, colour)
    layer.putalpha(GREY)
    return layer


def turned():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(GREY.transpose(Image.Transpose.ROTATE_90), exif=exif)


@pytest.mark.parametrize(
    "file",
    [
        saved(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)),
        saved(Image.fromarray(np.asarray(GREY).astype(np.float32) / 255), "TIFF"),
        saved(GREY.convert("CMYK"), "JPEG", quality=100),
        saved(GREY.convert("P"), "GIF"),
        saved(GREY.convert("RGB"), icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()),
        saved(GREY, icc_profile=b"damaged"),
        saved(inked("white")),
        turned(),
    ],
    ids=["16 bits", "floats", "CMYK", "palette", "colour profile", "damaged profile", "white on nothing", "turned"],
)
def test_every_form_gives_the_same_picture(file):
    assert largest_difference(read_picture(file), GREY.convert("RGB")) <= 2


def test_dark_ink_on_nothing_is_shown_on_white():
    assert largest_difference(read_picture(saved(inked("black"))), GREY.point(lambda v: 255 - v).convert("RGB")) <= 1


def test_a_colour_profile_is_applied():
    """One whose red and blue have changed places."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    assert read_picture(saved(Image.new("RGB", (4, 4), "red"), icc_profile=swapped)).getpixel((0, 0)) == (0, 0, 255)


@given(st.sampled_from(["PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF"]), st.floats(0, 0.7))
def test_a_file_that_is_cut_short_is_refused(kind, share):
    content = saved(GREY.convert("RGB"), kind).getvalue()
    with pytest.raises(InputError):
        read_picture(io.BytesIO(content[: int(share * len(content))]))


def test_a_picture_past_the_limit_is_refused_by_its_header():
    with pytest.raises(InputError, match="larger than the limit"):
        read_picture(io.BytesIO(saved(Image.new("1", (12_000, 12_000))).getvalue()[:100]))
