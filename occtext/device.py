"""Choosing the device, and measuring time and memory on it."""

import gc
import importlib.util
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .errors import InputError, SetupError
from .spec import Runtime

GB = 1e9


def choose_device(runtime: Runtime) -> torch.device:
    name = runtime.device
    try:
        device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
    except RuntimeError:
        raise InputError(f"the device must be auto, cpu, cuda or cuda:N, not {name!r}") from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SetupError(f"the device {name} was asked for, but this machine has {torch.cuda.device_count()} GPUs")
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)  # Triton launches on the current one
    return device


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def should_compile(runtime: Runtime, device: torch.device) -> bool:
    has_compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    return runtime.compile and device.type == "cuda" and bool(has_compiler and importlib.util.find_spec("triton"))


def check_fp8(device: torch.device) -> None:
    if device.type == "cuda" and torch.cuda.get_device_capability(device) < (8, 9):
        raise SetupError(f"fp8 and fast need compute capability 8.9, which the {device_name(device)} lacks: use bf16")


def memory_budget(runtime: Runtime, device: torch.device) -> float:
    """The bytes that this process may still take on the device."""
    if device.type != "cuda":
        return float("inf")
    release_memory()
    free, total = torch.cuda.mem_get_info(device)
    cap = total * torch.cuda.get_per_process_memory_fraction(device.index) - torch.cuda.memory_reserved(device)
    return min(free, cap, (runtime.memory_gb or float("inf")) * GB)


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def now(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


@contextmanager
def metered(device: torch.device) -> Iterator[dict[str, Any]]:
    """Fills in the seconds and, on a GPU, the peak memory of what runs inside."""
    cost: dict[str, Any] = {"peak_vram_gb": None, "peak_allocated_gb": None}
    if device.type == "cuda":
        torch.cuda.empty_cache()  # or the last sample's peak would be inherited
        torch.cuda.reset_peak_memory_stats(device)
    start = now(device)
    yield cost
    cost["seconds"] = now(device) - start
    if device.type == "cuda":
        cost["peak_vram_gb"] = torch.cuda.max_memory_reserved(device) / GB
        cost["peak_allocated_gb"] = torch.cuda.max_memory_allocated(device) / GB
