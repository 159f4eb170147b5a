"""Choosing the device, and measuring time and memory on it."""

import gc
import importlib.util
import os
import re
import shutil
import sysconfig
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch

from occtext.core.errors import InputError, SetupError, note
from occtext.core.needs import GB, Machine
from occtext.core.records import Runtime

DRIVER_FILE = Path("/proc/driver/nvidia/version")
OLDEST_DRIVER = {"12": 525, "13": 580}
"""By CUDA's major version."""


def choose_device(runtime: Runtime) -> torch.device:
    name = runtime.device
    try:
        device = torch.device(("cpu" if why_no_gpu() else "cuda") if name == "auto" else name)
    except RuntimeError:
        raise InputError(f"the device must be auto, cpu, cuda or cuda:N, not {name!r}") from None
    if device.type != "cuda":
        return device
    if reason := why_no_gpu():
        raise SetupError(f"runtime.device is {name}, but {reason}")
    if (device.index or 0) >= torch.cuda.device_count():
        raise SetupError(f"runtime.device is {name}, but this machine has {torch.cuda.device_count()} GPUs")
    if device.index is not None:
        torch.cuda.set_device(device)  # Triton launches on the current one
    if hasattr(torch.backends, "python_native") and why_no_triton():
        native: Any = torch.backends.python_native
        native.triton.enabled = False  # some of PyTorch's own operators would use it
    return device


@cache
def why_no_gpu() -> str:
    """Empty if torch can use one. It counts a card whose driver is too old, and so does Ray."""
    build = f"torch {torch.__version__}"
    with warnings.catch_warnings(action="ignore"):
        if torch.cuda.is_available():
            built_for = [int(match[1]) for name in torch.cuda.get_arch_list() if (match := re.match(r"sm_(\d+)", name))]
            major, minor = torch.cuda.get_device_capability()
            too_old = 10 * major + minor < min(built_for, default=0)
            return f"{build} has no kernels for a card as old as the {torch.cuda.get_device_name()}" * too_old
    if not torch.version.cuda:
        return f"{build} was built without CUDA"
    needed = OLDEST_DRIVER.get(torch.version.cuda.partition(".")[0], 0)
    found = re.search(r" ((\d+)\.[\d.]+) ", DRIVER_FILE.read_text()) if DRIVER_FILE.exists() else None
    if found and int(found[2]) >= needed:
        return f"{build} sees no GPU through NVIDIA's driver {found[1]}"
    driver = f"driver {needed} or newer" if needed else f"driver for CUDA {torch.version.cuda}"
    return f"{build} needs NVIDIA's {driver}, and this machine has {found[1] if found else 'none'}"


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def this_machine(runtime: Runtime) -> Machine:
    device = choose_device(runtime)
    return Machine(
        device=device_name(device),
        gpu_bytes=memory_budget(runtime, device),
        capability=torch.cuda.get_device_capability(device) if device.type == "cuda" else None,
        host_bytes=psutil.virtual_memory().total + psutil.swap_memory().total,
        no_gpu=why_no_gpu() if runtime.device == "auto" else "",
    )


def should_compile(runtime: Runtime, device: torch.device) -> bool:
    wanted = runtime.compile and device.type == "cuda"
    if wanted and why_no_triton():
        note(f"plain PyTorch runs, which is slower, because {why_no_triton()}")
    return wanted and not why_no_triton()


@cache
def why_no_triton() -> str:
    """Triton builds its link to the driver from C. The usual causes are named before a compiler can print its own."""
    if not importlib.util.find_spec("triton"):
        return "Triton is not installed"
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "Triton needs a C compiler"
    if not Path(sysconfig.get_config_var("INCLUDEPY"), "Python.h").exists():
        return "Triton needs Python.h, which Debian has in python3-dev"
    try:
        from triton.runtime import driver

        driver.active.get_current_target()
    except Exception as error:
        return f"Triton cannot start: {type(error).__name__}: {' '.join(str(error).split()):.200}"
    return ""


def memory_budget(runtime: Runtime, device: torch.device) -> float:
    """The bytes that this process may still take on the device."""
    if device.type != "cuda":
        return float("inf")
    release_memory()
    free, total = torch.cuda.mem_get_info(device)
    cap = total * torch.cuda.get_per_process_memory_fraction(device.index) - torch.cuda.memory_reserved(device)
    return min(free, cap, (runtime.memory_gb or float("inf")) * GB)


@contextmanager
def within_memory() -> Iterator[None]:
    """Says in one line what PyTorch says in ten."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise SetupError(
            "the GPU ran out of memory: close what else uses it, choose a smaller size, "
            "or offload more with a lower runtime.memory_gb"
        ) from None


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
