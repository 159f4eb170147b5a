"""One picture at a time, from Python."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from threading import Event, RLock
from typing import TYPE_CHECKING, Any, Self

from PIL import Image

from occtext.core.environment import DESIGN_PACKAGES, keep_private
from occtext.core.errors import InputError, SetupError, unknown
from occtext.core.records import MAX_SEED, Rendering, Runtime, Sample
from occtext.core.scenarios import clean, make_scenario
from occtext.core.settings import DEFAULT_MODEL, FluxSettings
from occtext.core.trees import Tree, merge
from occtext.engine.backbone.checkpoint import SOURCE_KEYS, Checkpoint, LoadedCheckpoint

from .artwork import Artwork, ArtworkSource, as_artwork
from .brief import Brief, told_of_artwork, with_prompts
from .figures import explanation, tinted
from .masks import Mask, fitted_mask
from .model_limits import Ground, limits_met
from .picture import Picture
from .request import Progress, Request
from .variants import VARIANTS

if TYPE_CHECKING:
    from diffusers import FluxPipeline

    from .cutter import Cutter
    from .own_lettering import LetteringFinder, OwnLettering
    from .resident import ResidentModel

FIXED_SETTINGS = {*SOURCE_KEYS, "precision"}
"""Another value needs another load."""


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
        text: str | None = None,
        scene: str | None = None,
        occluder: str | None = None,
        *,
        image: ArtworkSource | None = None,
        layers: bool = False,
        seed: int = 0,
        region: Sequence[float] | str | None = None,
        method: str | None = None,
        at: Sequence[float] | str | None = None,
        base_prompt: str | None = None,
        edit_prompt: str | None = None,
        mask: Mask | None = None,
        preview: bool = False,
        settings: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
        cancel: Event | None = None,
    ) -> Picture:
        """Make one picture.

        `image` is a picture of your own to put the occluder on, as a path or a PIL image. It needs no `scene`.
        `layers` cuts the occluder out and lays it on the base, as is always done on an `image`.
        `at` is the occluder's box. These three make `layered` the method; otherwise it is `usual_method` unless named.
        `region` is where the lettering goes. `mask` replaces Pass A: white is where the occluder may appear.
        `base_prompt` and `edit_prompt` replace those that `scene` gives.
        `preview` stops after Pass A, and shows its mask over the picture as foreseen by then.
        `settings` apply to this picture alone, over the renderer's.
        `progress(done, total)` is called after each pass. Setting `cancel` raises `CancelledError` before the next.
        """
        scenario = {"text": text, "scene": scene, "occluder": occluder, "region": region, "at": at}
        scenario |= {"base_prompt": base_prompt, "edit_prompt": edit_prompt}
        artwork = None if image is None else as_artwork(image)
        brief = self.brief(scenario, seed, method, settings, mask=mask, preview=preview, layers=layers, artwork=artwork)
        warn(brief.notes)
        picture = self.make(brief, progress, cancel)
        warn(picture.notes)
        return picture

    def base(self, picture: Picture) -> Picture:
        """The same picture without the occluder. For a recent dual-stream picture it costs only the decoding."""
        if picture.is_on_artwork:
            raise InputError("the base of a picture of your own is that picture: see `picture.layers.base`")
        return self.draw(self.without_occluder(picture.sample))

    def without_occluder(self, sample: Sample) -> Sample:
        method = "flux-sgmi" if VARIANTS[sample.method].glyphs else "flux-text"
        recipe = VARIANTS[method].recipe(self.checkpoint, sample.recipe.settings)
        return replace(sample, method=method, recipe=recipe, scenario=replace(sample.scenario, at=None))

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

    def brief(
        self,
        scenario: Mapping[str, Any],
        seed: int = 0,
        method: str | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        mask: Mask | None = None,
        preview: bool = False,
        layers: bool = False,
        artwork: Artwork | None = None,
    ) -> Brief:
        """Check what is asked for against the model, without loading it."""
        layers = layers or artwork is not None
        method = method or ("layered" if layers or scenario.get("at") else self.usual_method)
        if method not in VARIANTS:
            raise unknown("method", method, VARIANTS)
        if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
            raise InputError(f"the seed must be a whole number from 0 to {MAX_SEED}, not {seed!r}")
        variant = VARIANTS[method]
        recipe = variant.recipe(self.checkpoint, self.settings_with(settings or {}))
        told = told_of_artwork(scenario, self.checkpoint.notes) if artwork else scenario
        sample = Sample(method, make_scenario({"id": "picture", **with_prompts(told)}), int(seed), recipe)
        variant.check(sample.scenario, recipe, self.checkpoint)
        if layers:
            self.cutter.detector.check([sample.scenario.occluder])
        return Brief(
            sample=sample,
            mask=None if mask is None else fitted_mask(mask, artwork.size if artwork else recipe.settings.size),
            preview=preview,
            layers=layers,
            artwork=artwork,
            lettering=clean("text", scenario.get("text") or "") or None,
            model_notes=() if artwork else tuple(limits_met(self.checkpoint, sample)),
        )

    def sample(
        self,
        scenario: Mapping[str, Any],
        seed: int = 0,
        method: str = "dual-stream",
        settings: Mapping[str, Any] | None = None,
    ) -> Sample:
        brief = self.brief(scenario, seed, method, settings)
        warn(brief.notes)
        return brief.sample

    @property
    def usual_method(self) -> str:
        """The paper's, on a model for which its sites are known."""
        return "dual-stream" if self.checkpoint.settings({}).sites else "layered"

    def settings_with(self, changes: Mapping[str, Any]) -> FluxSettings:
        changes = merge(changes)
        if fixed := sorted(changes.keys() & FIXED_SETTINGS):
            raise InputError(f"{', '.join(fixed)} cannot change from picture to picture: give it to `Renderer`")
        return self.checkpoint.settings(merge(self.options, changes)) if changes else self.settings

    def lettering(self, brief: Brief) -> OwnLettering | None:
        """An artwork's, if the occluder is to be placed on it."""
        if not brief.artwork or brief.mask or brief.sample.scenario.at:
            return None
        return self.finder.find(brief.artwork, brief.lettering)

    def make(self, brief: Brief, progress: Progress | None = None, cancel: Event | None = None) -> Picture:
        share = not VARIANTS[brief.sample.method].dual  # a prefix cache pays only in an experiment
        request = Request(brief.sample, brief.mask, brief.preview, share, progress, cancel)
        if not brief.layers:
            rendering = self.rendering(request)
            shown = replace(rendering, image=tinted(rendering)) if brief.preview else rendering
            return Picture(brief.sample, shown, brief.mask, asked=brief.asked)

        from .compositing import Compositor

        lettering = self.lettering(brief)
        with self.turn:
            self.cutter.load()  # if it cannot be had, that is known before a far larger download
            ground = Ground.behind(brief.sample.scenario.occluder, self.checkpoint.notes)
            compositor = Compositor(self.rendering, self.cutter, ground)
            if brief.artwork:
                return compositor.on_artwork(brief, request, lettering)
            return compositor.on_own_base(brief, request, lambda: self.draw(self.without_occluder(brief.sample)).image)

    def draw(self, sample: Sample) -> Picture:
        return self.make(Brief(sample=sample))

    def rendering(self, request: Request) -> Rendering:
        with self.using_model() as model:
            return model.render(request)

    @cached_property
    def cutter(self) -> Cutter:
        if lacking := [name for name in DESIGN_PACKAGES if not find_spec(name)]:
            raise SetupError(f"cutting an object out needs {lacking[0]}: install occtext with its `design` extra")
        keep_private()  # a Python caller has not been through the command's start
        from .cutter import Cutter

        return Cutter(self.checkpoint.notes, self.settings.size)

    @cached_property
    def finder(self) -> LetteringFinder:
        from .own_lettering import LetteringFinder

        return LetteringFinder()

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


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)
