"""An object on a picture of the user's own, and layers."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from artworks import AT, BOX, TINY, TINY_FLAGS, noise, poster, red_and_blue_swapped
from helpers import REQUEST, largest_difference
from PIL import ExifTags, Image, ImageDraw, ImageOps, PngImagePlugin
from psd_tools import PSDImage

from occtext import Renderer
from occtext.cli import main
from occtext.errors import InputError, NoObjectError
from occtext.render.artwork import Artwork
from occtext.render.compositing import TRIES, Drawn, best_of
from occtext.render.matting import matte, without_ground

pytestmark = pytest.mark.filterwarnings("ignore:the object was drawn")
ON_ART = [*TINY_FLAGS, "--occluder=cup", AT]


@pytest.fixture(scope="module")
def tiny():
    return Renderer("mini", TINY)


def stored(path):
    """Every bit, by another way than the product's."""
    pixels = cv2.imread(path, cv2.IMREAD_UNCHANGED)
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def turned():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return exif


def save_as(name):
    """The file, and the pixels that must come out of it."""
    if name.startswith("deep"):
        pixels = noise(4 if "alpha" in name else 3, np.uint16)
        cv2.imwrite(name, pixels[..., [2, 1, 0, 3][: pixels.shape[2]]])
        return pixels
    if name == "grey-deep-turned.png":
        pixels = noise(1, np.uint16)
        Image.fromarray(pixels[..., 0]).save(name, exif=turned())
        return np.rot90(pixels, -1).repeat(3, 2)
    rgb = Image.fromarray(noise())
    image, options = {
        "rgba.png": (Image.fromarray(noise(4)), {}),
        "grey.png": (rgb.convert("L"), {}),
        "palette.png": (rgb.quantize(16), {"transparency": 3}),
        "turned.jpg": (rgb, {"exif": turned()}),
    }[name]
    image.save(name, **options)
    upright = ImageOps.exif_transpose(Image.open(name))
    return np.asarray(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))


@pytest.mark.parametrize(
    "name",
    ["rgba.png", "grey.png", "palette.png", "turned.jpg", "deep.tif", "deep-alpha.png", "grey-deep-turned.png"],
)
def test_only_the_objects_pixels_change_and_the_layers_flatten_to_the_picture(tiny, disc_cutter, name):
    original = save_as(name)
    tiny.render(occluder="cup", image=name, at=BOX).save("out.png", layers=True)
    out, base, layer = map(stored, ("out.png", "out-base.png", "out-object.png"))
    white = np.iinfo(original.dtype).max
    alpha = layer[..., 3]
    assert np.array_equal(base, original)
    assert np.array_equal(out[alpha == 0], original[alpha == 0])
    assert np.array_equal(out[alpha == white][:, :3], layer[alpha == white][:, :3])
    assert (alpha == white).sum() > 500
    assert ((alpha > 0) & (alpha < white)).sum() > 50
    corners = np.array([function(np.argwhere(alpha), 0)[::-1] for function in (np.min, np.max)])
    box = np.reshape(BOX, (2, 2)) * alpha.shape[::-1]
    assert (corners[0] >= box[0] - 1).all()
    assert (corners[1] <= box[1]).all()

    document = PSDImage.open("out.psd")
    assert [each.name for each in document] == ["base", "cup"]
    assert np.array_equal((document[0].toarray() * white).round()[..., : out.shape[2]], original)
    shown = np.asarray(document.composite(force=True).convert("RGBA"), float)[..., : out.shape[2]]
    is_seen = out[..., -1] > white / 10 if out.shape[2] == 4 else slice(None)
    assert np.abs(shown - out / white * 255)[is_seen].max() <= 1.5


def test_the_profile_and_the_resolution_stay_and_the_object_is_converted_to_them(tiny, disc_cutter):
    profile = red_and_blue_swapped()
    Image.new("RGB", (150, 100), (170, 35, 40)).save("plain.png")
    gamma = PngImagePlugin.PngInfo()
    gamma.add(b"gAMA", (45455).to_bytes(4))
    Image.new("RGB", (150, 100), (40, 35, 170)).save("art.png", icc_profile=profile, dpi=(300, 300), pnginfo=gamma)
    plain, profiled = (tiny.render(occluder="cup", image=name, at=BOX) for name in ("plain.png", "art.png"))
    profiled.save("out.png", layers=True)
    assert np.abs(stored("out.png")[..., ::-1].astype(int) - plain.image).max() <= 3
    for name in ("out.png", "out-base.png", "out-object.png"):
        info = Image.open(name).info
        assert (info["icc_profile"], round(info["dpi"][0]), info["gamma"]) == (profile, 300, 0.45455)
    assert PSDImage.open("out.psd").image_resources.get_data(1039) == profile


