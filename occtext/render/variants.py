"""The method and its ablations: which parts of the engine each one switches on, and so what changes its pictures."""

from dataclasses import dataclass, fields, replace
from typing import Literal

from occtext.core import raster
from occtext.core.records import Recipe, Sample, Scenario
from occtext.core.settings import FP8_PRECISIONS, FluxSettings
from occtext.core.strides import layer_steps, probe_strides, strides
from occtext.core.token_spans import Locator
from occtext.engine.backbone.checkpoint import Checkpoint


@dataclass(frozen=True, kw_only=True)
class Variant:
    version: int
    prompt: Literal["base_prompt", "edit_prompt"]
    """The prompt of the only stream, or of the Base Stream."""
    glyphs: bool = False
    dual: bool = False
    steered: bool = False
    layered: bool = False

    @property
    def has_mask(self) -> bool:
        return self.dual or self.layered

    @property
    def has_occluder(self) -> bool:
        return self.has_mask or self.prompt == "edit_prompt"

    @property
    def reads(self) -> tuple[str, ...]:
        """The fields of a scenario that change its pictures. Keys hash them in this order."""
        for_glyphs = ("text", "region") if self.glyphs else ()
        for_occluder = ("edit_prompt", "text", "occluder") if self.has_mask or self.steered else ()
        for_layer = ("at",) if self.layered else ()
        return (self.prompt, *for_glyphs, *for_occluder, *for_layer)

    @property
    def ignores(self) -> tuple[str, ...]:
        """The settings that do not. Any other does, one that is added later too."""
        is_read = {
            "glyph": self.glyphs,
            "mask": self.dual,
            "sites": self.dual,
            "object": self.steered or self.layered,
            "layer": self.layered,
        }
        return tuple(name for name in is_read if not is_read[name])

    def recipe(self, checkpoint: Checkpoint, settings: FluxSettings) -> Recipe:
        if self.glyphs:
            settings.check_glyph()
        if self.dual:
            settings.check_mask(len(checkpoint.shape.block_parameters), checkpoint.shape.image_only_blocks)
        return Recipe(
            version=self.version,
            weights=checkpoint.weights,
            precision=settings.precision,
            settings=settings,
            font=raster.read_font(settings.glyph.font) if self.glyphs else None,
            reads=self.reads,
            ignores=self.ignores,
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
        if not checkpoint.takes_guidance:
            inert += ["guidance", "layer.guidance"]
        if settings.glyph.filter == "none":
            inert += ["glyph.frequency", "glyph.bandwidth"]
        if not self.glyphs:
            inert += ["mask.glyph_support"]
        if self.steered:
            has_choice = settings.object.places_tried > 1
            read = ["cutoff", "object_layers", "object_direction"] if has_choice else ["cutoff"]
            inert += [f"mask.{field.name}" for field in fields(settings.mask) if field.name not in read]
        if self.layered:
            inert += [f"object.{field.name}" for field in fields(settings.object) if field.name != "place"]
        if settings.object.place != "auto" or not self.dual:
            inert += ["object.tries"]
        return tuple(inert)

    def base_stream_key(self, sample: Sample) -> str:
        """The same for a dual variant and for the single one that is its Base Stream."""
        single = replace(self, dual=False, steered=False, layered=False) if self.has_mask else self
        return sample.part_key(single.reads, single.ignores)

    def prefix_key(self, sample: Sample) -> str:
        """The same for dual variants whose passes agree until the glyph prior or a mask comes in."""
        return sample.part_key(reads=("base_prompt", "edit_prompt"), ignores=("glyph", "mask", "object", "layer"))

    def passes(self, settings: FluxSettings, has_mask: bool = False, preview: bool = False) -> int:
        """Of the transformer, for one picture that shares nothing."""
        fast = settings.precision == "fast"
        whole_stream = len(strides(settings.steps, fast))
        if self.layered and not preview:
            return whole_stream + sum(1 + (step.refresh is not None) for step in layer_steps(settings))
        if not self.dual:
            return whole_stream
        to_cutoff = settings.mask.cutoff + 1
        one_probe = len(probe_strides(settings.mask.cutoff, fast)) + 1
        if self.steered:
            pass_a = one_probe * (1 if has_mask else settings.object.places_tried)
            pass_b = whole_stream - to_cutoff
        else:
            pass_a = 0 if has_mask else one_probe
            pass_b = whole_stream
        return to_cutoff + pass_a if preview else whole_stream + pass_a + pass_b

    def check(self, scenario: Scenario, recipe: Recipe, checkpoint: Checkpoint) -> None:
        """Refuse, before any weights are loaded, what could not be drawn."""
        settings: FluxSettings = recipe.settings
        if recipe.font:
            raster.fit(scenario.text, scenario.region, settings.size, recipe.font)
        if not checkpoint.tokenizer:
            return
        locator = Locator(checkpoint.tokenizer, settings.text_tokens)
        prompt = getattr(scenario, self.prompt)
        checkpoint.check_knows(scenario, f"{prompt} {scenario.edit_prompt}" if self.has_mask else prompt, locator)
        locator.text(prompt, scenario.text, settings.mask.text_anchor if self.dual else "phrase")
        if self.has_occluder:
            locator.occluder(scenario.edit_prompt, scenario.occluder, scenario.text)


VARIANTS = {
    "dual-stream": Variant(version=1, prompt="base_prompt", glyphs=True, dual=True),
    "dual-stream-plus": Variant(version=1, prompt="base_prompt", glyphs=True, dual=True, steered=True),
    "layered": Variant(version=2, prompt="base_prompt", glyphs=True, layered=True),
    "flux-stacking": Variant(version=1, prompt="base_prompt", dual=True),
    "flux": Variant(version=1, prompt="edit_prompt"),
    "flux-sgmi": Variant(version=1, prompt="base_prompt", glyphs=True),
    "flux-text": Variant(version=1, prompt="base_prompt"),
    "flux-sgmi-edit": Variant(version=1, prompt="edit_prompt", glyphs=True),
    "flux-sgmi-pull": Variant(version=1, prompt="edit_prompt", glyphs=True, steered=True),
}
