"""The judge of occlusion: its geometry with true outlines, and the whole of it with the real models."""

from itertools import islice

import numpy as np
import pytest
from helpers import ROOT
from PIL import Image, ImageDraw, ImageFont

from benchmarks.composites import PARTS, SUCCESSES, TUNING, composites
from benchmarks.judge import judged, panel_with
from occtext.core.records import ASSETS
from occtext.evaluation.cover import cover_of
from occtext.evaluation.findings import Detection, Fragment
from occtext.evaluation.occlusion import OcclusionJudge, verdict
from occtext.evaluation.strips import lines_of, shared_out

SIZE = (400, 300)
DEJAVU = ASSETS / "fonts/DejaVuSans-Bold.ttf"
(IDEOGRAPHS,) = (ROOT / "data").glob("suite-font.*")


def scene(lines, disc, behind=False, font=DEJAVU):
    """The picture, a fragment for each line, the disc's outline, and the share of the ink within it."""
    ink = Image.new("L", SIZE)
    pen = ImageDraw.Draw(ink)
    face = ImageFont.truetype(font, 48)
    fragments = []
    for row, line in enumerate(lines):
        pen.text((60, 90 + 64 * row), line, 255, face)
        x0, y0, x1, y1 = np.add(pen.textbbox((60, 90 + 64 * row), line, face), (-5, -5, 5, 5)).tolist()
        fragments.append(Fragment(line, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]))
    outline = Image.new("1", SIZE)
    ImageDraw.Draw(outline).circle(disc, 45, 1)
    image = Image.new("RGB", SIZE, "#f2e6c9")
    layers = [("#141450", ink), ("#d9480f", outline)]
    for colour, mask in layers[::-1] if behind else layers:
        image.paste(colour, mask=mask)
    return image, fragments, np.asarray(outline), np.asarray(ink)[np.asarray(outline)].sum() / np.sum(ink)


@pytest.mark.parametrize(
    ("lines", "font"),
    [(["HARBOUR"], DEJAVU), (["Open late", "Friday"], DEJAVU), (["1984"], DEJAVU), (["国际电影周"], IDEOGRAPHS)],
)
def test_front_behind_and_apart(lines, font):
    def found(disc, behind=False):
        image, fragments, outline, share = scene(lines, disc, behind, font)
        return *verdict(cover_of(image, lines_of(fragments, " ".join(lines)), outline)), share

    depth, hidden, share = found((50, 85))
    assert (depth, hidden) == ("front", pytest.approx(share, abs=0.06))
    assert found((50, 85), behind=True)[0] == "behind"
    assert found((200, 45))[:2] == ("apart", 0)


def test_a_letter_that_is_wholly_hidden_counts_and_one_that_was_never_drawn_does_not():
    image, (fragment,), outline, share = scene(["HARBOUR"], (55, 118))
    (x0, y0), (x1, _), (_, y1), _ = fragment.corners
    seen = [Fragment("ARBOUR", [(x0 + 42, y0), (x1, y0), (x1, y1), (x0 + 42, y1)])]
    assert verdict(cover_of(image, lines_of(seen, "HARBOUR"), outline)) == ("front", pytest.approx(share, abs=0.04))

    image, fragments, outline, _ = scene(["ARBOUR"], (200, 45))
    assert verdict(cover_of(image, lines_of(fragments, "HARBOUR"), outline))[0] == "apart"


def test_a_turned_line_is_judged_as_a_level_one():
    image, (fragment,), outline, share = scene(["HARBOUR"], (50, 85))
    (x0, y0), _, (x1, y1), _ = fragment.corners
    left, right = SIZE[1] - y1, SIZE[1] - y0
    turned = [Fragment("HARBOUR", [(left, x0), (right, x0), (right, x1), (left, x1)])]
    cover = cover_of(image.rotate(-90, expand=True), lines_of(turned, "HARBOUR"), np.rot90(outline, -1))
    assert verdict(cover) == ("front", pytest.approx(share, abs=0.04))


def test_without_ink_the_depth_is_unknown():
    _, fragments, outline, _ = scene(["HARBOUR"], (50, 85))
    assert verdict(cover_of(Image.new("RGB", SIZE, "grey"), lines_of(fragments, "HARBOUR"), outline))[0] == "unknown"


@pytest.mark.parametrize(
    ("readings", "expected"),
    [(["JAZZ", "NIGHT"], ["JAZZ", "NIGHT"]), (["JAZ", "IGHT"], ["JAZZ", "NIGHT"]), (["AZZ NIGH"], ["JAZZ NIGHT"])],
)
def test_each_line_gets_its_part_of_the_target(readings, expected):
    assert shared_out("JAZZ NIGHT", readings) == expected


@pytest.mark.parametrize(("score", "objects"), [(0.9, 1), (0.6, 0)])
def test_a_closer_look_finds_what_the_first_missed_if_it_is_sure(score, objects):
    image, fragments, outline, _ = scene(["HARBOUR"], (50, 85))

    def detect(images, name):
        box = Image.fromarray((np.asarray(images[0]) == (217, 72, 15)).all(-1)).getbbox()
        return [[Detection(tuple(np.divide(box, images[0].size * 2)), score)] if box else []]

    judge = OcclusionJudge(lambda images: [fragments], detect, lambda image, box: outline)
    found = judge(image, "HARBOUR", "ball", fragments, [])
    assert [each.depth for each in found] == ["front"] * objects
    assert all(np.multiply(each.box, SIZE * 2) == pytest.approx((5, 40, 96, 131), abs=3) for each in found)


@pytest.mark.slow
def test_the_real_judges_on_composites_at_two_sizes():
    panel = panel_with("rapidocr")
    pictures = [each for part in list(PARTS)[:4] for each in islice(composites(TUNING, part), 3)]
    verdicts = [judged(panel, each.image, each.text, each.occluder)["success"] for each in pictures]
    assert sum(verdict == (each.part in SUCCESSES) for verdict, each in zip(verdicts, pictures, strict=True)) >= 11
    for verdict_when_small, each in list(zip(verdicts, pictures, strict=True))[::3]:
        larger = each.image.resize((1024, 1024), Image.Resampling.LANCZOS)
        assert judged(panel, larger, each.text, each.occluder)["success"] == verdict_when_small
