"""f_θ of Eq. 4, with a hook at its attention."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from occtext.engine.ops.attention import AttentionHook, Pass
from occtext.engine.ops.conveyor import Conveyor
from occtext.engine.ops.cuda_graphs import CudaGraphs
from occtext.engine.ops.linear import Operand, to_fp8
from occtext.engine.ops.offload import size_of
from occtext.engine.ops.tokens import QKV, Tokens, assign, part
from occtext.engine.ops.torch_ops import TorchOps
from occtext.engine.ops.workspace import Workspace

Norms = tuple[Tensor, Tensor]
"""How a block wants the text normalised, and how the image."""
TOKENS_ROUNDED_TO = 128
"""A partial pass is padded, so that few sets of CUDA graphs serve every mask. Attention never sees the padding."""


@dataclass(frozen=True, kw_only=True)
class Conditioning:
    """All that a prompt gives a pass. Every seed shares it."""

    text: Tensor
    """The tokens that stand before the image's."""
    modulation: Tensor
    """As (step, row, channel)."""
    rope: Tensor
    """The image's must not depend on the prompt, or two streams could not share their K."""
    longest: int
    """The sequence of any prompt with these settings."""
    fillers: int = 0
    """The last of `text` that are no words, and go wherever the image goes."""

    @property
    def words(self) -> int:
        return len(self.text) - self.fillers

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
    prompt: Conditioning
    padded: Workspace
    length: int
    """How many of its tokens the pass has."""
    modulations: Sequence[Tensor]
    """Each block's rows, and then the head's."""
    norms: Sequence[Norms]


class Block(nn.Module, ABC):
    """What comes before attention, and what comes after: the methods act between. The first `n` tokens are text.

    It ends by normalising the tokens for the `following` block, since the residual connection has them at hand.
    """

    @staticmethod
    @abstractmethod
    def entry(modulation: Tensor) -> Norms: ...

    @abstractmethod
    def project(self, ops: TorchOps, tokens: Tokens, n: int, out: QKV) -> None: ...

    @abstractmethod
    def update(
        self, ops: TorchOps, tokens: Tokens, n: int, modulation: Tensor, following: Norms, attended: Operand
    ) -> None: ...


