"""Keeping a CPU's pictures the same whatever its number of cores."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def one_thread() -> Iterator[None]:
    """Thin products, 1 × 1 convolutions and FFTs choose their kernel, and so their rounding, by the thread count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
