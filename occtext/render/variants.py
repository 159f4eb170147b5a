"""The method and its ablations: which parts of the engine each one switches on."""

from dataclasses import dataclass, fields
from typing import Literal

from occtext.core import raster
from occtext.core.records import Recipe, Scenario
from occtext.core.settings import FP8_PRECISIONS, FluxSettings
from occtext.core.token_spans import Locator
from occtext.engine.flux1.checkpoint import Checkpoint


@dataclass(frozen=True, kw_only=True)
class Variant:
    version: int
    prompt: Literal["base_prompt", "edit_prompt"]
    """The prompt of the only stream, or of the Base Stream."""
    glyphs: bool = False
    dual: bool = False
    steered: bool = False

    @property
    def has_occluder(self) -> bool:
        return self.dual or self.prompt == "edit_prompt"

    def passes(self, settings: FluxSettings) -> int:
        return 2 * settings.steps + settings.mask.cutoff + 1 if self.dual else settings.steps

    def recipe(self, checkpoint: Checkpoint, settings: FluxSettings) -> Recipe:
        reads: list[str] = [self.prompt]
        ignores = [] if self.steered else ["object"]
        if self.glyphs:
            settings.check_glyph()
            reads += ["text", "region"]
        else:
            ignores += ["glyph"]
        if self.dual:
            settings.check_mask(checkpoint.blocks)
            reads += ["edit_prompt", "text", "occluder"]
        else:
            ignores += ["mask", "sites"]
        return Recipe(
            version=self.version,
            weights=checkpoint.weights,
            precision=settings.precision,
            settings=settings,
            font=raster.read_font(settings.glyph.font) if self.glyphs else None,
            reads=tuple(reads),
            ignores=tuple(ignores),
            inert=self.inert(checkpoint, settings),
            corrections=(*checkpoint.corrections, *self.corrections(settings)),
        )

    def corrections(self, settings: FluxSettings) -> list[str]:
        applies = {
            "scaled-attention": settings.precision in FP8_PRECISIONS,
            "no-pull": self.steered and settings.object.pull_until == 0,
        }
        return [name for name in applies if applies[name]]

    def inert(self, checkpoint: Checkpoint, settings: FluxSettings) -> tuple[str, ...]:
        """Settings of the sections that it reads, which leave its pictures as they are."""
        inert = []
        if checkpoint.is_schnell:
            inert += ["guidance"]
        if settings.glyph.filter == "none":
            inert += ["glyph.frequency", "glyph.bandwidth"]
        if not self.glyphs:
            inert += ["mask.glyph_support"]
        if self.steered:
            has_choice = settings.object.place == "auto" and settings.object.tries > 1
            read = ["cutoff", "object_layers", "object_direction"] if has_choice else ["cutoff"]
            inert += [f"mask.{field.name}" for field in fields(settings.mask) if field.name not in read]
        if settings.object.place != "auto":
            inert += ["object.tries"]
        return tuple(inert)

    def check(self, scenario: Scenario, recipe: Recipe, checkpoint: Checkpoint) -> None:
        """Refuse, before any weights are loaded, what could not be drawn."""
        settings: FluxSettings = recipe.settings
        if recipe.font:
            raster.fit(scenario.text, scenario.region, settings.size, recipe.font)
        if not checkpoint.tokenizer:
            return
        locator, prompt = Locator(checkpoint.tokenizer, settings.text_tokens), getattr(scenario, self.prompt)
        checkpoint.check_knows(scenario, f"{prompt} {scenario.edit_prompt}" if self.dual else prompt, locator)
        locator.text(prompt, scenario.text, settings.mask.text_anchor if self.dual else "phrase")
        if self.has_occluder:
            locator.occluder(scenario.edit_prompt, scenario.occluder, scenario.text)


VARIANTS = {
    "dual-stream": Variant(version=1, prompt="base_prompt", glyphs=True, dual=True),
    "dual-stream-plus": Variant(version=1, prompt="base_prompt", glyphs=True, dual=True, steered=True),
    "flux-stacking": Variant(version=1, prompt="base_prompt", dual=True),
    "flux": Variant(version=1, prompt="edit_prompt"),
    "flux-sgmi": Variant(version=1, prompt="base_prompt", glyphs=True),
    "flux-text": Variant(version=1, prompt="base_prompt"),
    "flux-sgmi-edit": Variant(version=1, prompt="edit_prompt", glyphs=True),
}
