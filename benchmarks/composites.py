"""Pictures whose truth is known: the training sprites in front of drawn lettering, behind it, or away from it."""

import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from training.language import COLOURS, OBJECTS

SIDE = 256
FONTS = Path(str(distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")))
SPRITES = Path(__file__).parents[1] / "training/sprites.png"
DARK_INKS = ("#0d0d0d", "#1b1464", "#6b0f1a")
LIGHT_INKS = ("#f7f7f7", "#ffe9a8", "#bfefff")
PLACES_TRIED = 300


@dataclass(frozen=True)
class Source:
    """What composites are drawn from."""

    seed: int
    words: str
    fonts: str


TUNING = Source(
    1,
    "CAT Ink FOX Sky SALE WOLF Echo Bread RADIO JUICE MARKET Winter Meadow HARBOUR WHISPER NORTHERN Daylight",
    "DejaVuSans-Bold DejaVuSans-BoldOblique DejaVuSansMono DejaVuSansMono-Bold DejaVuSerif DejaVuSerif-Bold "
    "DejaVuSerif-BoldItalic STIXGeneralBol STIXGeneralBolIta cmb10 cmss10",
)
REPORTED = Source(
    3,
    "OWL GYM Red PARK WAVE Nova PIANO Coast HOTEL CASTLE ORANGE Spring THUNDER Bicycle MOUNTAIN Saturday",
    "DejaVuSans-Bold DejaVuSans-BoldOblique DejaVuSerif-Bold STIXGeneralBol "
    "DejaVuSans DejaVuSansMono-BoldOblique STIXGeneral cmtt10",
)
"""The judge was never adjusted on these words, nor on the last four fonts."""


@dataclass(frozen=True)
class Overlap:
    letters: np.ndarray
    """The share of each letter's ink that the object's outline holds."""
    share: float
    """That of all the ink."""
    gap: float
    """From the object to the nearest ink, in pixels."""

    def leaves_the_word(self) -> bool:
        return self.share >= 0.02 and self.letters.sum() <= 0.9

    def takes_an_end_letter(self) -> bool:
        return max(self.letters[0], self.letters[-1]) >= 0.98 and self.letters.sum() <= 1.15


PARTS: dict[str, Callable[[Overlap], bool]] = {
    "in front": Overlap.leaves_the_word,
    "end letter hidden": Overlap.takes_an_end_letter,
    "behind": lambda overlap: overlap.share >= 0.02,
    "beside": lambda overlap: 1 <= overlap.gap <= 10,
    "grazing": lambda overlap: 0 < overlap.share <= 0.005,
    "far away": lambda overlap: overlap.gap >= 40,
    "absent": lambda overlap: True,
    "another object": Overlap.leaves_the_word,
}
SUCCESSES = ("in front", "end letter hidden")


@dataclass(frozen=True)
class Composite:
    image: Image.Image
    text: str
    occluder: str
    part: str
    hidden: float


def composites(source: Source, part: str) -> Iterator[Composite]:
    """Without end. Each 48 have every occluder on every colour of ground."""
    rng = random.Random(f"{source.seed} {part}")
    pairs = list(itertools.product(OBJECTS, COLOURS))
    while True:
        for occluder, colour in rng.sample(pairs, len(pairs)):
            attempts = (compose(source, part, occluder, colour, rng) for _ in itertools.count())
            yield next(filter(None, attempts))


def compose(source: Source, part: str, occluder: str, colour: str, rng: random.Random) -> Composite | None:
    """None if the object found no place that this part allows."""
    text = rng.choice(source.words.split())
    letters = lettering(text, FONTS / f"{rng.choice(source.fonts.split())}.ttf", rng)
    drawn = rng.choice([name for name in OBJECTS if name != occluder]) if part == "another object" else occluder
    sprite = sprite_of(drawn, rng.randint(64, 92))
    placed = next(((corner, found) for corner, found in overlaps(letters, sprite, rng) if PARTS[part](found)), None)
    if not placed:
        return None
    corner, overlap = placed

    ink = Image.fromarray((255 * letters.max(0)).astype(np.uint8))
    paint = rng.choice(DARK_INKS if np.mean(COLOURS[colour]) > 128 else LIGHT_INKS)
    image = ground(colour, ink.getbbox(), rng)
    if part == "behind":
        image.paste(sprite, corner, sprite)
    image.paste(paint, (0, 0), ink)
    if part not in ("behind", "absent"):
        image.paste(sprite, corner, sprite)
    return Composite(image, text, occluder, part, overlap.share if part in SUCCESSES else 0.0)


def lettering(text: str, font: Path, rng: random.Random) -> np.ndarray:
    """Each letter's ink, as (letter, row, column). The word lies anywhere, and one in three is tilted."""
    size = min(rng.uniform(30, 50), 100 * rng.uniform(150, 200) / ImageFont.truetype(font, 100).getlength(text))
    face = ImageFont.truetype(font, size)
    width = face.getlength(text)
    x = rng.uniform(12, SIDE - 12 - width)
    y = rng.uniform(36, SIDE - 36)
    tilt = rng.choice([0, 0, rng.uniform(-8, 8)])
    letters = []
    for index, letter in enumerate(text):
        layer = Image.new("L", (SIDE, SIDE))
        start = x + face.getlength(text[: index + 1]) - face.getlength(letter)
        ImageDraw.Draw(layer).text((start, y), letter, 255, face, anchor="lm")
        letters.append(np.asarray(layer.rotate(tilt, Image.Resampling.BICUBIC, center=(x + width / 2, y))))
    return np.stack(letters).astype(np.float32) / 255


def sprite_of(name: str, side: int) -> Image.Image:
    strip = Image.open(SPRITES).convert("RGBA")
    left = OBJECTS.index(name) * strip.height
    return strip.crop((left, 0, left + strip.height, strip.height)).resize((side, side), Image.Resampling.LANCZOS)


def overlaps(letters: np.ndarray, sprite: Image.Image, rng: random.Random) -> Iterator[tuple[tuple[int, int], Overlap]]:
    """For random places of the sprite's top left corner."""
    opacity = np.asarray(sprite)[..., 3]
    solid = opacity > 230  # the cup's steam hides nothing
    masses = letters.sum((1, 2))
    distance = ndimage.distance_transform_edt(letters.max(0) < 0.25)
    for _ in range(PLACES_TRIED):
        x, y = (rng.randint(0, SIDE - sprite.width) for _ in "xy")
        window = (..., slice(y, y + sprite.height), slice(x, x + sprite.width))
        gap = distance[window][opacity > 25].min()
        under = 0 * masses if gap else np.tensordot(letters[window], solid)
        yield (x, y), Overlap(under / masses, float(under.sum() / masses.sum()), gap)


def ground(colour: str, box: tuple[int, ...] | None, rng: random.Random) -> Image.Image:
    """Flat, shaded, bricked or mottled. Half are a panel around the lettering, on another colour."""
    y, x = np.indices((SIDE, SIDE))
    mottle = ndimage.gaussian_filter(np.random.default_rng(rng.getrandbits(32)).normal(size=(SIDE, SIDE)), 3)
    mortar = (y % 24 < 3) | ((x + y // 24 % 2 * 28) % 56 < 3)
    shade = rng.choice([np.ones_like(mottle), 1.05 - 0.3 * (x + y) / (2 * SIDE), 1 - 0.15 * mortar, 0.95 + mottle / 2])
    pixels = shade[..., None] * COLOURS[colour]
    if box and rng.random() < 0.5:
        left, top, right, bottom = np.add(box, [sign * rng.randint(14, 70) for sign in (-1, -1, 1, 1)])
        pixels[(x < left) | (x > right) | (y < top) | (y > bottom)] = COLOURS[rng.choice(list(COLOURS))]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
