"""Objects on pictures that the model did not make: `python -m benchmarks.own_pictures OUT [--tuning]`.

It writes each result, and sheets of 12 for judging by eye. The tuning set shares no word, font, photograph or seed
with the reported one. The fonts are DejaVu and Latin Modern (Debian's fonts-dejavu and fonts-lmodern), and the
photographs are scikit-image's samples, which are in the public domain or under CC0.
"""

import io
import random
import time
import warnings
from argparse import ArgumentParser
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from occtext import Renderer
from occtext.core.errors import OcctextError
from occtext.core.raster import read_font
from occtext.render.figures import sheet

OCCLUDERS = ["umbrella", "sports ball", "clock", "teddy bear", "kite", "cup"]
GROUNDS = ["flat", "gradient", "stripes", "shapes", "grain", "photograph", "blurred photograph", "paper"]
SIZES = [(640, 640), (800, 600), (600, 800), (960, 540), (512, 512)]
LEAST_HIDDEN = 0.02
"""Of the ink, as in `success`."""


@dataclass(frozen=True)
class Stock:
    seed: int
    words: list[str]
    fonts: list[str]
    photographs: list[str]


TUNING = Stock(
    seed=1,
    words=["Market", "OPEN", "Sunday", "GARDEN", "Bistro", "NORTH", "Late Show"],
    fonts=["DejaVu Serif Italic", "DejaVu Sans Mono Bold", "Latin Modern Sans Bold", "Latin Modern Roman Demi"],
    photographs=["chelsea", "gravel", "moon"],
)
REPORTED = Stock(
    seed=4,
    words=["Meadow", "CIRCUS", "Open Air", "FILM", "Spring", "CARNIVAL", "Verona", "ROOM 12", "gallery"],
    fonts=[
        "DejaVu Serif Bold",
        "DejaVu Sans Condensed Bold Oblique",
        "DejaVu Sans",
        "Latin Modern Roman Bold Italic",
        "Latin Modern Mono Light Bold",
        "Latin Modern Sans Demi Cond",
        "Latin Modern Roman Caps",
    ],
    photographs=["rocket", "brick", "hubble_deep_field", "grass"],
)


def colour(chance: random.Random, is_dark: bool) -> tuple[int, ...]:
    return tuple(chance.randint(*((10, 120) if is_dark else (150, 255))) for _ in range(3))


def ground(kind: str, size: tuple[int, int], is_dark: bool, stock: Stock, chance: random.Random) -> Image.Image:
    first = colour(chance, is_dark)
    second = colour(chance, is_dark)
    image = Image.new("RGB", size, first)
    draw = ImageDraw.Draw(image)
    if kind == "paper":
        return Image.new("RGB", size, "#111" if is_dark else "white")
    if kind == "gradient":
        return ImageOps.colorize(Image.linear_gradient("L").rotate(chance.choice([0, 90])).resize(size), first, second)
    if kind == "stripes":
        for x in range(-size[1], size[0], 70):
            draw.line([(x, -20), (x + size[1], size[1] + 20)], second, 24)
    if kind == "shapes":
        for _ in range(9):
            draw.circle([chance.randrange(side) for side in size], chance.randint(40, 200), colour(chance, is_dark))
    if kind == "grain":
        noise = np.random.default_rng(chance.getrandbits(32)).normal(0, 14, (*size[::-1], 1))
        return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))
    if kind.endswith("photograph"):
        photograph = Image.fromarray(getattr(skimage.data, chance.choice(stock.photographs))()).convert("RGB")
        photograph = ImageOps.fit(photograph, size).filter(ImageFilter.GaussianBlur(8 * kind.startswith("blurred")))
        return Image.blend(photograph, Image.new("RGB", size, "black" if is_dark else "white"), 0.35)
    return image


def artwork(index: int, stock: Stock) -> tuple[Image.Image, str, np.ndarray]:
    """With its lettering, and where the ink of that is."""
    chance = random.Random(f"{stock.seed} {index}")
    size = chance.choice(SIZES)
    is_dark = chance.random() < 0.5
    image = ground(GROUNDS[index // len(OCCLUDERS) % len(GROUNDS)], size, is_dark, stock, chance)
    word = chance.choice(stock.words)
    face = ImageFont.truetype(io.BytesIO(read_font(stock.fonts[index % len(stock.fonts)])), 100)
    face = face.font_variant(size=100 * chance.uniform(0.5, 0.8) * size[0] / face.getlength(word))
    ink = Image.new("L", size)
    ImageDraw.Draw(ink).text((size[0] / 2, size[1] * chance.uniform(0.25, 0.75)), word, 255, face, anchor="mm")
    image.paste(colour(chance, not is_dark), mask=ink)
    return image, word, np.asarray(ink) / 255


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--model", default="mini")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    renderer = Renderer(arguments.model)

    stock = TUNING if arguments.tuning else REPORTED
    panels = {}
    outcomes: Counter[str] = Counter()
    start = time.perf_counter()
    for index in range(48):
        image, word, ink = artwork(index, stock)
        occluder = OCCLUDERS[index % len(OCCLUDERS)]
        seed = 1000 * stock.seed + index + index // len(OCCLUDERS)  # each object comes to every corner
        try:
            picture = renderer.render(word, occluder=occluder, image=image, seed=seed)
        except OcctextError as error:
            caption = outcome = type(error).__name__
        else:
            assert picture.layers
            alpha = picture.layers.object.pixels[..., 3] / 255
            hidden = (ink * alpha).sum() / ink.sum()
            is_intact = (np.asarray(picture.image) == np.asarray(image))[alpha == 0].all()
            outcome = "changed outside" if not is_intact else "hides ink" if hidden >= LEAST_HIDDEN else "misses"
            caption = f"{occluder}, {hidden:.0%} hidden"
            outcomes[f"made at try {picture.rendering.details['tries']}"] += 1
            picture.save(arguments.out / f"{index + 1}.png", overwrite=True)
            image = picture.image
        outcomes[outcome] += 1
        panels[f"{index + 1}: {caption}"] = ImageOps.pad(image, (640, 560), color="white")
        print(index + 1, word, caption, flush=True)

    print(dict(outcomes), f"in {time.perf_counter() - start:.0f} s")
    sheet(panels, columns=8, width=240).save(arguments.out / "sheet.jpg", quality=88)
    for first in range(0, len(panels), 12):
        dozen = dict(list(panels.items())[first : first + 12])
        sheet(dozen, columns=4, width=480).save(arguments.out / f"sheet-{first + 1}.png")


if __name__ == "__main__":
    main()
