"""Weights in page-locked host memory, which the GPU reads by itself, ten times as fast as any other."""

import mmap
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from .threads import copying_threads

ALIGNMENT = 512
"""That of PyTorch's own allocations. cuBLAS chooses its kernels by it."""
LEFT_TO_OTHERS = 0.12
"""The share of the host's memory that is never locked."""
CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUP = Path("/proc/self/cgroup")


def offsets_of(tensors: Sequence[Tensor]) -> list[int]:
    """Where each would begin, laid end to end, and where the last would end."""
    return [0, *accumulate(-(-tensor.nbytes // ALIGNMENT) * ALIGNMENT for tensor in tensors)]


def laid_out_in(memory: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Views of these bytes, with the tensors' shapes and types."""
    places = zip(offsets_of(tensors), tensors, strict=False)
    return [memory[start : start + each.nbytes].view(each.dtype).view(each.shape) for start, each in places]


def lock(tensors: Sequence[Tensor]) -> bool:
    """Move them into locked memory, if the host can spare it and the driver agrees. The old copies are let go."""
    memory = locked_bytes(offsets_of(tensors)[-1])
    if memory is None:
        return False
    with copying_threads():
        for tensor, view in zip(tensors, laid_out_in(memory, tensors), strict=True):
            tensor.data = view.copy_(tensor.data)
    return True


@torch.inference_mode(False)
def locked_bytes(count: int) -> Tensor | None:
    """PyTorch's own locked allocations take eight times as long, are rounded up to a power of two, and never freed."""
    if count > spare_bytes():
        return None
    owner = np.empty(count + 2 * mmap.PAGESIZE, np.uint8)
    memory = torch.from_numpy(owner[-owner.ctypes.data % mmap.PAGESIZE :][:count])
    with copying_threads():
        memory[:: mmap.PAGESIZE].zero_()  # the driver would ask for the pages on one thread
    if int(torch.cuda.cudart().cudaHostRegister(memory.data_ptr(), count, 0)):
        with suppress(RuntimeError):
            torch.ones(1, device="cuda")  # the next kernel is told of the refusal
        return None
    weakref.finalize(owner, torch.cuda.cudart().cudaHostUnregister, memory.data_ptr()).atexit = False
    return memory


def spare_bytes() -> float:
    """Mapped files count as free: the system can read them again."""
    host = psutil.virtual_memory()
    return min([host.available - LEFT_TO_OTHERS * host.total, *spare_within_limits()])


def spare_within_limits() -> Iterator[float]:
    """Those of a container or a batch job, which the host's figures do not show."""
    own = Path(OWN_CGROUP.read_text().rpartition(":")[2].strip("/\n")) if OWN_CGROUP.exists() else Path()
    for group in (CGROUPS / level for level in (own, *own.parents)):
        with suppress(OSError, ValueError):  # no limit at this level
            limit = int((group / "memory.max").read_text())
            used = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
            yield (1 - LEFT_TO_OTHERS) * limit - int(used["anon"]) - int(used["shmem"])
