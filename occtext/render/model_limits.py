"""What a model will not do as it is asked, by its tokenizer and by what its occtext.yaml says that it `knows`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from occtext.core import raster
from occtext.core.records import Sample, Scenario
from occtext.core.schema import build
from occtext.core.settings import FluxSettings
from occtext.core.token_spans import Locator
from occtext.engine.backbone.checkpoint import Checkpoint

CONTRAST_KEPT = 0.4


@dataclass(frozen=True, kw_only=True)
class Ground:
    """A model that knows few colours makes blotches of any other, and those would be cut out with the object."""

    scene: str
    colour: tuple[int, int, int]
    occluders: tuple[str, ...] = ()
    """Those that stand out from it; by default, any."""

    @classmethod
    def behind(cls, occluder: str, notes: Mapping[str, Any]) -> "Ground | None":
        grounds = [build(cls, each, "knows.grounds.") for each in notes.get("knows", {}).get("grounds", [])]
        return next((each for each in grounds if not each.occluders or occluder.casefold() in each.occluders), None)

    def named_in(self, scenario: Scenario, instead_of: str) -> Scenario:
        return replace(
            scenario,
            base_prompt=scenario.base_prompt.replace(instead_of, self.scene, 1),
            edit_prompt=scenario.edit_prompt.replace(instead_of, self.scene, 1),
        )

    def under(self, view: Image.Image) -> Image.Image:
        """The view in this colour, with its shapes and its lettering."""
        pixels = np.asarray(view, np.float32)
        tinted = self.colour + CONTRAST_KEPT * (pixels - np.median(pixels, axis=(0, 1)))
        return Image.fromarray(tinted.clip(0, 255).astype(np.uint8))


def limits_met(checkpoint: Checkpoint, sample: Sample) -> Iterator[str]:
    scenario = sample.scenario
    settings: FluxSettings = sample.recipe.settings
    knows = checkpoint.notes.get("knows", {})
    model = checkpoint.model.source

    if checkpoint.tokenizer and (words := Locator(checkpoint.tokenizer, 0).unknown_words(scenario.text)):
        yield (
            f"T5's vocabulary cannot spell {' '.join(words)}, so only the glyph prior gives those shapes: "
            "expect errors, and try a higher glyph.strength"
        )
    if "only_font" in knows and sample.recipe.font not in (None, raster.read_font(None)):
        yield f"{model} writes in {knows['only_font']} alone: another font only makes it misspell"
    if "text_centres" in knows and sample.recipe.font:
        x0, y0, x1, y1 = scenario.region
        left, top, right, bottom = knows["text_centres"]
        if not (left <= (x0 + x1) / 2 <= right and top <= (y0 + y1) / 2 <= bottom):
            yield f"{model} ignores a region unless its centre is within {left},{top},{right},{bottom}"
    if max(settings.size) > knows.get("longest_side", max(settings.size)):
        yield f"{model} fills at most {knows['longest_side']} pixels a side: the rest stays bare, or repeats it"
