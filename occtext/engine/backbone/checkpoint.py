"""What a checkpoint says about itself, read without loading it."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from tokenizers import Tokenizer

from occtext.core.errors import InputError, note
from occtext.core.needs import Needs
from occtext.core.readers.yaml_reader import read_yaml
from occtext.core.records import Runtime, Scenario, Weights
from occtext.core.schema import build, convert
from occtext.core.settings import FP8_PRECISIONS, FluxSettings, FluxSource
from occtext.core.token_spans import Locator, without_length_limit
from occtext.core.trees import Tree, merge
from occtext.engine.backbone.single_files.contents import names_by_part
from occtext.weights.pinning import SETTINGS_FILE, fetch, folder, local_path, pin, small_file, weight_bytes
from occtext.weights.tensor_files import TensorFile, open_tensors

from .family import Family, Shape, family_of
from .memory import Costs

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

    @property
    def model(self) -> Weights:
        return self.weights[0]

    @cached_property
    def single_file(self) -> TensorFile | None:
        return next((open_tensors(folder(w)) for w in self.weights if w.role == "transformer"), None)

    @cached_property
    def loras(self) -> list[tuple[TensorFile, float]]:
        return [(open_tensors(folder(w)), w.scale) for w in self.weights if w.role == "lora"]

    @property
    def replaced(self) -> set[str]:
        """The parts of the model that the single file holds."""
        return set(names_by_part(self.single_file)) if self.single_file else set()

    @property
    def corrections(self) -> list[str]:
        applies = {
            "whole-single-file": self.single_file and (self.single_file.has_scales or len(self.replaced) > 1),
            "whole-lora": self.loras,
        }
        return [name for name in applies if applies[name]]

    def fetch(self, download: bool = True) -> None:
        fetch(self.model, replaced=self.replaced, download=download)

    def load(self, settings: FluxSettings, runtime: Runtime) -> Any:
        """Its `Backbone`."""
        return resolve_name(self.family.backbone).load(self, settings, runtime)

    def needs(self, settings: FluxSettings, passes: int = 1) -> Needs:
        costs = Costs(settings, self.shape, self.config("vae")["block_out_channels"])
        parameters = weight_bytes(self.model, self.replaced) / self.family.stored_bytes
        parameters += sum(map(math.prod, self.single_file.shapes.values())) if self.single_file else 0
        others = max(0, parameters - sum(self.shape.block_parameters))
        value_bytes = 1 if settings.precision in FP8_PRECISIONS else costs.value_bytes
        block_bytes = sum(self.shape.block_parameters) * value_bytes
        return Needs(
            title=self.model.source,
            precision=settings.precision,
            weight_bytes=others * costs.value_bytes + block_bytes,
            least_gpu_bytes=costs.least_bytes(),
            resident_bytes=block_bytes,
            picture_bytes=costs.pixels,
            h100_seconds=passes * costs.h100_seconds_a_pass(),
        )

    @cached_property
    def notes(self) -> Tree:
        """The optional occtext.yaml: `settings` and a `detector` that suit it, and what a small model `knows`."""
        path = small_file(self.model, SETTINGS_FILE)
        notes = (read_yaml(path) or {}) if path else {}
        if not isinstance(notes, dict):
            raise InputError(f"{path} must hold the sections settings and knows")
        if others := [str(key) for key in notes if key not in ("settings", "knows", "detector")]:
            note(f"{path}: {', '.join(others)} is ignored; a model's defaults stand under `settings`")
        return notes

    def config(self, part: str) -> Tree:
        path = small_file(
            self.model, "scheduler/scheduler_config.json" if part == "scheduler" else f"{part}/config.json"
        )
        if not path:
            raise InputError(f"{self.model.source} is no FLUX.1 or Z-Image checkpoint: it has no {part}")
        return json.loads(path.read_text())

    @cached_property
    def family(self) -> Family:
        if family := family_of(self.config("transformer").get("_class_name", "")):
            return family
        raise InputError(f"{self.model.source} is no FLUX.1 or Z-Image checkpoint")

    @cached_property
    def shape(self) -> Shape:
        return self.family.shape(self.config("transformer"))

    @cached_property
    def defaults(self) -> Tree:
        return self.family.defaults(self.config("transformer"), self.config("scheduler"))

    @property
    def takes_guidance(self) -> bool:
        return self.defaults.get("guidance") != 0

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        path = small_file(self.model, f"{self.family.tokenizer}/tokenizer.json")
        return without_length_limit(path.read_text(encoding="utf-8")) if path else None

    def settings(self, options: Mapping[str, Any]) -> FluxSettings:
        """The caller's choices, over the checkpoint's, over its family's."""
        chosen = {key: value for key, value in options.items() if key not in SOURCE_KEYS}
        return build(FluxSettings, merge(self.defaults, self.notes.get("settings", {}), chosen))

    def check_knows(self, scenario: Scenario, prompt: str, locator: Locator) -> None:
        if not (knows := self.notes.get("knows")):
            return
        if not re.fullmatch(knows["text"], scenario.text):
            problem = f"cannot write {scenario.text!r}"
        elif words := locator.unknown_words(prompt):
            problem = f"does not know {', '.join(map(repr, dict.fromkeys(words)))}"
        else:
            return
        raise InputError(f"{self.model.source} {problem}. {knows['summary']}")


@dataclass(frozen=True)
class LoadedCheckpoint(Checkpoint):
    """The same answers from a diffusers pipeline in memory."""

    pipeline: Any

    @classmethod
    def of(cls, pipeline: Any) -> "LoadedCheckpoint":
        if not family_of(type(getattr(pipeline, "transformer", None)).__name__):
            kind = type(pipeline).__name__
            raise InputError(f"the model must be a name, a folder, a FluxPipeline or a ZImagePipeline, not a {kind}")
        if hasattr(pipeline.transformer, "_hf_hook"):
            raise InputError("occtext does its own offloading: give it the pipeline without enabling any")
        return cls((Weights(str(pipeline.name_or_path or "pipeline"), "loaded"),), pipeline)

    @cached_property
    def notes(self) -> Tree:
        return Checkpoint(self.weights).notes if local_path(self.model.source) else {}

    def load(self, settings: FluxSettings, runtime: Runtime) -> Any:
        return resolve_name(self.family.backbone)(self.pipeline, settings.precision, runtime)

    def config(self, part: str) -> Tree:
        module = getattr(self.pipeline, part)
        return {**module.config, "_class_name": type(module).__name__}

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return without_length_limit(getattr(self.pipeline, self.family.tokenizer).backend_tokenizer.to_str())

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
