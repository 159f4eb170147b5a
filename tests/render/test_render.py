"""One picture, through the Python API and the command."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
from helpers import NARROW, QUICK, REQUEST, SMALL_AND_QUICK, command, largest_difference
from PIL import Image

from occtext import Renderer
from occtext.cli import main
from occtext.core.errors import InputError
from occtext.core.records import ASSETS
from occtext.render.masks import fitted_mask
from occtext.render.resident import token_mask

FLAGS = ["render", "--model=mini", *(f"--{k}={v}" for k, v in REQUEST.items())]
FLAGS += [f"--set={key}={value}" for key, value in SMALL_AND_QUICK.items()]


def test_an_error_in_mid_render_leaves_nothing_behind(small):
    first = small.render(**REQUEST)
    with pytest.raises(ZeroDivisionError):
        small.render("JAZZ", "a navy wall", "kite", progress=lambda done, total: 1 / (12 - done))
    assert largest_difference(small.render(**REQUEST).image, first.image) == 0


@pytest.mark.slow
def test_a_seed_gives_one_picture_alone_and_among_others(small, capsys):
    assert main([*FLAGS, "--seeds=2-3", "--base"]) == 0
    alone = small.render(**REQUEST, seed=3)
    assert largest_difference(Image.open("out-3.png"), alone.image) == 0
    assert largest_difference(Image.open("out-3-base.png"), Renderer("mini", SMALL_AND_QUICK).base(alone).image) == 0
    assert Image.open("out.png").width > 2 * 128
    assert "order of the seeds" not in capsys.readouterr().err


@pytest.mark.slow
def test_the_judges_rank_a_picture_without_its_occluder_last():
    from occtext.render.ranking import ranked

    renderer = Renderer("mini")
    good = renderer.render("HARBOUR", "a red poster", "clock", method="dual-stream-plus")
    bare = replace(renderer.base(good), sample=good.sample)
    assert [(picture is good, "no occluder" in caption) for picture, caption in ranked([bare, good])] == [
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize("size", [(1920, 1080), (768, 1344)])
def test_any_size_is_exact_and_nothing_is_transposed(size):
    """One block of each kind, since 8,000 tokens are slow on a CPU."""
    from occtext.bench import checkpoints

    pipeline = checkpoints.flux(full=False)
    for blocks in (pipeline.transformer.transformer_blocks, pipeline.transformer.single_transformer_blocks):
        del blocks[1:]
    pipeline.vae.encoder.mid_block.attentions[0] = pipeline.vae.decoder.mid_block.attentions[0] = None
    layers = {"sites": [1], "mask.text_layers": [1], "mask.object_layers": [1], "mask.cutoff": 0}
    renderer = Renderer(pipeline, NARROW | layers | {"size": size, "steps": 3})
    picture = renderer.render(**REQUEST, region=(0.6, 0.1, 0.95, 0.3))
    gate = renderer.load().prior(picture.sample).gate.numpy()
    assert picture.image.size == size
    assert gate.shape == picture.mask.shape == (-(-size[1] // 16), size[0] // 16)
    for tokens in (gate, picture.mask):
        y, x = np.argwhere(tokens).mean(0) / tokens.shape
        assert 0.6 < x < 0.95
        assert 0.1 < y < 0.3


def test_several_lines_and_other_scripts(narrow):
    renderer = Renderer(narrow, NARROW | QUICK | {"size": "128x128"})
    with pytest.warns(UserWarning, match="vocabulary cannot spell ДА"):
        sample = renderer.sample(REQUEST | {"text": "JAZZ\nДА", "region": "0.1,0.1,0.9,0.9"})
    inked_rows = renderer.load().prior(sample).ink.amax(1)
    assert (inked_rows.diff() > 0).sum() == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"text": " "}, "text is empty"),
        ({"text": "咖啡"}, "the font has no glyph for 咖 啡"),
        ({"text": "coffee"}, "cannot write 'coffee'"),
        ({"occluder": "vinyl record"}, "does not know 'vinyl', 'record'.*umbrella, sports ball"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_loading(change, message):
    with pytest.raises(InputError, match=message):
        Renderer("mini").sample(REQUEST | change)


def test_the_png_makes_the_picture_again():
    font = Path(shutil.copy(ASSETS / "fonts/DejaVuSans-Bold.ttf", "own.ttf")).resolve()
    mask = Image.new("RGBA", (64, 64))
    mask.paste("white", (36, 16, 60, 40))
    mask.save("mask.png")
    choices = ["--seed=5", "--size=144x112", f"--font={font}", "--mask=mask.png", "--set=glyph.strength=0.2"]
    assert main([*FLAGS, *choices, "--explain"]) == 0
    assert main(["render", "--from=out.png", "--out=again.png"]) == 0
    assert Path("again.png").read_bytes() == Path("out.png").read_bytes()
    assert str(font.parent).encode() not in Path("out.png").read_bytes()
    font.unlink()
    assert main(["render", "--from=out.png", "--out=other.png"]) == 2


def test_an_existing_file_is_not_overwritten_unasked(capsys):
    Path("out-explain.png").write_text("mine")
    assert main([*FLAGS, "--explain"]) == 2
    assert "out-explain.png exists" in capsys.readouterr().err
    assert main([*FLAGS, "--explain", "--force", "--set=mask.min_area=1"]) == 0
    assert Image.open("out-explain.png").width > 7 * 128
    assert "the mask is the fallback" in capsys.readouterr().err


@pytest.mark.parametrize(("method", "passes"), [("dual-stream", 6), ("dual-stream-plus", 9)])
def test_a_preview_finds_the_mask_with_pass_a_alone(small, method, passes):
    preview, whole = (small.render(**REQUEST, seed=9, method=method, preview=flag) for flag in (True, False))
    assert (preview.rendering.details["passes"], whole.rendering.details["passes"]) == (passes, 23)
    assert (preview.mask == whole.mask).all()


def test_the_previews_mask_can_be_given_back(small):
    assert main([*FLAGS, "--preview"]) == 0
    own = small.render(**REQUEST, mask=Image.open("out-mask.png"))
    assert largest_difference(own.image, small.render(**REQUEST).image) == 0


@pytest.mark.parametrize(("place", "side"), [("top-left", (-1, -1)), ("bottom-right", (1, 1))])
def test_the_occluder_goes_where_it_is_put(place, side):
    renderer = Renderer("mini", QUICK | {"object.place": place})
    picture = renderer.render("JAZZ", "a yellow poster", "sports ball", method="dual-stream-plus")
    changed = np.abs(np.asarray(picture.image, int) - np.asarray(renderer.base(picture).image)).max(2) > 100
    assert changed.sum() > 1000
    assert tuple(np.sign(np.median(np.argwhere(changed), axis=0)[::-1] - 128)) == side


@pytest.mark.slow
def test_render_needs_nothing_of_the_pipeline_extra_and_help_needs_no_torch():
    extra = ["ray", "prefect", "mlflow", "dvc", "rapidocr", "rapidfuzz", "easyocr", "timm", "tabulate", "onnxruntime"]
    extra += ["peft", "torchvision"]
    program = "import sys; sys.modules.update(dict.fromkeys({})); from occtext.cli import main; sys.exit(main())"
    command(sys.executable, "-c", program.format(extra), *FLAGS, "--seeds=0-1")
    assert Path("out.png").exists()
    assert "render" in command(sys.executable, "-c", program.format([*extra, "torch", "numpy"]), "--help")
    assert "`pipeline` extra" in command(sys.executable, "-c", program.format(extra), "run", status=2)


def test_threads_that_share_a_renderer_get_the_pictures_that_they_would_alone(small):
    both_ready = Barrier(2)

    def draw(seed):
        picture = small.render(**REQUEST, seed=seed)
        assert picture.rendering.details["passes"] == 23  # none came from a cache
        return picture.image.tobytes()

    def draw_together(seed):
        both_ready.wait()
        return draw(seed)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(draw_together, (1, 2))) == [draw(1), draw(2)]


def test_a_mask_lies_where_it_was_drawn_when_the_picture_is_cropped():
    """1080 rows are 67.5 tokens. Stretched over 68, this mask would take the wrong ones."""
    drawn = Image.new("L", (1920, 1080))
    drawn.paste(255, (0, 1024, 16, 1046))
    tokens = token_mask(fitted_mask(drawn, drawn.size), 16).numpy()
    assert np.argwhere(tokens).tolist() == [[64, 0]]
    assert fitted_mask(tokens, drawn.size).getbbox() == (0, 1024, 16, 1040)


def test_a_pictures_mask_can_be_given_back(small):
    first = small.render(**REQUEST)
    assert largest_difference(small.render(**REQUEST, mask=first.mask).image, first.image) == 0
    for wrong in (first.mask[1:], first.mask.astype(float), "mask.png"):
        with pytest.raises(InputError, match="mask"):
            small.render(**REQUEST, mask=wrong)


def test_a_place_replaces_a_stored_mask_and_is_refused_beside_a_given_one(capsys):
    Image.new("L", (128, 96), 255).save("mask.png")
    plus = [*FLAGS, "--method=dual-stream-plus"]
    assert main([*plus, "--mask=mask.png", "--place=left"]) == 2
    assert main([*plus, "--mask=mask.png", "--out=masked.png", "--set=mask.dilation=0.2"]) == 0
    assert "mask.dilation changes nothing" in capsys.readouterr().err
    assert main(["render", "--from=masked.png", "--place=left", "--out=moved.png"]) == 0
    assert main([*plus, "--place=left", "--out=placed.png"]) == 0
    assert largest_difference(Image.open("moved.png"), Image.open("placed.png")) == 0


def test_a_pull_that_ends_at_zero_never_begins():
    def picture(settings):
        return Renderer("mini", SMALL_AND_QUICK | settings).render(**REQUEST, method="dual-stream-plus").image

    assert largest_difference(picture({"object.pull_until": 0}), picture({"object.pull": 0})) <= 1
