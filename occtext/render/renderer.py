"""One picture at a time, from Python. No orchestration is imported."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from PIL import Image

from occtext.core.errors import InputError, unknown
from occtext.core.records import MAX_SEED, Runtime, Sample
from occtext.core.scenarios import make_scenario
from occtext.core.settings import DEFAULT_MODEL
from occtext.core.token_spans import Locator
from occtext.core.trees import Tree, merge
from occtext.engine.flux1.checkpoint import Checkpoint, LoadedCheckpoint

from .figures import explanation, tinted
from .masks import Mask, fitted_mask
from .picture import Picture
from .variants import VARIANTS

if TYPE_CHECKING:
    from diffusers import FluxPipeline

    from .resident import ResidentModel


class Renderer:
    """Holds a model, loaded at the first picture.

    `model` is `mini`, a hub id, a folder, or a `FluxPipeline`, which is left as it was.
    `settings` are those of docs/settings.md, as `{"glyph.strength": 0.2}`.
    """

    def __init__(
        self,
        model: str | Path | FluxPipeline = DEFAULT_MODEL,
        settings: Mapping[str, Any] | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        self.pipeline = None if isinstance(model, str | Path) else model
        self.options: Tree = merge({} if self.pipeline else {"model": str(model)}, settings or {})
        self.checkpoint = LoadedCheckpoint.of(self.pipeline) if self.pipeline else Checkpoint.find(self.options)
        self.settings, self.runtime = self.checkpoint.settings(self.options), runtime or Runtime()
        self._generator: ResidentModel | None = None
        self.busy = Lock()  # every pass works in the same memory, so threads take turns

    def render(
        self,
        text: str,
        scene: str,
        occluder: str,
        *,
        seed: int = 0,
        region: Sequence[float] | str | None = None,
        method: str = "dual-stream",
        mask: Mask | None = None,
        preview: bool = False,
    ) -> Picture:
        """`region` is where the lettering goes. `mask` replaces Pass A: white is where the occluder may appear.

        `preview` stops after Pass A, and shows its mask over the picture as foreseen by then.
        """
        scenario = {"text": text, "scene": scene, "occluder": occluder, "region": region}
        return self.draw(self.sample(scenario, seed, method), mask, preview)

    def sample(self, scenario: Mapping[str, Any], seed: int = 0, method: str = "dual-stream") -> Sample:
        """Check a request against the model, without loading it."""
        if method not in VARIANTS:
            raise unknown("method", method, VARIANTS)
        if not 0 <= seed <= MAX_SEED:
            raise InputError(f"the seed must be between 0 and {MAX_SEED}, not {seed}")
        recipe = VARIANTS[method].recipe(self.checkpoint, self.settings)
        sample = Sample(method, make_scenario({"id": "picture", **scenario}), seed, recipe)
        VARIANTS[method].check(sample.scenario, recipe, self.checkpoint)
        if self.checkpoint.tokenizer and (
            words := Locator(self.checkpoint.tokenizer, 0).unknown_words(sample.scenario.text)
        ):
            warnings.warn(
                f"T5's vocabulary cannot spell {' '.join(words)}, so only the glyph prior gives those shapes: "
                "expect errors, and try a higher glyph.strength",
                stacklevel=2,
            )
        return sample

    def draw(self, sample: Sample, given: Mask | None = None, preview: bool = False) -> Picture:
        mask = None if given is None else fitted_mask(given, sample.recipe.settings.size)
        if (mask or preview) and not VARIANTS[sample.method].dual:
            raise InputError(f"{sample.method} has one stream, and so no mask")
        if mask and self.settings.object.place != "auto" and VARIANTS[sample.method].steered:
            warnings.warn("the mask says where the occluder goes, so object.place is not used", stacklevel=2)
        if mask and preview:
            raise InputError("a preview shows the mask that Pass A finds, so it cannot be given one")
        share = not VARIANTS[sample.method].dual  # keeping an opening pays only in an experiment
        from occtext.engine.ops.device import within_memory

        with self.busy, within_memory():
            rendering = self.generator(sample).render(sample, share=share, mask=mask, preview=preview)
        return Picture(sample, replace(rendering, image=tinted(rendering)) if preview else rendering, mask)

    def base(self, picture: Picture) -> Picture:
        """The same picture without the occluder. For a recent dual-stream picture it costs only the decoding."""
        method = "flux-sgmi" if VARIANTS[picture.sample.method].glyphs else "flux-text"
        recipe = VARIANTS[method].recipe(self.checkpoint, self.settings)
        return self.draw(replace(picture.sample, method=method, recipe=recipe))

    def explain(self, picture: Picture) -> Image.Image:
        """A figure of the glyph prior, text map, band, object map, mask, base picture and result."""
        prior = self.generator(picture.sample).prior_picture(picture.sample, picture.rendering.details["polarity"])
        return explanation(prior, picture.rendering, self.base(picture).image)

    def generator(self, sample: Sample) -> ResidentModel:
        from occtext.engine.ops.device import within_memory

        from .resident import ResidentModel

        with within_memory():
            if not self._generator and self.pipeline:
                self._generator = ResidentModel(self.pipeline, sample.recipe.precision, self.runtime)
            self._generator = self._generator or ResidentModel.load(sample.recipe, self.runtime)
        return self._generator
