"""f_θ of Eq. 4, with K/V and attention maps as plain arguments and results."""

from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from .attention import KV, Watch, attend, replace_outside
from .blocks import Block, DoubleBlock, SingleBlock, adopt, modulate
from .linear import to_fp8
from .modulation import Modulation
from .offload import size_of, visiting


@dataclass(frozen=True)
class Conditioning:
    """All that a prompt gives a pass. Every seed shares it."""

    text: Tensor
    modulation: list[tuple[Tensor, ...]]
    rope: Tensor


@dataclass(frozen=True)
class Pass:
    velocity: Tensor
    """Empty when the pass stopped at the last watched layer."""
    kv: dict[int, KV]
    """Eq. 6: the image tokens' K and V, after RMSNorm and RoPE, at the layers asked for."""
    attention: Tensor
    """The watched tokens' response at each image token."""


@cache
def halves(kind: type[Block], compiled: bool) -> tuple[Any, Any]:
    """Weights are arguments of the graphs, so all blocks of a kind share them."""
    if not compiled:
        return kind.project, kind.update
    torch._dynamo.config.recompile_limit = 64  # one graph for each picture size and precision
    project, update = (torch.compile(half, fullgraph=True, dynamic=False) for half in (kind.project, kind.update))
    return project, update


class Transformer:
    """Adopts the weights of a `FluxTransformer2DModel`, which is left as it was."""

    def __init__(self, stock: Any, device: torch.device, fp8: bool = False, compiled: bool = False) -> None:
        self.device, self.compiled = device, compiled
        self.modulation, self.positions = Modulation(stock), stock.pos_embed
        self.embed_text, self.embed_image, self.head = (
            adopt(layer).to(device) for layer in (stock.context_embedder, stock.x_embedder, stock.proj_out)
        )
        self.blocks: list[Block] = [*map(DoubleBlock, stock.transformer_blocks)]
        self.blocks += map(SingleBlock, stock.single_transformer_blocks)
        self.block_bytes = [size_of(block) // (stock.dtype.itemsize if fp8 else 1) for block in self.blocks]
        self.fp8, self.resident, self.passes = fp8, -1, 0
        self.on_pass: Callable[[], object] = lambda: None

    def place(self, resident: int) -> None:
        """Keep this many blocks on the device. The others visit it during each pass."""
        if resident == self.resident:
            return
        for index, block in reversed(list(enumerate(self.blocks))):
            if self.fp8:
                to_fp8(block, self.device)
            block.to(self.device if index < resident else "cpu")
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
        watch: Watch | None = None,
        stop_early: bool = False,
    ) -> Pass:
        """`keep` names the layers whose K/V to return, and `replace` gives another pass's K/V and the mask M."""
        self.passes += 1
        self.on_pass()
        n, (*modulations, (scale, shift)) = len(prompt.text), prompt.modulation[step]
        x = torch.cat([prompt.text, self.embed_image(latents)])
        kept, attention = {}, x.new_zeros(len(x), dtype=torch.float32)
        for layer, (block, modulation) in enumerate(zip(self.blocks, modulations, strict=True)):
            project, update = halves(type(block), self.compiled)
            with nullcontext() if layer < self.resident else visiting(block, self.device):
                q, k, v = project(block, x, modulation, prompt.rope, n)
                if layer in keep:
                    kept[layer] = (k[n:].clone(), v[n:].clone())
                if replace and layer in replace[0]:
                    for own, base in zip((k, v), replace[0][layer], strict=True):
                        replace_outside(replace[1], own, base)
                if watch and layer in watch.layers:
                    attention += watch.response(q, k)
                    if stop_early and layer == max(watch.layers):
                        return Pass(x.new_empty(0), kept, attention[n:])
                x = update(block, x, attend(q, k, v).flatten(1).contiguous(), modulation, n)
        return Pass(self.head(modulate(x[n:], shift, scale)), kept, attention[n:])
