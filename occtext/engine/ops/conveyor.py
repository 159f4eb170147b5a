"""A model's blocks on a card that cannot hold them all: while one computes, the next is on its way."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .offload import move, staged, standing_in, tensors_of
from .page_locking import laid_out_in, lock, offsets_of

SLOTS = 2
"""The visitors that are on the card at one time."""
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def away_for(block_bytes: Sequence[int], room: float) -> frozenset[int]:
    """The blocks that must stay in host memory, if the others and the slots for visitors are to fit.

    They are evenly spread, or the bus would rest during a long run of the others. Less room only adds to them.
    """
    if (needed := sum(block_bytes)) <= room:
        return frozenset()
    needed += SLOTS * max(block_bytes)
    away = set()
    for index in sorted(range(len(block_bytes)), key=lambda index: index * GOLDEN_RATIO % 1):
        if needed > room:
            away.add(index)
            needed -= block_bytes[index]
    return frozenset(away)


class Visit(NamedTuple):
    block: int
    slot: Tensor
    weights: list[Tensor]
    arrival: Any
    """An event on the conveyor's stream."""


class Conveyor:
    def __init__(self, blocks: Sequence[nn.Module], device: torch.device) -> None:
        self.blocks = blocks
        self.device = device
        self.streams = torch.get_device_module(device)
        self.stream = self.streams.Stream(device)
        self.away: list[int] = []
        self.homes: dict[int, list[Tensor]] = {}
        """Of blocks that have been away. They are kept, so that such a block can leave again at no cost."""
        self.visits: deque[Visit] = deque()
        """One for each slot, in the order in which they will be needed."""

    def place(self, away: frozenset[int]) -> None:
        self.streams.synchronize(self.device)
        self.visits.clear()
        self.away = sorted(away)
        for index in self.away:
            self.send_home(index)
        torch.cuda.empty_cache()
        for index, block in enumerate(self.blocks):
            if index not in away:
                move(block, self.device)

    def send_home(self, index: int) -> None:
        block = self.blocks[index]
        tensors = tensors_of(block)
        if index not in self.homes:
            if not (self.device.type == "cuda" and lock(tensors)):
                move(block, torch.device("cpu"))
            self.homes[index] = [tensor.data for tensor in tensors]
        for tensor, home in zip(tensors, self.homes[index], strict=True):
            tensor.data = home

    @contextmanager
    def present(self, index: int) -> Iterator[None]:
        """Inside, this block's weights are on the device."""
        if index not in self.away:
            yield
            return
        if not self.visits or self.visits[0].block != index:  # the first pass, or the one after a pass that ended early
            self.start_at(index)
        visit = self.visits[0]
        self.streams.current_stream(self.device).wait_event(visit.arrival)
        with standing_in(tensors_of(self.blocks[index]), visit.weights):
            yield
        self.visits.append(self.fetch(self.after(index, SLOTS), visit.slot))
        self.visits.popleft()

    def start_at(self, index: int) -> None:
        slots = [visit.slot for visit in self.visits] or [self.new_slot() for _ in range(SLOTS)]
        self.visits = deque(self.fetch(self.after(index, ahead), slot) for ahead, slot in enumerate(slots))

    def new_slot(self) -> Tensor:
        size = max(offsets_of(self.homes[index])[-1] for index in self.away)
        slot = torch.empty(size, dtype=torch.uint8, device=self.device)
        if slot.is_cuda:
            slot.record_stream(self.stream)  # a block may be on its way when the slot is freed
        return slot

    def after(self, index: int, count: int) -> int:
        """The last of a pass is followed by the first of the next."""
        return self.away[(self.away.index(index) + count) % len(self.away)]

    def fetch(self, index: int, slot: Tensor) -> Visit:
        """It begins when the work asked for so far, which may read the slot, is done."""
        weights = laid_out_in(slot, self.homes[index])
        self.stream.wait_stream(self.streams.current_stream(self.device))
        with self.streams.stream(self.stream):
            for weight, home in zip(weights, self.homes[index], strict=True):
                weight.copy_(staged(home, self.device), non_blocking=home.is_pinned())
        return Visit(index, slot, weights, self.stream.record_event())
