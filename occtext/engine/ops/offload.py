"""Weights that live in host memory and visit the device only while they are used."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from .threads import copying_threads


def tensors_of(module: nn.Module) -> list[Tensor]:
    return [*module.parameters(), *module.buffers()]


def size_of(module: nn.Module) -> int:
    return sum(tensor.nbytes for tensor in tensors_of(module))


def staged(tensor: Tensor, device: torch.device) -> Tensor:
    """Ready to be sent. A few threads that fill a locked buffer are over twice as fast as the driver's own copy."""
    if tensor.is_cpu and device.type == "cuda" and not tensor.is_pinned():
        with copying_threads():
            return torch.empty_like(tensor, pin_memory=True).copy_(tensor)
    return tensor


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """Waiting for a staged copy frees its buffer for the next."""
    return staged(tensor, device).to(device, non_blocking=device.type == "cuda" and tensor.is_pinned())


def move[AnyModule: nn.Module](module: AnyModule, device: torch.device) -> AnyModule:
    for tensor in tensors_of(module):
        tensor.data = sent(tensor.data, device)
    return module


@contextmanager
def standing_in(tensors: Sequence[Tensor], copies: Iterable[Tensor]) -> Iterator[None]:
    """Nothing is copied back: the host's tensors are simply put in place again."""
    homes = [tensor.data for tensor in tensors]
    try:
        for tensor, copy in zip(tensors, copies, strict=True):
            tensor.data = copy
        yield
    finally:
        for tensor, home in zip(tensors, homes, strict=True):
            tensor.data = home


@contextmanager
def visiting(module: nn.Module, device: torch.device) -> Iterator[None]:
    tensors = tensors_of(module)
    with standing_in(tensors, (sent(tensor.data, device) for tensor in tensors)):
        yield


@contextmanager
def streamed(layers: Iterable[nn.Module], device: torch.device) -> Iterator[None]:
    """Run a model on the device with only the layer at work being there. Hooks that it has already see it there."""
    visit = ExitStack()

    def arrive(layer: nn.Module, inputs: object) -> None:
        visit.enter_context(visiting(layer, device))

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(arrive))
            hooks.enter_context(layer.register_forward_hook(lambda *_: visit.close(), always_call=True))
        yield
