"""Pinned weights into stock diffusers pipelines, in host memory."""

from typing import Any

import diffusers
import torch
import transformers

from .checkpoint import Checkpoint
from .single_files.checkpoint import check_checkpoint, load_parts
from .single_files.lora import add_lora, check_lora
from .spec import Weights
from .weights import fetch, folder

DTYPES = {"fp32": torch.float32, "fp16": torch.float16}


def dtype_of(precision: str) -> torch.dtype:
    return DTYPES.get(precision, torch.bfloat16)


def load_pipeline(kind: Any, weights: Weights, precision: str, **parts: Any) -> Any:
    fetch(weights, replaced=parts)
    diffusers.utils.logging.disable_progress_bar()  # bars are for downloads
    transformers.utils.logging.disable_progress_bar()
    return kind.from_pretrained(folder(weights), dtype=dtype_of(precision), **parts)


def check_single_files(checkpoint: Checkpoint) -> None:
    if checkpoint.single_file:
        check_checkpoint(checkpoint.single_file, checkpoint.model)
    for lora, _ in checkpoint.loras:
        check_lora(lora, checkpoint.model)


@torch.inference_mode(False)  # threads do not inherit a caller's mode, and the two kinds of tensor do not mix
def load_flux(checkpoint: Checkpoint, precision: str) -> Any:
    check_single_files(checkpoint)
    checkpoint.fetch()
    parts = load_parts(checkpoint.single_file, checkpoint.model, dtype_of(precision)) if checkpoint.single_file else {}
    pipeline = load_pipeline(diffusers.FluxPipeline, checkpoint.model, precision, **parts)
    for lora, strength in checkpoint.loras:
        add_lora(lora, pipeline, strength)
    return pipeline