@pytest.mark.parametrize("layout", [{"planarconfig": "separate"}, {"extrasamples": ["assocalpha"]}])
def test_a_deep_tiff_that_would_be_misread_is_refused(layout):
    tifffile.imwrite("art.tif", noise(4, np.uint16, (4, 4)), photometric="rgb", **layout)
    with pytest.raises(InputError, match=r"art\.tif: a 16-bit TIFF"):
        Artwork.read(Path("art.tif"))


def test_cmyk_becomes_what_a_screen_shows_and_that_is_said(tiny, disc_cutter):
    Image.new("CMYK", (150, 100), (0, 255, 255, 0)).save("art.tif")
    with pytest.warns(UserWarning, match="art.tif is CMYK"):
        assert tiny.render(occluder="cup", image="art.tif", at=BOX).image.getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.parametrize("scale", [0.5, 1, 6])
def test_the_edge_is_soft_and_holds_nothing_of_the_old_ground(scale):
    large = Image.new("RGB", (256, 256), "lime")
    ImageDraw.Draw(large).circle((128, 128), 80, "red")
    drawn = large.reduce(4)
    too_wide = np.hypot(*np.ogrid[-31.5:32, -31.5:32]) < 21
    cutout = matte(drawn, too_wide)
    patch, _, _ = cutout.patch(np.array([(0, 0), (64 * scale,) * 2]), Artwork(noise(size=(400, 400))))
    alpha = patch[..., 3] / 255
    assert patch[alpha > 0][:, 1].max() < 10
    assert ((alpha > 0.1) & (alpha < 0.9)).any()
    assert alpha.sum() == pytest.approx(np.pi * (20 * scale) ** 2, rel=0.05)


def test_it_tries_again_a_few_times_and_then_says_so(tiny, disc_cutter, monkeypatch):
    monkeypatch.setattr("occtext.render.compositing.MOST_COMPARED", 1)
    art = Image.fromarray(noise())
    told = []
    first = tiny.render(occluder="cup", image=art, at=BOX)
    disc_cutter += [True]
    second = tiny.render(occluder="cup", image=art, at=BOX, progress=lambda done, total: told.append(done))
    assert largest_difference(first.image, second.image) > 0
    assert told == list(range(1, 2 * second.rendering.details["passes"] + 1))
    disc_cutter += [True] * (TRIES + 1)
    with pytest.raises(NoObjectError, match=f"no cup formed in {TRIES} tries"):
        tiny.render(occluder="cup", image=art, at=BOX)
    assert disc_cutter == [True]


def test_a_cramped_or_stunted_object_gives_way_to_a_sound_one():
    mask = np.pad(np.ones((96, 96), bool), 16)

    def disc(radius, shift=0):
        outline = np.hypot(*np.ogrid[-64:64, -64 - shift : 64 - shift]) < radius
        return Drawn(None, matte(Image.fromarray(outline).convert("RGB"), outline), mask)

    cramped, stunted, sound, unseen = disc(32, shift=20), disc(15), disc(32), disc(30)
    tries = iter([cramped, stunted, sound, unseen])
    assert best_of(tries) is sound
    assert next(tries) is unseen
    assert best_of(iter([stunted, cramped])) is cramped


@pytest.mark.parametrize(("ground", "is_hole"), [("green", True), ("white", False)])
def test_a_coloured_ground_shows_through_a_handle_and_a_highlight_stays(ground, is_hole):
    image = Image.new("RGB", (64, 64), ground)
    ImageDraw.Draw(image).circle((32, 32), 24, ground, "red", width=20)
    outline = without_ground(image, np.hypot(*np.ogrid[-32:32, -32:32]) < 24)
    assert (outline[32, 32], outline[32, 16]) == (not is_hole, True)


