"""A model's layers under every name that files give them: diffusers' own, and its makers'."""

import json
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from accelerate import init_empty_weights
from torch import Tensor

from occtext.core.progress import progress
from occtext.core.records import Weights
from occtext.engine.backbone.family import family_of
from occtext.weights.pinning import INDEX, small_file
from occtext.weights.tensor_files import Shape

THREADS = min(8, os.cpu_count() or 1)
UNUSED_BY_FLUX = ("logit_scale", "text_projection", "embeddings_position_ids")
"""Parts of CLIP that files carry, and that no FLUX picture depends on."""


@dataclass(frozen=True)
class Layer:
    """What a file calls one layer: one of the model's, or several with their rows stacked."""

    modules: dict[str, Any]
    swapped: bool = False

    def shape(self, kind: str) -> Shape | None:
        """Of its `weight` or its `bias`, if it has one."""
        tensors: list[Any] = [getattr(module, kind, None) for module in self.modules.values()]
        return None if tensors[0] is None else (sum(map(len, tensors)), *tensors[0].shape[1:])

    def split(self, rows: Tensor) -> dict[str, Tensor]:
        if self.swapped:
            rows = torch.cat(rows.chunk(2)[::-1])
        sizes = [len(module.weight) for module in self.modules.values()]
        return dict(zip(self.modules, rows.split(sizes), strict=True))


def flat(name: str) -> str:
    """kohya writes underscores for dots, so names are compared in that form. CLIP's prefix comes and goes."""
    return name.replace(".", "_").removeprefix("text_model_")


def layers_of(model: Any) -> dict[str, Layer]:
    """By flat name."""
    if model is None:
        return {}
    modules = {name: module for name, module in model.named_modules() if hasattr(module, "weight")}
    layers = {flat(name): Layer({name: module}) for name, module in modules.items()}
    if family := family_of(type(model).__name__):
        for theirs, ours in family.original_names(model.config).items():
            if ours[0] in modules:
                layers[flat(theirs)] = Layer({name: modules[name] for name in ours}, theirs == family.swapped_layer)
    return layers


def empty_part(model: Weights, part: str) -> Any:
    """A part of the pipeline with its shapes and no weights. None if the model has no such part."""
    if not (index := small_file(model, INDEX)) or not (config := small_file(model, f"{part}/config.json")):
        return None
    library, name = json.loads(index.read_text())[part]
    kind = getattr(diffusers if library == "diffusers" else transformers, name)
    with init_empty_weights():
        if library == "diffusers":
            return kind.from_config(kind.load_config(config.parent))
        return kind(kind.config_class.from_json_file(config))


def empty_layers(model: Weights) -> Callable[[str], dict[str, Layer]]:
    return cache(lambda part: layers_of(empty_part(model, part)))


def in_threads[Result](path: Path, work: Mapping[str, Callable[[], Result]]) -> dict[str, Result]:
    """Converting 12 billion weights takes minutes on the one thread that Ray gives an actor."""
    with progress(f"reading {path.name}", len(work), " tensors") as advance, ThreadPoolExecutor(THREADS) as pool:

        def run(task: Callable[[], Result]) -> Result:
            result = task()
            advance(1)
            return result

        return dict(zip(work, pool.map(run, work.values()), strict=True))
