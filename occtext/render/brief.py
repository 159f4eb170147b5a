"""One picture as it is asked for. Making a brief needs no model, so what cannot be drawn is refused at once."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from PIL import Image

from occtext.core import prompts
from occtext.core.errors import InputError
from occtext.core.records import Sample
from occtext.core.scenarios import clean
from occtext.core.settings import FluxSettings
from occtext.core.trees import Tree

from .artwork import Artwork
from .variants import VARIANTS

ARTWORK_SCENE = "a poster"
STAND_IN_TEXT = "I"
"""It takes the least room from the object."""
LONGEST_TOLD = 40
SMALLEST_BOX = 8


@dataclass(frozen=True, kw_only=True)
class Brief:
    sample: Sample
    mask: Image.Image | None = None
    preview: bool = False
    layers: bool = False
    """Whether the object is cut out and laid on the base. On an artwork it always is."""
    artwork: Artwork | None = None
    lettering: str | None = None
    """The artwork's, which the model may be unable to spell."""
    model_notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        method = self.sample.method
        variant = VARIANTS[method]
        at = self.sample.scenario.at
        if (self.mask or self.preview) and not variant.has_mask:
            raise InputError(f"{method} has one stream, and so no mask")
        if self.mask and self.preview:
            raise InputError("a preview shows the mask that Pass A finds, so it cannot be given one")
        if at and not variant.layered:
            raise InputError(f"only layered takes a box for the occluder, and {method} does not")
        if at and self.mask:
            raise InputError("a box and a mask both say where the occluder goes: give one of them")
        if self.artwork and not variant.layered:
            raise InputError(f"only layered draws into a picture of your own, and {method} does not")
        if self.layers and not variant.has_mask:
            raise InputError(f"{method} has one stream, and so no base to lay the object on")
        if self.layers and self.preview:
            raise InputError("a preview has no object to cut out, for layers or for a picture of your own")
        if at and self.artwork:
            width, height = self.artwork.size
            if min((at[2] - at[0]) * width, (at[3] - at[1]) * height) < SMALLEST_BOX:
                raise InputError(f"the box is under {SMALLEST_BOX} pixels wide or high: make it larger")

    @property
    def notes(self) -> list[str]:
        """What the person should know before it is drawn."""
        return [*self.model_notes, *self.own_notes()]

    def own_notes(self) -> Iterator[str]:
        variant = VARIANTS[self.sample.method]
        settings: FluxSettings = self.sample.recipe.settings
        is_placed = self.mask or self.sample.scenario.at
        if is_placed and (variant.steered or variant.layered) and settings.object.place != "auto":
            yield f"the {'mask' if self.mask else 'box'} says where the occluder goes, so object.place is not used"
        if self.artwork and self.artwork.converted_from:
            yield (
                f"{self.artwork.name or 'the picture'} is {self.artwork.converted_from}, which a colour PNG cannot be, "
                "so the result is in sRGB; to keep that, lay the object's layer on the original"
            )

    @property
    def asked(self) -> Tree:
        """What a PNG must hold beside the sample, to be made again."""
        if self.artwork:
            return {"artwork": {"name": self.artwork.name, "digest": self.artwork.digest, "text": self.lettering}}
        return {name: True for name in ("layers", "preview") if getattr(self, name)}


def with_prompts(scenario: Mapping[str, Any]) -> Tree:
    """If one prompt is given, the other follows. Either may say `{text}` and `{occluder}`."""
    given = {name: clean(name, scenario.get(name) or "") for name in ("text", "occluder", "scene")}
    written = {name: clean(name, scenario.get(name) or "") for name in ("base_prompt", "edit_prompt")}
    base, edit = (re.sub(r"\{(text|occluder)}", lambda name: given[name[1]], each) for each in written.values())
    if edit and not base and given["scene"]:
        base = prompts.base_prompt(given["scene"], given["text"])
    if base and not edit:
        edit = prompts.with_occluder(base.rstrip("."), prompts.without_article(given["occluder"]))
    return {**scenario, "base_prompt": base, "edit_prompt": edit}


def told_of_artwork(scenario: Mapping[str, Any], notes: Mapping[str, Any]) -> Tree:
    """The model does not write an artwork's lettering, so lettering that it cannot write is no obstacle."""
    told = {**scenario, "region": (0, 0, 1, 1)}
    if not scenario.get("base_prompt"):
        told["scene"] = scenario.get("scene") or ARTWORK_SCENE
    if not scenario.get("base_prompt") and not scenario.get("edit_prompt"):
        text = prompts.one_line(clean("text", scenario.get("text") or ""))
        told["text"] = text if is_plain(text) and "knows" not in notes else STAND_IN_TEXT
    return told


def is_plain(text: str) -> bool:
    return text.isascii() and len(text) <= LONGEST_TOLD and any(map(str.isalnum, text))
