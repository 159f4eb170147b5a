"""A finished picture, and the PNG that holds all that is needed to make it again."""

import base64
import io
import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from occtext.core.errors import InputError
from occtext.core.files import write_atomically
from occtext.core.keys import values_before
from occtext.core.readers.picture_reader import opened, png, read_picture
from occtext.core.records import Rendering, Sample
from occtext.core.settings import FluxSettings
from occtext.core.trees import Tree, merge

from .figures import token_picture
from .variants import VARIANTS

PNG_KEY = "occtext"
PNG_FORMAT = 1


@dataclass(frozen=True)
class Picture:
    sample: Sample
    rendering: Rendering
    own_mask: Image.Image | None = None

    @property
    def image(self) -> Image.Image:
        return self.rendering.image

    @property
    def mask(self) -> np.ndarray | None:
        """Pass A's fusion mask, a boolean for each token."""
        return self.rendering.mask

    def mask_image(self) -> Image.Image:
        """The mask at the picture's size, to be edited and given back."""
        if not self.own_mask and self.mask is None:
            raise InputError(f"{self.sample.method} has one stream, and so no mask")
        return self.own_mask or token_picture(self.rendering.maps["mask"], self.rendering)

    @property
    def has_occluder(self) -> bool:
        """Whether its method was asked for one."""
        return VARIANTS[self.sample.method].has_occluder

    @property
    def used_fallback(self) -> bool:
        return bool(self.rendering.details.get("fallback"))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """A PNG that holds its own scenario, seed and settings."""
        recipe = self.sample.recipe
        notes = PngImagePlugin.PngInfo()
        content = io.BytesIO()
        made_from = {
            "format": PNG_FORMAT,
            "method": self.sample.method,
            "seed": self.sample.seed,
            "scenario": asdict(self.sample.scenario),
            # Names only: a shared picture should not give away the paths of this machine.
            "weights": [Path(w.source).name if Path(w.source).is_absolute() else w.source for w in recipe.weights],
            "font": recipe.font and recipe.settings.glyph.font and Path(recipe.settings.glyph.font).name,
            "recipe": recipe.describe(),
        }
        if self.own_mask:
            made_from["mask"] = base64.b64encode(png(self.own_mask)).decode()
            made_from["mask_is_aligned"] = True
        notes.add_itxt(PNG_KEY, json.dumps(made_from))
        self.image.save(content, "PNG", pnginfo=notes)
        write_atomically(writable(path, overwrite), content.getvalue())


def read_request(path: Path) -> Tree:
    """The scenario, seed, method, settings and any mask that `Picture.save` stored."""
    with opened(path) as image:
        stored = json.loads(image.info.get(PNG_KEY, "null"))
    if not stored or stored["format"] > PNG_FORMAT:
        raise InputError(f"{path} was not made by this version of `occtext render`, or an earlier one")
    model = stored["weights"][0]
    recipe = stored["recipe"]
    settings = merge(values_before(FluxSettings), recipe["settings"], {"model": model})
    if stored["font"]:
        settings["glyph.font"] = stored["font"]
    for name, weights in zip(stored["weights"], recipe["weights"], strict=True):  # looked for in the current folder
        if weights["role"] == "lora":
            settings.setdefault("loras", []).append(f"{name}:{weights['scale']}")
        if weights["role"] == "transformer":
            settings["transformer"] = name
    if "/" in model:
        settings["revision"] = recipe["weights"][0]["revision"]
    scenario = {name: stored["scenario"][name] for name in ("text", "scene", "occluder", "region")}
    scenario["at"] = stored["scenario"].get("at")
    mask = stored_mask(stored) if "mask" in stored else None
    return stored | {"settings": settings, "scenario": scenario, "mask": mask}


def stored_mask(stored: Tree) -> Image.Image | np.ndarray:
    mask = read_picture(io.BytesIO(base64.b64decode(stored["mask"])))
    size = stored["recipe"]["settings"]["size"]
    if stored.get("mask_is_aligned"):
        return mask
    # Format 1 stretched it over all the tokens, also where they reach past the picture.
    columns, rows = (math.ceil(side / Rendering.token_side) for side in size)
    return np.asarray(mask.convert("L").resize((columns, rows), Image.Resampling.BOX)) > 127


def writable(path: str | Path, overwrite: bool) -> Path:
    path = Path(path).expanduser()
    if path.suffix.lower() != ".png" or path.is_dir():
        raise InputError(f"{path} must name a .png file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or ask to overwrite it")
    return path
