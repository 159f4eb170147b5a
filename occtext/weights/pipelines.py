"""Pinned weights into a stock diffusers pipeline, in host memory."""

from typing import Any

import diffusers
import torch
import transformers

from occtext.core.records import Weights

from .pinning import fetch, folder

DTYPES = {"fp32": torch.float32, "fp16": torch.float16}


def dtype_of(precision: str) -> torch.dtype:
    return DTYPES.get(precision, torch.bfloat16)


def load_pipeline(kind: Any, weights: Weights, precision: str, **parts: Any) -> Any:
    fetch(weights, replaced=parts)
    diffusers.utils.logging.disable_progress_bar()  # bars are for downloads
    transformers.utils.logging.disable_progress_bar()
    return kind.from_pretrained(folder(weights), dtype=dtype_of(precision), **parts)
