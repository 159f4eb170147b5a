"""Making a large card behave as a smaller one."""

import torch

from occtext.engine.ops.device import release_memory


def cap_memory(gigabytes: float | None) -> None:
    """PyTorch's allocator fails beyond the cap. The CUDA context is outside it."""
    release_memory()
    if torch.cuda.is_available():
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(gigabytes * 1e9 / total if gigabytes else 1.0)
