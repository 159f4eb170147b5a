"""Training pictures: a carrier on a background, a word on the carrier, and often an object."""

import random
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from transformers import PreTrainedTokenizerBase

from occtext.core.prompts import base_prompt, edit_prompt

from .language import CARRIERS, COLOURS, HELD_OUT, OBJECTS, describe, random_word

SIZE = 256
OBJECT_SHARE = 0.75
OBJECT_SPREAD = 55  # pixels: the standard deviation of an object's centre about the text's
FONT = Path(__file__).parents[1] / "occtext/assets/fonts/DejaVuSans-Bold.ttf"
WORD_CANVAS = (400, 48)
NO_OBJECT = -1

Batch = dict[str, Tensor]


class Briefs(Dataset[Batch]):
    """Batches of what to draw, with their prompts: the part of the work that needs a CPU."""

    objects = OBJECTS
    fonts = [FONT]
    held_out = HELD_OUT

    def __init__(self, size: int, tokenizers: dict[str, PreTrainedTokenizerBase]) -> None:
        self.size = size
        self.tokenizers = tokenizers

    def __getitem__(self, seed: int) -> Batch:
        rng = random.Random(seed)
        fonts = cycle([ImageFont.truetype(path, 44) for path in self.fonts])
        names = list(COLOURS)
        choices = []
        prompts = []
        bitmaps = []
        widths = []
        for font in islice(fonts, self.size):
            colour, background = rng.sample(range(len(COLOURS)), 2)
            carrier = rng.randrange(len(CARRIERS))
            word = random_word(rng, self.held_out)
            thing = rng.randrange(len(self.objects)) if rng.random() < OBJECT_SHARE else NO_OBJECT
            scene = describe(names[colour], CARRIERS[carrier], names[background], rng)
            clean = thing == NO_OBJECT
            prompts.append(base_prompt(scene, word) if clean else edit_prompt(scene, word, self.objects[thing]))
            choices.append((colour, background, carrier, thing))
            bitmap = Image.new("L", WORD_CANVAS)
            ImageDraw.Draw(bitmap).text((bitmap.width / 2, bitmap.height / 2), word, 255, font, anchor="mm")
            bitmaps.append(np.asarray(bitmap))
            widths.append(font.getlength(word))
        return {
            "choices": torch.tensor(choices),
            "word": torch.from_numpy(np.stack(bitmaps)),
            "word_width": torch.tensor(widths),
            **{name: token_ids(tokenizer, prompts) for name, tokenizer in self.tokenizers.items()},
        }

    def stream(self, seeds: range, device: str) -> Iterator[Batch]:
        workers = torch.get_num_threads() - 2
        for batch in DataLoader(self, batch_size=None, sampler=seeds, num_workers=max(workers, 0)):
            yield {name: value.to(device) for name, value in batch.items()}


def token_ids(tokenizer: PreTrainedTokenizerBase, prompts: list[str]) -> Tensor:
    if getattr(tokenizer, "chat_template", None):
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        prompts = list(map(str, tokenizer.apply_chat_template(chats, tokenize=False)))
    return torch.from_numpy(np.array(tokenizer(prompts, padding="max_length").input_ids))


class Painter:
    """Draws a batch of briefs on the training device."""

    sheets = ["sprites.png"]

    def __init__(self, device: str) -> None:
        sheet = np.hstack([np.asarray(Image.open(Path(__file__).with_name(name))) for name in self.sheets])
        self.sprites = rearrange(torch.from_numpy(sheet), "h (n w) c -> n c h w", w=len(sheet)).to(device) / 255
        self.sprites[:, :3] *= self.sprites[:, 3:]  # premultiplied, so that scaling leaves no dark fringe
        self.palette = torch.tensor(list(COLOURS.values()), device=device)[..., None, None] / 255
        centres = torch.arange(SIZE, device=device) + 0.5
        self.y, self.x = torch.meshgrid(centres, centres, indexing="ij")

    def __call__(self, briefs: Batch) -> tuple[Tensor, Tensor]:
        """Pictures in [-1, 1], and where their objects are."""
        colour, background, carrier, thing = briefs["choices"].unbind(1)
        x = uniform(carrier, 120, 136)
        y = uniform(carrier, 108, 148)
        zoom = uniform(carrier, 0.92, 1.05)
        inside, shade = carrier_shape(carrier, (self.x - x) / zoom, (self.y - y) / zoom)
        picture = self.ground(background).lerp(self.ground(colour) * shade, inside)

        right, down, zoom = self.setting(carrier, briefs["word_width"].view_as(x))
        x = x + right
        y = y + down
        letters = self.place(briefs["word"][:, None] / 255, x, y, WORD_CANVAS[0] * zoom, WORD_CANVAS[1] * zoom)
        picture = picture + letters * (self.ink(colour) - picture)

        x, y = ((centre + OBJECT_SPREAD * torch.randn_like(centre)).clamp(40, 216) for centre in (x, y))
        side = self.side(thing)
        sprite = self.place(self.sprites[thing], x, y, side, side) * (thing != NO_OBJECT).view(-1, 1, 1, 1)
        colours, alpha = sprite.split(3, dim=1)
        return (picture * (1 - alpha) + colours) * 2 - 1, alpha

    def ground(self, colour: Tensor) -> Tensor:
        return self.palette[colour]

    def setting(self, carrier: Tensor, word_width: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The lettering's way from the carrier's centre, to the right and down, and its zoom."""
        return uniform(carrier, -4, 4), uniform(carrier, -16, 16), uniform(carrier, 0.9, 1.15).minimum(190 / word_width)

    def ink(self, colour: Tensor) -> Tensor:
        return torch.where(self.palette[colour].mean(1, keepdim=True) > 0.5, 0.05, 0.97)

    def side(self, thing: Tensor) -> Tensor:
        return uniform(thing, 64, 84)

    def place(self, source: Tensor, x: Tensor, y: Tensor, width: Tensor, height: Tensor) -> Tensor:
        grid = torch.stack([(self.x - x) / width, (self.y - y) / height], dim=-1)
        return F.grid_sample(source, 2 * grid, align_corners=False)


def uniform(batch: Tensor, low: float, high: float) -> Tensor:
    """One for each picture."""
    return torch.empty(len(batch), 1, 1, device=batch.device).uniform_(low, high)


def carrier_shape(carrier: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Coverage and brightness of each carrier, from signed distances about its centre."""

    def box(drop: Tensor | float, half_width: float, half_height: float) -> Tensor:
        return torch.minimum(half_width - x.abs(), half_height - (y - drop).abs())

    collar = torch.hypot(x, y + 100) - 28
    distances = {
        "poster": box(0, 112, 84),
        "t-shirt": box(0, 98, 96).maximum(box(0.15 * x.abs() - 68, 124, 24)).minimum(collar),
        "airship": (70 - 70 * torch.hypot(x / 124, y / 60)).maximum(box(66, 26, 12)),
        "wall": box(100, 400, 180),
    }
    chosen = torch.stack([distances[name] for name in CARRIERS], dim=1).take_along_dim(carrier.view(-1, 1, 1, 1), 1)
    mortar = (y % 24 < 3) | ((x + y // 24 % 2 * 28) % 56 < 3)
    mortar &= (carrier == CARRIERS.index("wall")).view(-1, 1, 1)
    return (chosen + 0.5).clamp(0, 1), 1 - 0.15 * mortar[:, None]
