"""f_θ of Eq. 4, with a hook at its attention."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from occtext.engine.backbone.autoencoder import Grid
from occtext.engine.ops.attention import AttentionHook, Pass
from occtext.engine.ops.conveyor import Conveyor
from occtext.engine.ops.cuda_graphs import CudaGraphs
from occtext.engine.ops.linear import Operand, to_fp8
from occtext.engine.ops.offload import size_of
from occtext.engine.ops.tokens import assign
from occtext.engine.ops.torch_ops import TorchOps, normalise
from occtext.engine.ops.workspace import Workspace

from .blocks import Block, DoubleBlock, Norms, SingleBlock, adopt
from .modulation import Modulation

TOKENS_ROUNDED_TO = 128
"""A partial pass is padded, so that few sets of CUDA graphs serve every mask. Attention never sees the padding."""


@dataclass(frozen=True)
class Conditioning:
    """All that a prompt gives a pass. Every seed shares it."""

    text: Tensor
    modulation: Tensor
    rope: Tensor
    length: int
    """Of the whole picture's sequence."""

    def for_tokens(self, indices: Tensor) -> "Conditioning":
        """For a pass that computes only these of the image's tokens."""
        text = len(self.text)
        return replace(self, rope=torch.cat([self.rope[:text], self.rope[text:][indices]]))


class Call(NamedTuple):
    """The inputs of one pass."""

    latents: Tensor
    prompt: Conditioning
    step: int
    hook: AttentionHook


@dataclass(frozen=True)
class UnderWay:
    """A pass between two blocks."""

    hook: AttentionHook
    padded: Workspace
    real: Workspace
    """The same memory, as far as the pass has tokens."""
    text_length: int
    modulations: Sequence[Tensor]
    """Each block's rows, and then the head's."""
    norms: Sequence[Norms]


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
        self.layers = len(self.blocks)
        self.conveyor = Conveyor(self.blocks, device)
        self.away: frozenset[int] | None = None
        """The blocks that stay in host memory, once they are placed."""
        self.workspaces: dict[bool, Workspace] = {}
        """For whole passes and for partial ones, which go through the blocks together."""
        self.lengths: tuple[int, int] | None = None
        """Of the text and of the whole sequence, for which they were made."""

    def place(self, away: frozenset[int]) -> None:
        """Those blocks visit the device during each pass, and the others stay on it."""
        if away == self.away:
            return
        if self.graphs:
            self.graphs.forget()
        if self.ops.fp8 and self.away is None:
            for index in sorted(range(self.layers), key=lambda index: index not in away):
                to_fp8(self.blocks[index], self.device)
                if index in away:
                    self.conveyor.send_home(index)
        self.conveyor.place(away)
        self.away = away

    def condition(
        self, texts: Sequence[Tensor], pooled: Sequence[Tensor], sigmas: list[float], guidances: list[float], grid: Grid
    ) -> list[Conditioning]:
        """For each prompt."""
        image_ids = torch.cartesian_prod(torch.arange(1), torch.arange(grid[0]), torch.arange(grid[1]))
        ids = torch.cat([image_ids.new_zeros(len(texts[0]), 3), image_ids])
        rope = torch.stack(self.positions(ids), dim=-1)[:, ::2].contiguous().to(self.device)
        tables = self.modulation(pooled, sigmas[:-1], guidances)
        embedded = map(self.embed_text, texts)
        return [Conditioning(text, table, rope, len(rope)) for text, table in zip(embedded, tables, strict=True)]

    def together(self, calls: Sequence[Call]) -> list[Pass]:
        """Through each block in turn, which so crosses the bus once for all. At most one of each workspace."""
        passes = [self.begin(call) for call in calls]
        for layer in range(self.layers):
            with self.conveyor.present(layer):
                for each in passes:
                    self.run_block(layer, each)
            if all(each.hook.stops_after(layer) for each in passes):
                return [each.hook.result(velocity=each.real.tokens.x.new_empty(0)) for each in passes]
        return [self.finish(each) for each in passes]

    def begin(self, call: Call) -> UnderWay:
        prompt = call.prompt
        text_length = len(prompt.text)
        length = text_length + len(call.latents)
        multiple = TOKENS_ROUNDED_TO if self.graphs else 1
        padded = self.workspace(call).first(-(-length // multiple) * multiple)
        real = padded.first(length)
        torch.cat([prompt.text, self.embed_image(call.latents)], out=real.tokens.x)
        real.tokens.rope.copy_(prompt.rope)
        modulations = real.modulation.copy_(prompt.modulation[call.step]).split(self.modulation.rows)

        # Each block normalises the tokens for the next. The head is never quantised, so it does its own.
        norms = [block.entry(rows) for block, rows in zip(self.blocks, modulations[:-1], strict=True)]
        norms.append((modulations[-1], modulations[-1]))
        text_norm, image_norm = norms[0]
        self.ops.advance(real.tokens[:text_length], text_norm)
        self.ops.advance(real.tokens[text_length:], image_norm)
        return UnderWay(call.hook, padded, real, text_length, modulations, norms)

    def workspace(self, call: Call) -> Workspace:
        prompt = call.prompt
        if (lengths := (len(prompt.text), prompt.length)) != self.lengths:
            self.lengths = lengths
            self.workspaces.clear()
            if self.graphs:
                self.graphs.forget()
        kind = call.hook.is_partial
        if kind not in self.workspaces:
            examples = (prompt.text, prompt.rope, prompt.modulation[0])
            self.workspaces[kind] = Workspace.empty(prompt.length, *examples, self.ops.fp8)
        return self.workspaces[kind]

    def run_block(self, layer: int, each: UnderWay) -> None:
        hook = each.hook
        block = self.blocks[layer]
        shared = (self.ops, each.padded.tokens, each.text_length)
        project = partial(block.project, *shared, each.padded.heads)
        update = partial(block.update, *shared, each.modulations[layer], each.norms[layer + 1])

        def attend() -> Operand:
            q, k, v = each.real.heads
            k, v = hook(layer, q, k, v, slice(each.text_length, None))
            return self.ops.attend(q, k, v, hook.pull, shape_varies=hook.is_partial)

        def whole_block() -> None:
            project()
            update(attend())

        def replayed(piece: str, work: Callable[[], None]) -> None:
            if self.graphs and layer not in self.conveyor.away:
                self.graphs.run((layer, piece, hook.is_partial, len(each.padded.tokens.x)), work)
            else:
                work()

        if hook.acts_at(layer):  # what it does differs from pass to pass, so it runs between two graphs
            replayed("project", project)
            assign(each.real.attended, attend())
            replayed("update", partial(update, each.padded.attended))
        else:
            replayed("whole", whole_block)

    def finish(self, each: UnderWay) -> Pass:
        scale, shift = each.modulations[-1]
        return each.hook.result(velocity=self.head(normalise(each.real.tokens.x[each.text_length :], shift, scale)))
