"""Pinned weights into stock diffusers pipelines, in host memory."""

from typing import Any

import diffusers
import torch
import transformers

from .spec import Weights
from .weights import fetch_pipeline

DTYPES = {"fp32": torch.float32, "fp16": torch.float16}


def dtype_of(precision: str) -> torch.dtype:
    return DTYPES.get(precision, torch.bfloat16)


def load_pipeline(kind: Any, weights: Weights, precision: str, **parts: Any) -> Any:
    folder = fetch_pipeline(weights)
    diffusers.utils.logging.disable_progress_bar()  # bars are for downloads
    transformers.utils.logging.disable_progress_bar()
    return kind.from_pretrained(folder, dtype=dtype_of(precision), **parts)


def load_flux(weights: tuple[Weights, ...], precision: str) -> Any:
    model, parts = weights[0], {}
    for single_file in (w for w in weights if w.role == "transformer"):
        parts["transformer"] = diffusers.FluxTransformer2DModel.from_single_file(
            single_file.source,
            config=str(fetch_pipeline(model)),
            subfolder="transformer",
            dtype=dtype_of(precision),
        )
    pipeline = load_pipeline(diffusers.FluxPipeline, model, precision, **parts)
    if loras := {f"lora{index}": w for index, w in enumerate(weights) if w.role == "lora"}:
        for name, lora in loras.items():
            pipeline.load_lora_weights(lora.source, adapter_name=name)
        pipeline.set_adapters(list(loras), [lora.scale for lora in loras.values()])
    return pipeline
