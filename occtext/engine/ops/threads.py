"""How many CPU threads a piece of work gets, whatever the machine or Ray would give it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


one_thread = partial(threads, 1)
"""Thin products, 1 × 1 convolutions and FFTs choose their kernel, and so their rounding, by the thread count."""
copying_threads = partial(threads, min(8, os.cpu_count() or 1))
"""One thread alone copies slower than the bus."""
