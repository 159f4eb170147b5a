"""Pinned weights into stock diffusers pipelines, in host memory."""

from typing import Any

import diffusers
import torch

from occtext.engine.backbone.checkpoint import Checkpoint
from occtext.engine.backbone.single_files.checkpoint import check_checkpoint, load_parts
from occtext.engine.backbone.single_files.lora import add_lora, check_lora
from occtext.weights.pipelines import dtype_of, load_pipeline


def check_single_files(checkpoint: Checkpoint) -> None:
    if checkpoint.single_file:
        check_checkpoint(checkpoint.single_file, checkpoint.model)
    for lora, _ in checkpoint.loras:
        check_lora(lora, checkpoint.model)


@torch.inference_mode(False)  # threads do not inherit a caller's mode, and the two kinds of tensor do not mix
def load_stock(checkpoint: Checkpoint, precision: str) -> Any:
    check_single_files(checkpoint)
    checkpoint.fetch()
    parts = load_parts(checkpoint.single_file, checkpoint.model, dtype_of(precision)) if checkpoint.single_file else {}
    pipeline = load_pipeline(getattr(diffusers, checkpoint.family.pipeline), checkpoint.model, precision, **parts)
    for lora, strength in checkpoint.loras:
        add_lora(lora, pipeline, strength)
    return pipeline
