"""Weights that live in host memory and visit the device only while they are used."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from .threads import threads

COPYING_THREADS = min(8, os.cpu_count() or 1)


def size_of(module: nn.Module) -> int:
    return sum(tensor.nbytes for tensor in (*module.parameters(), *module.buffers()))


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """A few threads that fill a pinned buffer are over twice as fast as the driver's own copy."""
    if tensor.is_cpu and device.type == "cuda":
        with threads(COPYING_THREADS):
            tensor = torch.empty_like(tensor, pin_memory=True).copy_(tensor)
    return tensor.to(device)


def move[AnyModule: nn.Module](module: AnyModule, device: torch.device) -> AnyModule:
    for tensor in (*module.parameters(), *module.buffers()):
        tensor.data = sent(tensor.data, device)
    return module


@contextmanager
def visiting(module: nn.Module, device: torch.device, recurse: bool = True) -> Iterator[None]:
    """Nothing is copied back: the host's tensors are simply put in place again."""
    homes = [(tensor, tensor.data) for tensor in (*module.parameters(recurse), *module.buffers(recurse))]
    try:
        for tensor, home in homes:
            tensor.data = sent(home, device)
        yield
    finally:
        for tensor, home in homes:
            tensor.data = home


@contextmanager
def streamed(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Run a model on the device with only the layer at work being there."""
    visits: list[ExitStack] = []

    def arrive(layer: nn.Module, inputs: object) -> None:
        visits.append(ExitStack())
        visits[-1].enter_context(visiting(layer, device, recurse=False))

    with ExitStack() as hooks:
        for layer in model.modules():
            hooks.enter_context(layer.register_forward_pre_hook(arrive))
            hooks.enter_context(layer.register_forward_hook(lambda *_: visits.pop().close(), always_call=True))
        yield
