"""Front against behind, on composites whose order is known: the training sprites over or under drawn lettering.

python -m benchmarks.depth
"""

import random
from collections import Counter
from pathlib import Path

from PIL import Image

from occtext.core import raster
from occtext.core.records import Scenario
from occtext.evaluation.boxes import bounds
from occtext.evaluation.depth import depth
from occtext.evaluation.readers import RapidOcr
from occtext.evaluation.text import match_text

SIDE = 256
SPRITE = 76
COUNT = 200
WORDS = ["HARBOUR", "WINTER", "MARKET", "PLANET", "GARDENS", "SILVER", "RADIO", "NORTHERN"]
STRIP = Image.open(Path(__file__).parents[1] / "training/sprites.png").convert("RGBA")
SPRITES = [STRIP.crop((x, 0, x + STRIP.height, STRIP.height)) for x in range(0, STRIP.width, STRIP.height)]

if __name__ == "__main__":
    read = RapidOcr().load("cpu")
    choose = random.Random(0)
    answers = Counter[tuple[str, str]]()
    for _ in range(COUNT):
        word = choose.choice(WORDS)
        sprite = choose.choice(SPRITES).resize((SPRITE, SPRITE))
        x = choose.randrange(30, SIDE - 30 - SPRITE)
        y = (SIDE - SPRITE) // 2 + choose.randint(-25, 25)
        ground, ink = choose.choice([("#f4f1e8", "#111"), ("#f6d743", "#111"), ("#1d2b5e", "white"), ("#a22", "white")])
        letters = raster.rasterise(word, Scenario.region, (SIDE, SIDE), raster.read_font(None))
        layers = [(ink, (0, 0), letters), (sprite, (x, y), sprite)]
        for truth, order in (("front", layers), ("behind", layers[::-1])):
            picture = Image.new("RGB", (SIDE, SIDE), ground)
            for paint, corner, mask in order:
                picture.paste(paint, corner, mask)  # type: ignore[arg-type]
            found = match_text(read([picture])[0], word).fragments
            box = (x / SIDE, y / SIDE, (x + SPRITE) / SIDE, (y + SPRITE) / SIDE)
            lettering = bounds(found, picture.size) if found else None
            answers[truth, depth(word, " ".join(fragment.text for fragment in found), lettering, box)] += 1
    for truth in ("front", "behind"):
        print(f"really {truth}:", {answer: answers[truth, answer] for answer in ("front", "behind", "unknown")})
