"""The dual-stream method and its ablations, as methods."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from occtext.core.needs import Needs
from occtext.core.records import Recipe, Rendering, Runtime, Sample, Scenario, Weights
from occtext.engine.backbone.checkpoint import Checkpoint
from occtext.render.request import Request
from occtext.render.variants import VARIANTS


@lru_cache(maxsize=8)
def checkpoint_of(weights: tuple[Weights, ...], source: str) -> Checkpoint:
    """Keeps the tokenizer between scenarios. Equal weights in another folder may have other notes, hence `source`."""
    return Checkpoint(weights)


class FluxMethod:
    section = None

    def __init__(self, name: str) -> None:
        self.variant = VARIANTS[name]
        self.has_occluder = self.variant.has_occluder
        self.goes_first = self.variant.has_mask  # it leaves its Base Stream to the single-stream variants

    def recipe(self, options: Mapping[str, Any]) -> Recipe:
        checkpoint = Checkpoint.find(options)
        return self.variant.recipe(checkpoint, checkpoint.settings(options))

    def check(self, scenario: Scenario, recipe: Recipe) -> None:
        self.variant.check(scenario, recipe, checkpoint_of(recipe.weights, recipe.weights[0].source))

    def backbone(self, recipe: Recipe) -> str:
        return checkpoint_of(recipe.weights, recipe.weights[0].source).family.name

    def fetch(self, recipe: Recipe, download: bool = True) -> None:
        checkpoint = Checkpoint(recipe.weights)
        if checkpoint.single_file or checkpoint.loras:
            from occtext.engine.backbone.loading import check_single_files

            check_single_files(checkpoint)
        checkpoint.fetch(download)

    def least_memory(self, recipe: Recipe) -> float:
        return self.needs(recipe).least_gpu_bytes

    def needs(self, recipe: Recipe) -> Needs:
        return Checkpoint(recipe.weights).needs(recipe.settings, self.variant.passes(recipe.settings))

    def load(self, recipe: Recipe, runtime: Runtime) -> Any:
        from occtext.render.resident import ResidentModel

        return ResidentModel.load(recipe, runtime)

    def render(self, model: Any, sample: Sample, share: bool) -> Rendering:
        return model.render(Request(sample, share=share))
