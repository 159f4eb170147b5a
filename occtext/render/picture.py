"""A finished picture, and the PNG that holds all that is needed to make it again."""

import base64
import io
import json
import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from occtext.core.errors import InputError
from occtext.core.files import write_atomically
from occtext.core.keys import values_before
from occtext.core.png_chunks import with_text
from occtext.core.readers.picture_reader import opened, png, read_picture
from occtext.core.records import Rendering, Sample, Scenario
from occtext.core.settings import FluxSettings
from occtext.core.trees import Tree, merge

from .figures import token_picture
from .layers import Layers
from .variants import VARIANTS

PNG_KEY = "occtext"
PNG_FORMAT = 1
LAYER_PARTS = ("base", "object", "psd")


@dataclass(frozen=True)
class Picture:
    sample: Sample
    rendering: Rendering
    """What the model drew. For a picture of the user's own, that is the frame around the object."""
    own_mask: Image.Image | None = None
    layers: Layers | None = None
    asked: Tree = field(default_factory=dict)
    """As `Brief.asked`."""
    notes: tuple[str, ...] = ()
    """What the person should know of how it came out."""

    @cached_property
    def image(self) -> Image.Image:
        return self.layers.flattened.image if self.layers else self.rendering.image

    @property
    def mask(self) -> np.ndarray | None:
        """Pass A's fusion mask, a boolean for each token. Those of a frame would mean nothing in the picture."""
        return None if self.is_on_artwork else self.rendering.mask

    def mask_image(self) -> Image.Image:
        """The mask at the picture's size, to be edited and given back."""
        if not self.own_mask and self.mask is None:
            raise InputError(f"this picture of {self.sample.method} has no mask")
        return self.own_mask or token_picture(self.rendering.maps["mask"], self.rendering)

    @property
    def is_on_artwork(self) -> bool:
        return "artwork" in self.asked

    @property
    def has_occluder(self) -> bool:
        """Whether its method was asked for one."""
        return VARIANTS[self.sample.method].has_occluder

    @property
    def used_fallback(self) -> bool:
        return bool(self.rendering.details.get("fallback"))

    @property
    def record(self) -> Tree:
        return record_of(self.sample, self.own_mask) | self.asked

    def png(self) -> bytes:
        """It holds its own scenario, seed and settings."""
        return with_record(self.layers.flattened.png() if self.layers else png(self.image), self.record)

    def layer_file(self, part: str) -> bytes:
        """One of `LAYER_PARTS`."""
        if not self.layers:
            raise InputError("this picture has no layers: ask for them with `layers=True`")
        return self.layers.psd() if part == "psd" else with_record(getattr(self.layers, part).png(), self.record)

    def save(self, path: str | Path, overwrite: bool = False, layers: bool = False) -> None:
        """As a PNG. With `layers`, also NAME-base.png, NAME-object.png and NAME.psd."""
        path = writable(path, overwrite)
        parts = {vacant(beside(path, part), overwrite): part for part in LAYER_PARTS if layers}
        for part_path, part in parts.items():
            write_atomically(part_path, self.layer_file(part))
        write_atomically(path, self.png())


def record_of(sample: Sample, mask: Image.Image | None = None) -> Tree:
    recipe = sample.recipe
    record = {
        "format": PNG_FORMAT,
        "method": sample.method,
        "seed": sample.seed,
        "scenario": asdict(sample.scenario) | {"id": "picture", "category": ""},  # which change no pixel
        # Names only: a shared picture should not give away the paths of this machine.
        "weights": [Path(w.source).name if Path(w.source).is_absolute() else w.source for w in recipe.weights],
        "font": recipe.font and recipe.settings.glyph.font and Path(recipe.settings.glyph.font).name,
        "recipe": recipe.describe(),
    }
    if mask:
        record["mask"] = base64.b64encode(png(mask)).decode()
        record["mask_is_aligned"] = True
    return record


def with_record(content: bytes, record: Tree) -> bytes:
    return with_text(content, PNG_KEY, json.dumps(record))


def read_record(path: Path) -> Tree | None:
    with opened(path) as image:
        return json.loads(image.info.get(PNG_KEY, "null"))


def record_beside(path: Path) -> Tree | None:
    """A run's, for its maps and for a picture from before those held their own."""
    stored = path.with_name(f"{path.name.partition('.')[0]}.json")
    record = json.loads(stored.read_text(encoding="utf-8")) if stored.is_file() else {}
    return record | {"weights": record["sources"], "font": None} if "sources" in record else None


def read_request(path: Path) -> Tree:
    """The scenario, seed, method, settings and any mask that a PNG was made from."""
    try:
        stored = read_record(path) or record_beside(path)
        if not stored:
            raise InputError(f"{path} holds no settings of occtext's; to draw on a picture, give it as --image")
        if stored["format"] > PNG_FORMAT:
            raise InputError(f"{path} was made by a newer occtext: upgrade to read it")
        if stored["method"] not in VARIANTS:
            raise InputError(f"{path} was made by {stored['method']}, which only `occtext run` has")
        scenario = asdict(Scenario(**stored["scenario"]))
        mask = stored_mask(stored) if "mask" in stored else None
        return stored | {"settings": stored_settings(stored), "scenario": scenario, "mask": mask}
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"the settings stored in {path} are damaged: {error!r}") from None


def stored_settings(stored: Tree) -> Tree:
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
    return settings


def stored_mask(stored: Tree) -> Image.Image | np.ndarray:
    mask = read_picture(io.BytesIO(base64.b64decode(stored["mask"])))
    size = stored["recipe"]["settings"]["size"]
    if stored.get("mask_is_aligned"):
        return mask
    # Format 1 stretched it over all the tokens, also where they reach past the picture.
    columns, rows = (math.ceil(side / Rendering.token_side) for side in size)
    return np.asarray(mask.convert("L").resize((columns, rows), Image.Resampling.BOX)) > 127


def beside(path: Path, part: object) -> Path:
    return path.with_suffix(".psd") if part == "psd" else path.with_stem(f"{path.stem}-{part}")


def writable(path: str | Path, overwrite: bool) -> Path:
    path = Path(path).expanduser()
    if path.suffix.lower() != ".png" or path.is_dir():
        raise InputError(f"{path} must name a .png file")
    return vacant(path, overwrite)


def vacant(path: Path, overwrite: bool) -> Path:
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or ask to overwrite it")
    return path
