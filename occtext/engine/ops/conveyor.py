"""A model's blocks on a card that cannot hold them all: those that are away visit it while they compute."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from .offload import move, tensors_of, visiting

SLOTS = 1
"""The visitors that are on the card at one time."""


def away_for(block_bytes: Sequence[int], room: float) -> frozenset[int]:
    """The blocks that must stay in host memory, if the others and the slots for visitors are to fit."""
    if (needed := sum(block_bytes)) <= room:
        return frozenset()
    needed += SLOTS * max(block_bytes)
    away = set()
    for index in reversed(range(len(block_bytes))):
        if needed > room:
            away.add(index)
            needed -= block_bytes[index]
    return frozenset(away)


class Conveyor:
    def __init__(self, blocks: Sequence[nn.Module], device: torch.device) -> None:
        self.blocks = blocks
        self.device = device
        self.away: list[int] = []
        self.homes: dict[int, list[Tensor]] = {}
        """Of blocks that have been away. They are kept, so that such a block can leave again at no cost."""

    def place(self, away: frozenset[int]) -> None:
        self.away = sorted(away)
        for index in self.away:
            self.send_home(index)
        torch.cuda.empty_cache()
        for index, block in enumerate(self.blocks):
            if index not in away:
                move(block, self.device)

    def send_home(self, index: int) -> None:
        block = self.blocks[index]
        if index not in self.homes:
            self.homes[index] = [tensor.data for tensor in tensors_of(move(block, torch.device("cpu")))]
        for tensor, home in zip(tensors_of(block), self.homes[index], strict=True):
            tensor.data = home

    def present(self, index: int) -> AbstractContextManager[None]:
        """Inside, this block's weights are on the device."""
        return visiting(self.blocks[index], self.device) if index in self.away else nullcontext()
