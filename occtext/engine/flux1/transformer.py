"""f_θ of Eq. 4, with K/V and attention maps as plain arguments and results."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from occtext.engine.ops.attention import KV, AttentionProbe, Pull, replace_outside
from occtext.engine.ops.cuda_graphs import CudaGraphs
from occtext.engine.ops.linear import Operand, to_fp8
from occtext.engine.ops.offload import move, size_of, visiting
from occtext.engine.ops.tokens import Tokens
from occtext.engine.ops.torch_ops import TorchOps, normalise

from .blocks import Block, DoubleBlock, SingleBlock, adopt
from .modulation import Modulation


@dataclass(frozen=True)
class Conditioning:
    """All that a prompt gives a pass. Every seed shares it."""

    text: Tensor
    modulation: Tensor
    rope: Tensor


class Pass(NamedTuple):
    velocity: Tensor
    """Empty when the pass stopped at the last watched layer."""
    kv: dict[int, KV]
    """Eq. 6: the image tokens' K and V, after RMSNorm and RoPE, at the layers asked for."""
    attention: Tensor
    """The watched tokens' response at each image token."""


class Transformer:
    """Adopts the weights of a `FluxTransformer2DModel`, which is left as it was."""

    def __init__(self, stock: Any, device: torch.device, ops: TorchOps, replay: CudaGraphs | None = None) -> None:
        self.device, self.ops, self.replay = device, ops, replay
        self.modulation, self.positions = Modulation(stock), stock.pos_embed
        self.embed_text, self.embed_image, self.head = (
            adopt(layer).to(device) for layer in (stock.context_embedder, stock.x_embedder, stock.proj_out)
        )
        self.blocks: list[Block] = [*map(DoubleBlock, stock.transformer_blocks)]
        self.blocks += map(SingleBlock, stock.single_transformer_blocks)
        self.block_bytes = [size_of(block) // (stock.dtype.itemsize if ops.fp8 else 1) for block in self.blocks]
        self.resident, self.passes = -1, 0
        self.shapes: object = None
        self.on_pass: Callable[[], object] = lambda: None

    def place(self, resident: int) -> None:
        """Keep this many blocks on the device. The others visit it during each pass."""
        if resident == self.resident:
            return
        if self.replay:
            self.replay.forget()
        for index, block in reversed(list(enumerate(self.blocks))):
            if self.ops.fp8:
                to_fp8(block, self.device)
            move(block, self.device if index < resident else torch.device("cpu"))
        self.resident = resident

    def condition(
        self, text: Tensor, pooled: Tensor, sigmas: list[float], guidance: float, grid: tuple[int, int]
    ) -> Conditioning:
        image_ids = torch.cartesian_prod(torch.arange(1), torch.arange(grid[0]), torch.arange(grid[1]))
        ids = torch.cat([image_ids.new_zeros(len(text), 3), image_ids])
        rope = torch.stack(self.positions(ids), dim=-1)[:, ::2].contiguous().to(self.device)
        return Conditioning(self.embed_text(text), self.modulation(pooled, sigmas[:-1], guidance), rope)

    def __call__(
        self,
        latents: Tensor,
        prompt: Conditioning,
        step: int,
        *,
        keep: Collection[int] = (),
        replace: tuple[Mapping[int, KV], Tensor] | None = None,
        watch: AttentionProbe | None = None,
        stop_early: bool = False,
        pull: Pull | None = None,
    ) -> Pass:
        """`keep` names the layers whose K/V to return, and `replace` gives another pass's K/V and the mask M.

        `pull` acts at every layer.
        """
        self.passes += 1
        self.on_pass()
        n = len(prompt.text)
        tokens, (*modulations, last) = self.load(latents, prompt, step)
        # Nothing reads what the last block normalises: the output layer is never quantised, and does its own.
        entries = [block.entry(rows) for block, rows in zip(self.blocks, modulations, strict=True)] + [(last, last)]
        self.ops.advance(tokens[:n], entries[0][0])
        self.ops.advance(tokens[n:], entries[0][1])
        touched = {*keep, *(replace[0] if replace else ()), *(watch.layers if watch else ())}
        kept, response = {}, latents.new_zeros(len(tokens.x), dtype=torch.float32)

        def attention(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Operand:
            if layer in keep:
                kept[layer] = (k[n:].clone(), v[n:].clone())  # without the text tokens' memory
            if replace and layer in replace[0]:
                for own, base in zip((k, v), replace[0][layer], strict=True):
                    replace_outside(replace[1], own, base)
            if watch and layer in watch.layers:
                response.add_(watch.response(q.to(v.dtype), k.to(v.dtype)))
            return self.ops.attend(q, k, v, pull)

        for layer, (block, modulation) in enumerate(zip(self.blocks, modulations, strict=True)):
            work = partial(block, self.ops, tokens, modulation, entries[layer + 1], n, partial(attention, layer))
            self.run(layer, work, plain=pull is None and layer not in touched)
            if stop_early and watch and layer == max(watch.layers):
                return Pass(latents.new_empty(0), kept, response[n:])
        scale, shift = last
        return Pass(self.head(normalise(tokens.x[n:], shift, scale)), kept, response[n:])

    def load(self, latents: Tensor, prompt: Conditioning, step: int) -> tuple[Tokens, tuple[Tensor, ...]]:
        """A pass's inputs, and each block's modulation. Passes of one shape use the same memory, for `CudaGraphs`."""
        x = torch.cat([prompt.text, self.embed_image(latents)])
        if (shapes := (len(prompt.text), len(latents))) != self.shapes:
            self.shapes, self.table = shapes, torch.empty_like(prompt.modulation[0])
            self.tokens = Tokens.empty(x, prompt.rope, self.ops.fp8)
            if self.replay:
                self.replay.forget()
        self.tokens.x.copy_(x)
        self.tokens.rope.copy_(prompt.rope)
        return self.tokens, self.table.copy_(prompt.modulation[step]).split(self.modulation.rows)

    def run(self, layer: int, work: Callable[[], None], plain: bool) -> None:
        """A block is `plain` when the method does nothing at its attention, so that it is the same in every pass."""
        if layer >= self.resident:
            with visiting(self.blocks[layer], self.device):
                work()
        elif self.replay and plain:
            self.replay.run(layer, work)
        else:
            work()
