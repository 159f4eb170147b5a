"""f_θ of Eq. 4, with a hook at its attention."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from occtext.engine.ops.attention import AttentionHook, Pass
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


class Transformer:
    """Adopts the weights of a `FluxTransformer2DModel`, which is left as it was."""

    def __init__(self, stock: Any, device: torch.device, ops: TorchOps, graphs: CudaGraphs | None = None) -> None:
        self.config = stock.config
        self.device = device
        self.ops = ops
        self.graphs = graphs

        self.modulation = Modulation(stock)
        self.positions = stock.pos_embed
        self.embed_text = adopt(stock.context_embedder).to(device)
        self.embed_image = adopt(stock.x_embedder).to(device)
        self.head = adopt(stock.proj_out).to(device)
        self.blocks: list[Block] = [*map(DoubleBlock, stock.transformer_blocks)]
        self.blocks += map(SingleBlock, stock.single_transformer_blocks)

        shrinkage = stock.dtype.itemsize if ops.fp8 else 1
        self.block_bytes = [size_of(block) // shrinkage for block in self.blocks]
        self.resident = -1
        """How many blocks stay on the device, once they are placed."""
        self.lengths: tuple[int, int] | None = None
        """Of the text and the image, for which the working memory was made."""

    def place(self, resident: int) -> None:
        """Keep this many blocks on the device. The others visit it during each pass."""
        if resident == self.resident:
            return
        if self.graphs:
            self.graphs.forget()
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

    def __call__(self, latents: Tensor, prompt: Conditioning, step: int, hook: AttentionHook) -> Pass:
        text_length = len(prompt.text)
        text = slice(text_length)
        image = slice(text_length, None)
        tokens = self.load_tokens(latents, prompt)
        *modulations, head_modulation = self.load_modulation(prompt, step)

        # Each block normalises the tokens for the next. The head is never quantised, so it does its own.
        norms = [block.entry(rows) for block, rows in zip(self.blocks, modulations, strict=True)]
        norms.append((head_modulation, head_modulation))
        text_norm, image_norm = norms[0]
        self.ops.advance(tokens[text], text_norm)
        self.ops.advance(tokens[image], image_norm)

        def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Operand:
            hook(layer, q, k, v, image)
            return self.ops.attend(q, k, v, hook.pull)

        for layer, block in enumerate(self.blocks):
            arguments = (self.ops, tokens, modulations[layer], norms[layer + 1], text_length, partial(attend, layer))
            self.run_block(layer, partial(block, *arguments), replayable=not hook.acts_at(layer))
            if hook.stops_after(layer):
                return hook.result(velocity=latents.new_empty(0))

        scale, shift = head_modulation
        return hook.result(velocity=self.head(normalise(tokens.x[image], shift, scale)))

    def load_tokens(self, latents: Tensor, prompt: Conditioning) -> Tokens:
        """Passes of one shape work in the same memory, because a CUDA graph is bound to its addresses."""
        x = torch.cat([prompt.text, self.embed_image(latents)])
        if (lengths := (len(prompt.text), len(latents))) != self.lengths:
            self.lengths = lengths
            self.step_modulation = torch.empty_like(prompt.modulation[0])
            self.tokens = Tokens.empty(x, prompt.rope, self.ops.fp8)
            if self.graphs:
                self.graphs.forget()
        self.tokens.x.copy_(x)
        self.tokens.rope.copy_(prompt.rope)
        return self.tokens

    def load_modulation(self, prompt: Conditioning, step: int) -> tuple[Tensor, ...]:
        """Each block's rows, and then the head's."""
        return self.step_modulation.copy_(prompt.modulation[step]).split(self.modulation.rows)

    def run_block(self, layer: int, work: Callable[[], None], replayable: bool) -> None:
        if layer >= self.resident:
            with visiting(self.blocks[layer], self.device):
                work()
        elif self.graphs and replayable:
            self.graphs.run(layer, work)
        else:
            work()
