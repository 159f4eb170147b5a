"""What a FLUX checkpoint says about itself, read without loading it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer

from .errors import InputError
from .prompts import Locator
from .schema import Tree, build, convert, load_yaml, merge, read_text
from .settings import FP8_PRECISIONS, FluxSettings, FluxSource
from .spec import Scenario, Weights
from .weights import SETTINGS_FILE, local_path, pin, small_file

SOURCE_KEYS = {field.name for field in fields(FluxSource)}
FLUX_KEYS = SOURCE_KEYS | {field.name for field in fields(FluxSettings)}


@dataclass(frozen=True)
class Checkpoint:
    weights: tuple[Weights, ...]
    """The model, then any single-file transformer and LoRAs."""

    @classmethod
    def find(cls, options: Mapping[str, Any]) -> "Checkpoint":
        source = build(FluxSource, {key: options[key] for key in SOURCE_KEYS & options.keys()})
        weights = [pin(source.model, source.revision)]
        if source.transformer:
            weights.append(pin_file(source.transformer, "transformer"))
        for lora in source.loras:
            scaled = re.fullmatch(r"(.+):(-?[\d.]+)", lora)
            path, scale = scaled.groups() if scaled else (lora, 1)
            weights.append(replace(pin_file(path, "lora"), scale=convert(float, scale, "a LoRA's scale")))
        return cls(tuple(weights))

    @cached_property
    def notes(self) -> Tree:
        """The optional occtext.yaml: `settings` that suit these weights, and what a small model `knows`."""
        path = small_file(self.weights[0], SETTINGS_FILE)
        return (load_yaml(read_text(path), path) or {}) if path else {}

    def config(self, part: str) -> Tree:
        path = small_file(self.weights[0], f"{part}/config.json")
        if not path:
            raise InputError(f"{self.weights[0].source} is not a FLUX checkpoint: it has no {part}")
        return json.loads(path.read_text())

    @cached_property
    def blocks(self) -> int:
        config = self.config("transformer")
        if config.get("_class_name") != "FluxTransformer2DModel":
            raise InputError(f"{self.weights[0].source} is not a FLUX.1 checkpoint")
        return config["num_layers"] + config["num_single_layers"]

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        path = small_file(self.weights[0], "tokenizer_2/tokenizer.json")
        return unbounded(path.read_text(encoding="utf-8")) if path else None

    def settings(self, options: Mapping[str, Any]) -> FluxSettings:
        """The caller's choices over the checkpoint's over FLUX.1-dev's."""
        chosen = {key: value for key, value in options.items() if key not in SOURCE_KEYS}
        return build(FluxSettings, merge(self.notes.get("settings", {}), chosen))

    def check_knows(self, scenario: Scenario, prompt: str, locator: Locator) -> None:
        if not (knows := self.notes.get("knows")):
            return
        if not re.fullmatch(knows["text"], scenario.text):
            problem = f"cannot write {scenario.text!r}"
        elif words := locator.unknown_words(prompt):
            problem = f"does not know {', '.join(map(repr, dict.fromkeys(words)))}"
        else:
            return
        raise InputError(f"{self.weights[0].source} {problem}. {knows['summary']}")


@dataclass(frozen=True)
class LoadedCheckpoint(Checkpoint):
    """The same answers from a `FluxPipeline` in memory."""

    pipeline: Any

    @classmethod
    def of(cls, pipeline: Any) -> "LoadedCheckpoint":
        if type(getattr(pipeline, "transformer", None)).__name__ != "FluxTransformer2DModel":
            raise InputError(f"the model must be a name, a folder or a FluxPipeline, not a {type(pipeline).__name__}")
        if hasattr(pipeline.transformer, "_hf_hook"):
            raise InputError("occtext does its own offloading: give it the pipeline without enabling any")
        return cls((Weights(str(pipeline.name_or_path or "pipeline"), "loaded"),), pipeline)

    @cached_property
    def notes(self) -> Tree:
        return Checkpoint(self.weights).notes if local_path(self.weights[0].source) else {}

    @cached_property
    def blocks(self) -> int:
        return self.pipeline.transformer.config.num_layers + self.pipeline.transformer.config.num_single_layers

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return unbounded(self.pipeline.tokenizer_2.backend_tokenizer.to_str())

    def settings(self, options: Mapping[str, Any]) -> FluxSettings:
        """The precision is the pipeline's own, or one that is made from it."""
        own = {"torch.float32": "fp32", "torch.bfloat16": "bf16"}.get(str(self.pipeline.transformer.dtype))
        if not own or options.get("precision", own) not in (own, *(FP8_PRECISIONS if own == "bf16" else ())):
            raise InputError("load the pipeline in torch.bfloat16, or in torch.float32 for precision=fp32")
        if sources := SOURCE_KEYS & options.keys():
            raise InputError(f"{', '.join(sources)} cannot be set for a pipeline that is already loaded")
        return super().settings({"precision": own, **options})


def pin_file(path: str, role: str) -> Weights:
    found = local_path(path)
    if not found or not found.is_file():
        raise InputError(f"the {role} {path} is not a file")
    return pin(path, role=role)


def unbounded(serialised: str) -> Tokenizer:
    tokenizer = Tokenizer.from_str(serialised)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
