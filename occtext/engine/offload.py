"""Weights that live in host memory and visit the device only while they are used."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import nn


def size_of(module: nn.Module) -> int:
    return sum(tensor.nbytes for tensor in (*module.parameters(), *module.buffers()))


@contextmanager
def visiting(module: nn.Module, device: torch.device, recurse: bool = True) -> Iterator[None]:
    """Nothing is copied back: the host's tensors are simply put in place again."""
    homes = [(tensor, tensor.data) for tensor in (*module.parameters(recurse), *module.buffers(recurse))]
    try:
        for tensor, home in homes:
            tensor.data = home.to(device)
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
