"""Muon against the clock, with each step replayed as one CUDA graph."""

import math
import time
from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor, nn

Loss = Callable[[], Tensor]


def orthogonalise(matrices: Tensor) -> Tensor:
    """Five quintic Newton-Schulz steps, with the coefficients of Jordan et al.'s Muon."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if x.is_cuda else x  # many CPUs have no fast bf16
    for _ in range(5):
        gram = x @ x.mT
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x.float()


class Trainer:
    """Muon for the hidden matrices, stacked by shape, and AdamW for everything else."""

    def __init__(self, model: nn.Module, peak_rate: float, seconds: float) -> None:
        tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
        stacks: dict[torch.Size, list[torch.Tensor]] = defaultdict(list)
        rest: list[torch.Tensor] = []
        for weight in model.parameters():
            is_matrix = weight.ndim > 1 and min(weight.flatten(1).shape) >= 16 and weight not in tables
            (stacks[weight.shape] if is_matrix else rest).append(weight)
        self.stacks = [(weights, torch.zeros_like(torch.stack(weights))) for weights in stacks.values()]
        self.rate = rest[0].new_zeros(())  # a tensor, so that a captured graph sees it change
        self.on_gpu = self.rate.is_cuda
        self.adam = torch.optim.AdamW(
            rest, self.rate, (0.9, 0.98), weight_decay=0, fused=self.on_gpu, capturable=self.on_gpu
        )
        self.model = model
        self.peak_rate = peak_rate
        self.seconds = max(seconds, 1)  # a deadline may have passed already, and progress would then run backwards
        self.steps = 0
        self.start = time.monotonic()

    def run(self, loss: Loss, until: float = 1.0) -> None:
        """Train up to this share of the time. The rate warms up, holds, and falls over the second half."""
        step = self.captured(loss) if self.on_gpu else lambda: self.step(loss)
        while (progress := (time.monotonic() - self.start) / self.seconds) < until:
            self.steps += 1
            self.rate.fill_(self.peak_rate * min(1, self.steps / 100, 2 * (1 - progress)))
            value = step().item()
            if not math.isfinite(value):
                raise FloatingPointError(f"the loss is {value} at step {self.steps}")
            if self.steps % 500 == 0:
                print(f"{progress:4.0%} step {self.steps} loss {value:.4f}", flush=True)

    def captured(self, loss: Loss) -> Loss:
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self.step(loss)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            value = self.step(loss)

        def replay() -> Tensor:
            graph.replay()
            return value

        return replay

    def step(self, loss: Loss) -> Tensor:
        with torch.autocast(self.rate.device.type, torch.bfloat16, enabled=self.on_gpu, cache_enabled=False):
            value = loss()
        value.backward()
        with torch.no_grad():
            for weights, momentum in self.stacks:
                gradient = torch.stack([torch.zeros_like(w) if w.grad is None else w.grad for w in weights])
                lookahead = gradient.lerp(momentum.lerp_(gradient, 0.05), 0.95).flatten(2)
                # This scale gives the update AdamW's usual size, so one rate serves both.
                update = orthogonalise(lookahead) * 0.2 * max(lookahead.shape[1:]) ** 0.5
                update = update.reshape(gradient.shape) + 0.02 * torch.stack(weights)
                torch._foreach_sub_(weights, list(self.rate * update))
        self.adam.step()
        self.model.zero_grad()
        return value.detach()
