"""What a method is, and the base class for one that wraps a stock diffusers pipeline."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Literal, Protocol

from tokenizers import Tokenizer

from occtext.core.errors import InputError
from occtext.core.needs import Needs
from occtext.core.records import Recipe, Rendering, Runtime, Sample, Scenario, Weights
from occtext.core.schema import build
from occtext.core.settings import FluxSettings, Side, Steps, Weight
from occtext.core.token_spans import Locator, without_length_limit
from occtext.weights.pinning import fetch, fetch_part, pin, weight_bytes


class Method(Protocol):
    """Made from its name. Only `load` and `render` may touch a GPU.

    It may also have `needs(recipe) -> Needs`, which tells `occtext check` more than `least_memory` does,
    `backbone(recipe) -> str`, which names its architecture in tables, and
    `goes_first = True`, if other methods of its section can reuse its work on the same seed.
    """

    has_occluder: bool
    section: str | None
    """The key under which its settings stand; None is the top level. Methods of one section share a loaded model."""

    def recipe(self, options: Mapping[str, Any]) -> Recipe: ...

    def check(self, scenario: Scenario, recipe: Recipe) -> None:
        """Raise `InputError` for a scenario that cannot be drawn."""

    def fetch(self, recipe: Recipe, download: bool = True) -> None:
        """Put the weights in the cache, or with `download=False` raise `SetupError` if they are not there."""

    def least_memory(self, recipe: Recipe) -> float:
        """The bytes of GPU memory below which `load` refuses."""

    def load(self, recipe: Recipe, runtime: Runtime) -> Any: ...

    def render(self, model: Any, sample: Sample, share: bool) -> Rendering:
        """With `share`, it may reuse the work of the samples before."""


def needs_of(method: Method, name: str, recipe: Recipe) -> Needs:
    if needs := getattr(method, "needs", None):
        return needs(recipe)
    return Needs(title=name, least_gpu_bytes=method.least_memory(recipe))


def backbone_of(method: Method, recipe: Recipe) -> str:
    backbone = getattr(method, "backbone", None)
    return backbone(recipe) if backbone else ""


@dataclass(frozen=True, kw_only=True)
class PipelineSettings:
    model: str = field(default="", compare=False)
    revision: str | None = field(default=None, compare=False)
    precision: Literal["bf16", "fp16", "fp32"] = "bf16"
    size: tuple[Side, Side] = FluxSettings.size
    steps: Steps = 50
    guidance: Weight = 5.0


class PipelineMethod:
    """Gives the edit prompt to a text-to-image pipeline. Subclasses state `defaults`, and override what differs."""

    version = 1
    has_occluder = True
    backbone_name = ""
    settings: ClassVar[type[PipelineSettings]] = PipelineSettings
    defaults: ClassVar[Mapping[str, Any]] = {}
    reads: ClassVar[tuple[str, ...]] = ("edit_prompt",)
    token_limit: ClassVar[tuple[str, int] | None] = None
    """The tokenizer's folder, and the tokens that the pipeline keeps of a prompt."""
    working_gb = 4.0
    """What a 1024² picture needs beside the weights."""
    stored_bytes: ClassVar[float] = 2
    """Of a parameter in its repository's files."""
    h100_seconds_a_step: ClassVar[float | None] = None
    """At 1024², for the estimate of a run's hours."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.section: str | None = name.rpartition(":")[2]

    def recipe(self, options: Mapping[str, Any]) -> Recipe:
        settings = build(self.settings, {**self.defaults, **options}, f"{self.section}.")
        if any(side % 16 for side in settings.size):
            raise InputError(f"{self.section}.size must be in multiples of 16")
        return Recipe(
            version=self.version,
            weights=(pin(settings.model, settings.revision),),
            precision=settings.precision,
            settings=settings,
            reads=self.reads,
            corrections=() if settings.precision == "fp32" else ("fp32-noise",),
        )

    def check(self, scenario: Scenario, recipe: Recipe) -> None:
        self.check_within_limit(scenario.edit_prompt, scenario, recipe)

    def check_within_limit(self, prompt: str, scenario: Scenario, recipe: Recipe) -> None:
        """The pipeline would cut the prompt short, and the method be blamed for what it was never told."""
        if not self.token_limit or len(prompt.encode()) < self.token_limit[1] - 1:
            return
        part, limit = self.token_limit
        locator = Locator(tokenizer_of(recipe.weights[0], part), limit - 1)  # one place may go to a start token
        locator.text(prompt, scenario.text)
        if prompt == scenario.edit_prompt:
            locator.occluder(prompt, scenario.occluder, scenario.text)

    def backbone(self, recipe: Recipe) -> str:
        return self.backbone_name

    def fetch(self, recipe: Recipe, download: bool = True) -> None:
        fetch(*recipe.weights, download=download)

    def least_memory(self, recipe: Recipe) -> float:
        width, height = recipe.settings.size
        return self.working_gb * 1e9 * width * height / 1024**2 * (2 if recipe.precision == "fp32" else 1)

    def needs(self, recipe: Recipe) -> Needs:
        settings = recipe.settings
        step = self.h100_seconds_a_step
        parameters = sum(map(weight_bytes, recipe.weights)) / self.stored_bytes
        loaded = parameters * (4 if recipe.precision == "fp32" else 2)
        return Needs(
            title=self.name,
            precision=recipe.precision,
            weight_bytes=loaded,
            least_gpu_bytes=self.least_memory(recipe),
            resident_bytes=loaded,
            picture_bytes=math.prod(settings.size),
            h100_seconds=step and step * settings.steps * math.prod(settings.size) / 1024**2,
        )

    def pipeline(self, recipe: Recipe) -> Any:
        """The stock pipeline, in host memory."""
        from diffusers import DiffusionPipeline

        from occtext.weights.pipelines import load_pipeline

        return load_pipeline(DiffusionPipeline, recipe.weights[0], recipe.precision, **self.parts(recipe))

    def parts(self, recipe: Recipe) -> dict[str, Any]:
        """Further arguments of `from_pretrained`."""
        return {}

    def arguments(self, pipeline: Any, sample: Sample) -> dict[str, Any]:
        return {"prompt": sample.scenario.edit_prompt, "guidance_scale": sample.recipe.settings.guidance}

    def load(self, recipe: Recipe, runtime: Runtime) -> Any:
        from .stock import StockPipeline

        return StockPipeline(lambda: self.pipeline(recipe), self.needs(recipe), runtime)

    def render(self, model: Any, sample: Sample, share: bool) -> Rendering:
        return model.render(sample, self.arguments)


@cache
def tokenizer_of(weights: Weights, part: str) -> Tokenizer:
    from transformers import AutoTokenizer

    return without_length_limit(AutoTokenizer.from_pretrained(fetch_part(weights, part)).backend_tokenizer.to_str())
