"""The second miniature's world: lettering anywhere, in four fonts and many colours, on grounds that are not flat."""

import math
from importlib.metadata import distribution
from pathlib import Path

import torch
from torch import Tensor

from .language import CARRIERS, HELD_OUT, OBJECTS, words_of
from .scenes import SIZE, Briefs, Painter, uniform

THIN_OBJECT = "toothbrush"
"""Like the other sprites, its picture is from Noto Color Emoji (Google; images under Apache-2.0)."""
FONTS = Path(str(distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")))
ROOM = {"poster": (208, -60, 60), "t-shirt": (184, -52, 72), "airship": (190, -22, 22), "wall": (224, -56, 84)}
"""The width that lettering may fill, and how far above and below the carrier's centre its own may lie."""
DARK_INKS = [(13, 13, 13), (25, 40, 120), (130, 20, 30), (15, 75, 45)]
LIGHT_INKS = [(247, 247, 247), (255, 225, 80), (170, 235, 255), (255, 200, 215)]


class HardBriefs(Briefs):
    objects = [*OBJECTS, THIN_OBJECT]
    fonts = [FONTS / f"DejaVu{name}.ttf" for name in ("Sans-Bold", "Serif-Bold", "SansMono-Bold", "Sans-BoldOblique")]
    held_out = HELD_OUT | words_of("mini-suite.yaml")


class HardPainter(Painter):
    sheets = ["sprites.png", "toothbrush.png"]

    def ground(self, colour: Tensor) -> Tensor:
        """Lit from one side, and in half the pictures with soft stripes."""

        def along_any_way() -> Tensor:
            angle = uniform(colour, 0, 2 * math.pi)
            return (self.x - SIZE / 2) * angle.cos() + (self.y - SIZE / 2) * angle.sin()

        light = uniform(colour, 0.15, 0.35) * along_any_way() / SIZE
        wave = torch.sin(2 * math.pi * along_any_way() / uniform(colour, 32, 64))
        stripes = 0.04 * wave * (uniform(colour, 0, 1) < 0.5)
        return (self.palette[colour] + (light + stripes)[:, None]).clamp(0, 1)

    def setting(self, carrier: Tensor, word_width: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rooms = word_width.new_tensor([ROOM[name] for name in CARRIERS])
        width, top, bottom = rooms[carrier].T[..., None, None]
        zoom = uniform(carrier, 0.85, 1.15).minimum(width / word_width)
        right = uniform(carrier, -0.5, 0.5) * (width - zoom * word_width)
        return right, top.lerp(bottom, uniform(carrier, 0, 1)), zoom

    def ink(self, colour: Tensor) -> Tensor:
        inks = self.palette.new_tensor([LIGHT_INKS, DARK_INKS]) / 255
        is_light = self.palette[colour].mean((1, 2, 3)) > 0.5
        return inks[is_light.long(), torch.randint_like(colour, len(DARK_INKS))][..., None, None]

    def side(self, thing: Tensor) -> Tensor:
        """The thin one lies along the diagonal, 115 to 150 pixels long."""
        return super().side(thing) * torch.where(thing == len(OBJECTS), 1.3, 1).view(-1, 1, 1)