class Transformer(ABC):
    """Takes passes through the blocks, wherever their weights are."""

    rows: list[int]
    """How many of a step's modulation belong to each block, and then to the head."""
    image_only_blocks = 0

    def __init__(self, stock: Any, device: torch.device, ops: TorchOps, graphs: CudaGraphs | None = None) -> None:
        self.device = device
        self.ops = ops
        self.graphs = graphs

        self.blocks = self.adopt(stock)
        shrinkage = stock.dtype.itemsize if ops.fp8 else 1
        self.block_bytes = [size_of(block) // shrinkage for block in self.blocks]
        self.layers = len(self.blocks)
        self.conveyor = Conveyor(self.blocks, device)
        self.away: frozenset[int] | None = None
        """The blocks that stay in host memory, once they are placed."""
        self.workspaces: dict[bool, Workspace] = {}
        """For whole passes and for partial ones, which go through the blocks together."""
        self.longest = 0
        """The sequence for which they were made."""

    @abstractmethod
    def adopt(self, stock: Any) -> list[Block]:
        """Take the weights of the diffusers model, which is left as it was."""

    @abstractmethod
    def embed(self, latents: Tensor) -> Tensor: ...

    @abstractmethod
    def normalise(self, tokens: Tokens, norm: Tensor) -> None:
        """For the first block that they enter."""

    @abstractmethod
    def velocity(self, image: Tensor, modulation: Tensor) -> Tensor:
        """From the last block's image tokens: noise less picture, packed as the latents are."""

    def place(self, away: frozenset[int]) -> None:
        """Those blocks visit the device during each pass, and the others stay on it."""
        if away == self.away:
            return
        if self.graphs:
            self.graphs.keep_only(set(range(self.layers)) - away)
        if self.ops.fp8 and self.away is None:
            for index in sorted(range(self.layers), key=lambda index: index not in away):
                to_fp8(self.blocks[index], self.device)
                if index in away:
                    self.conveyor.send_home(index)
        self.conveyor.place(away)
        self.away = away

    def together(self, calls: Sequence[Call]) -> list[Pass]:
        """Through each block in turn, which so crosses the bus once for all. At most one of each workspace."""
        passes = [self.begin(call) for call in calls]
        for layer in range(self.layers):
            with self.conveyor.present(layer):
                for each in passes:
                    self.run_block(layer, each)
            if all(each.hook.stops_after(layer) for each in passes):
                return [each.hook.result(velocity=each.prompt.text.new_empty(0)) for each in passes]
        return [self.finish(each) for each in passes]

    def begin(self, call: Call) -> UnderWay:
        prompt = call.prompt
        length = len(prompt.text) + len(call.latents)
        multiple = TOKENS_ROUNDED_TO if self.graphs and call.hook.is_partial else 1
        padded = self.workspace(call)[: -(-length // multiple) * multiple]
        tokens = padded.tokens[:length]
        torch.cat([prompt.text, self.embed(call.latents)], out=tokens.x)
        tokens.rope.copy_(prompt.rope)
        modulations = padded.modulation.copy_(prompt.modulation[call.step]).split(self.rows)

        norms = [block.entry(rows) for block, rows in zip(self.blocks, modulations[:-1], strict=True)]
        norms.append((modulations[-1], modulations[-1]))  # unused: the head, which is never quantised, does its own
        self.normalise(tokens[: prompt.words], norms[self.image_only_blocks][0])
        self.normalise(tokens[prompt.words :], norms[0][1])
        return UnderWay(call.hook, prompt, padded, length, modulations, norms)

    def workspace(self, call: Call) -> Workspace:
        prompt = call.prompt
        if prompt.longest != self.longest:
            self.longest = prompt.longest
            self.workspaces.clear()
            if self.graphs:
                self.graphs.keep_only(())
        kind = call.hook.is_partial
        if kind not in self.workspaces:
            examples = (prompt.text, prompt.rope, prompt.modulation[0])
            self.workspaces[kind] = Workspace.empty(prompt.longest, *examples, self.ops.fp8)
        return self.workspaces[kind]

    def run_block(self, layer: int, each: UnderWay) -> None:
        hook = each.hook
        has_text = layer >= self.image_only_blocks
        first = 0 if has_text else each.prompt.words
        text_length = len(each.prompt.text) - first
        space = each.padded[first:] if first else each.padded
        real = slice(each.length - first)
        block = self.blocks[layer]

        def project() -> None:
            block.project(self.ops, space.tokens, text_length, space.heads)

        def attend() -> Operand:
            q, k, v = (heads[real] for heads in space.heads)
            k, v = hook(layer, q, k, v, slice(text_length, None))
            return self.ops.attend(q, k, v, hook.pull if has_text else None, shape_varies=hook.is_partial)

        def update(attended: Operand = space.attended) -> None:
            block.update(self.ops, space.tokens, text_length, each.modulations[layer], each.norms[layer + 1], attended)

        def whole() -> None:
            project()
            update(attend())

        def replay(piece: Callable[[], None]) -> None:
            if self.graphs and layer not in self.conveyor.away:
                shape = (hook.is_partial, first, text_length, len(space.tokens.x))
                self.graphs.run(layer, (piece.__name__, shape), piece)
            else:
                piece()

        if hook.acts_at(layer):  # what it does differs from pass to pass, so it runs between two graphs
            replay(project)
            assign(part(space.attended, real), attend())
            replay(update)
        else:
            replay(whole)

    def finish(self, each: UnderWay) -> Pass:
        image = each.padded.tokens.x[len(each.prompt.text) : each.length]
        return each.hook.result(velocity=self.velocity(image, each.modulations[-1]))