def test_enlarging_is_said_and_lettering_that_the_model_cannot_write_is_no_obstacle(tiny, disc_cutter):
    with pytest.warns(UserWarning, match="had to be enlarged"):
        picture = tiny.render("咖啡 and cake", occluder="cup", image=Image.new("RGB", (900, 600)), at=BOX)
    assert picture.image.size == (900, 600)


def test_a_generated_picture_in_layers_is_its_base_outside_the_object(tiny, disc_cutter):
    picture = tiny.render(**REQUEST, layers=True)
    is_base = (np.asarray(picture.image) == np.asarray(tiny.base(picture).image)).all(2)
    assert picture.sample.method == "layered"
    assert is_base[picture.layers.object.pixels[..., 3] == 0].all()
    assert not is_base.all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "dual-stream", "at": None}, "only layered draws into"),
        ({"preview": True}, "a preview has no object"),
        ({"at": (0.5, 0.5, 0.51, 0.9)}, "under 8 pixels"),
        ({"image": "absent.png"}, "absent.png"),
        ({"image": b"bytes"}, "a path or a PIL image"),
    ],
)
def test_what_cannot_be_drawn_on_a_picture_is_refused_before_loading(options, message):
    renderer = Renderer("mini")
    with pytest.raises(InputError, match=message):
        renderer.render(occluder="cup", **{"image": Image.fromarray(noise()), "at": BOX} | options)
    assert not renderer.loaded


def test_the_original_is_never_overwritten(disc_cutter, capsys):
    Image.fromarray(noise()).save("art-base.png")
    before = Path("art-base.png").read_bytes()
    assert main([*ON_ART, "--image=art-base.png", "--out=art.png", "--layers", "--force"]) == 2
    assert "art-base.png is your own file" in capsys.readouterr().err
    assert Path("art-base.png").read_bytes() == before


def test_the_png_finds_its_original_after_a_move_and_holds_nothing_that_it_hides(disc_cutter, capsys):
    Path("job").mkdir()
    Image.fromarray(noise()).save("job/art.tif")
    assert main([*ON_ART, f"--image={Path('job/art.tif').resolve()}", "--out=job/out.png", "--layers"]) == 0
    assert str(Path.cwd()) not in Image.open("job/out.png").info["occtext"]
    assert len(Image.open("job/out.png").info["occtext"]) < 2000
    shutil.move("job", "moved")
    assert main(["render", "--from=moved/out.png", "--out=again.png"]) == 0
    Path("moved/art.tif").unlink()
    assert main(["render", "--from=moved/out-object.png", "--out=from-base.png"]) == 0
    for name in ("again.png", "from-base.png"):
        assert np.array_equal(stored(name), stored("moved/out.png"))
    Path("moved/out-base.png").unlink()
    assert main(["render", "--from=moved/out.png", "--out=lost.png"]) == 2
    assert "was drawn on job/art.tif, which is not here" in capsys.readouterr().err


@pytest.mark.slow
def test_the_lettering_is_found_and_a_real_object_hides_part_of_it():
    image, ink = poster([("Summer festival", 50, (320, 90)), ("Tickets", 70, (260, 360))])
    renderer = Renderer("mini")
    picture = renderer.render("tickets", occluder="clock", image=image, settings={"object.place": "right"})
    alpha = picture.layers.object.pixels[..., 3] / 255
    assert 0.04 < (ink * alpha).sum() / ink.sum() < 0.2
    assert np.argwhere(alpha)[:, 1].mean() > 380
    (found,) = renderer.cutter.load()[0]([picture.image], "clock")
    assert found[0].score > 0.9

    artwork = Artwork.of(image)
    assert renderer.finder.find(artwork, None).text == "Tickets"
    words, _ = poster([("Night", 80, (140, 200)), ("Owl", 80, (520, 200)), ("until late", 24, (320, 400))])
    assert renderer.finder.find(Artwork.of(words), None).text == "Night Owl"
    assert renderer.finder.find(artwork, "festival").ink[:, 0].min() > 280
    with pytest.raises(InputError, match=r"'Winter' was not found.*'Tickets'"):
        renderer.finder.find(artwork, "Winter")
