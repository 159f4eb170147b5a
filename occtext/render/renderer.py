"""One picture at a time, from Python."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from threading import Event, RLock
from typing import TYPE_CHECKING, Any, Self

from PIL import Image

from occtext.core.errors import InputError, unknown
from occtext.core.records import MAX_SEED, Runtime, Sample
from occtext.core.scenarios import make_scenario
from occtext.core.settings import DEFAULT_MODEL, FluxSettings
from occtext.core.token_spans import Locator
from occtext.core.trees import Tree, merge
from occtext.engine.backbone.checkpoint import SOURCE_KEYS, Checkpoint, LoadedCheckpoint

from .figures import explanation, tinted
from .masks import Mask, fitted_mask
from .picture import Picture
from .request import Progress, Request
from .variants import VARIANTS

if TYPE_CHECKING:
    from diffusers import FluxPipeline

    from .resident import ResidentModel


class Renderer:
    """Holds a model, from the first picture until it is closed.

    `model` is `mini`, a hub id, a folder, or a `FluxPipeline`, which is left as it was.
    `settings` are those of docs/settings.md for FLUX, as `{"glyph.strength": 0.2}`. `runtime` says how it runs.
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
        self.settings = self.checkpoint.settings(self.options)
        self.runtime = runtime or Runtime()
        self.loaded: ResidentModel | None = None
        self.turn = RLock()  # every pass works in the same memory, so threads take turns

    def render(
        self,
        text: str,
        scene: str,
        occluder: str,
        *,
        seed: int = 0,
        region: Sequence[float] | str | None = None,
        method: str | None = None,
        at: Sequence[float] | str | None = None,
        mask: Mask | None = None,
        preview: bool = False,
        settings: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
        cancel: Event | None = None,
    ) -> Picture:
        """Make one picture.

        `region` is where the lettering goes. `mask` replaces Pass A: white is where the occluder may appear.
        `at` is the occluder's box, and makes `layered` the method; otherwise that is `dual-stream` unless named.
        `preview` stops after Pass A, and shows its mask over the picture as foreseen by then.
        `settings` apply to this picture alone, over the renderer's.
        `progress(done, total)` is called after each pass. Setting `cancel` raises `CancelledError` before the next.
        """
        scenario = {"text": text, "scene": scene, "occluder": occluder, "region": region, "at": at}
        sample = self.sample(scenario, seed, method or ("layered" if at else "dual-stream"), settings)
        return self.draw(sample, mask, preview, progress, cancel)

    def base(self, picture: Picture) -> Picture:
        """The same picture without the occluder. For a recent dual-stream picture it costs only the decoding."""
        sample = picture.sample
        method = "flux-sgmi" if VARIANTS[sample.method].glyphs else "flux-text"
        recipe = VARIANTS[method].recipe(self.checkpoint, sample.recipe.settings)
        return self.draw(replace(sample, method=method, recipe=recipe, scenario=replace(sample.scenario, at=None)))

    def explain(self, picture: Picture) -> Image.Image:
        """A figure of the glyph prior, text map, band, object map, mask, base picture and result."""
        polarity = picture.rendering.details["polarity"]
        with self.using_model() as model:
            glyphs = model.prior(picture.sample)
            prior = glyphs.magnitude(polarity) if glyphs and polarity else None
        return explanation(prior, picture.rendering, self.base(picture).image)

    def close(self) -> None:
        """Free the card. A later picture loads the model again."""
        with self.turn:
            if self.loaded:
                from occtext.engine.ops.device import release_memory

                self.loaded = None
                release_memory()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def sample(
        self,
        scenario: Mapping[str, Any],
        seed: int = 0,
        method: str = "dual-stream",
        settings: Mapping[str, Any] | None = None,
    ) -> Sample:
        """Check what is asked for against the model, without loading it."""
        if method not in VARIANTS:
            raise unknown("method", method, VARIANTS)
        if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
            raise InputError(f"the seed must be a whole number from 0 to {MAX_SEED}, not {seed!r}")
        variant = VARIANTS[method]
        recipe = variant.recipe(self.checkpoint, self.settings_with(settings or {}))
        sample = Sample(method, make_scenario({"id": "picture", **scenario}), int(seed), recipe)
        variant.check(sample.scenario, recipe, self.checkpoint)
        self.warn_of_spelling(sample.scenario.text)
        return sample

    def settings_with(self, changes: Mapping[str, Any]) -> FluxSettings:
        changes = merge(changes)
        if fixed := sorted(changes.keys() & {*SOURCE_KEYS, "precision"}):
            raise InputError(f"{', '.join(fixed)} cannot change from picture to picture: give it to `Renderer`")
        return self.checkpoint.settings(merge(self.options, changes)) if changes else self.settings

    def warn_of_spelling(self, text: str) -> None:
        tokenizer = self.checkpoint.tokenizer
        if tokenizer and (words := Locator(tokenizer, 0).unknown_words(text)):
            warnings.warn(
                f"T5's vocabulary cannot spell {' '.join(words)}, so only the glyph prior gives those shapes: "
                "expect errors, and try a higher glyph.strength",
                stacklevel=3,
            )

    def draw(
        self,
        sample: Sample,
        mask: Mask | None = None,
        preview: bool = False,
        progress: Progress | None = None,
        cancel: Event | None = None,
    ) -> Picture:
        request = checked_request(sample, mask, preview)
        with self.using_model() as model:
            rendering = model.render(replace(request, progress=progress, cancel=cancel))
        if preview:
            rendering = replace(rendering, image=tinted(rendering))
        return Picture(sample, rendering, request.mask)

    @contextmanager
    def using_model(self) -> Iterator[ResidentModel]:
        from occtext.engine.ops.device import within_memory

        with self.turn, within_memory():
            yield self.load()

    def load(self) -> ResidentModel:
        """Now, rather than at the first picture."""
        from occtext.engine.ops.device import within_memory

        from .resident import ResidentModel

        with self.turn, within_memory():
            if not self.loaded:
                self.loaded = ResidentModel(self.checkpoint.load(self.settings, self.runtime))
            return self.loaded


def checked_request(sample: Sample, mask: Mask | None, preview: bool) -> Request:
    """It needs no model, so what cannot be drawn is refused before one is loaded."""
    variant = VARIANTS[sample.method]
    settings: FluxSettings = sample.recipe.settings
    own_mask = None if mask is None else fitted_mask(mask, settings.size)
    if (own_mask or preview) and not variant.has_mask:
        raise InputError(f"{sample.method} has one stream, and so no mask")
    if own_mask and preview:
        raise InputError("a preview shows the mask that Pass A finds, so it cannot be given one")
    at = sample.scenario.at
    if at and not variant.layered:
        raise InputError(f"only layered takes a box for the occluder, and {sample.method} does not")
    if at and own_mask:
        raise InputError("a box and a mask both say where the occluder goes: give one of them")
    if (own_mask or at) and (variant.steered or variant.layered) and settings.object.place != "auto":
        given = "mask" if own_mask else "box"
        warnings.warn(f"the {given} says where the occluder goes, so object.place is not used", stacklevel=2)

    share = not variant.dual  # a prefix cache pays only in an experiment
    return Request(sample, own_mask, preview, share)
