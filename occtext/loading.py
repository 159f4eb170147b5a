"""Pinned weights into stock diffusers pipelines, in host memory."""

from typing import Any

import diffusers
import torch
import transformers

from .spec import Weights
from .weights import hub_errors, local_path, location

DTYPES = {"fp32": torch.float32, "fp16": torch.float16}


def dtype_of(precision: str) -> torch.dtype:
    return DTYPES.get(precision, torch.bfloat16)


def load_pipeline(kind: Any, weights: Weights, precision: str, **parts: Any) -> Any:
    if local_path(weights.source):  # bars are for downloads
        diffusers.utils.logging.disable_progress_bar()
        transformers.utils.logging.disable_progress_bar()
    with hub_errors(weights.source, "its weights"):
        pipeline = kind.from_pretrained(**location(weights), dtype=dtype_of(precision), **parts)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def load_flux(weights: tuple[Weights, ...], precision: str) -> Any:
    model, parts = weights[0], {}
    for single_file in (w for w in weights if w.role == "transformer"):
        where = location(model)
        parts["transformer"] = diffusers.FluxTransformer2DModel.from_single_file(
            single_file.source,
            config=where["pretrained_model_name_or_path"],
            config_revision=where.get("revision"),
            subfolder="transformer",
            dtype=dtype_of(precision),
        )
    pipeline = load_pipeline(diffusers.FluxPipeline, model, precision, **parts)
    if loras := {f"lora{index}": w for index, w in enumerate(weights) if w.role == "lora"}:
        for name, lora in loras.items():
            pipeline.load_lora_weights(lora.source, adapter_name=name)
        pipeline.set_adapters(list(loras), [lora.scale for lora in loras.values()])
    return pipeline
