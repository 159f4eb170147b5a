"""The attention operator, and what the methods do at it. Tensors are (token, head, channel)."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import torch
import torch.nn.functional as F
from einops import einsum
from torch import Tensor

from occtext.core.settings import Direction

KV = tuple[Tensor, Tensor]


class Pull(NamedTuple):
    """Each token's `strength` is added to its logits for the `words`."""

    strength: Tensor
    words: Tensor
    """1 at their tokens, and 0 at the rest of the text."""


def attend(q: Tensor, k: Tensor, v: Tensor, pull: Pull | None = None) -> Tensor:
    bias = torch.outer(pull.strength, F.pad(pull.words, (0, len(k) - len(pull.words)))) if pull else None
    q, k, v = (t.transpose(0, 1)[None] for t in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, bias)[0].transpose(0, 1)


def replace_outside(mask: Tensor, edit: Tensor, base: Tensor) -> None:
    """Eq. 15, in place. It is given only the image tokens: the text's stay as they are (Eq. 16)."""
    wide = edit.view(torch.int64)  # fewer, wider elements to select
    torch.where(mask[:, None, None], wide, base.view(torch.int64), out=wide)


@dataclass(frozen=True)
class AttentionProbe:
    """Φ_loc of Eqs. 7 and 10: which text tokens to look for in the picture, and at which layers."""

    tokens: tuple[int, ...]
    layers: tuple[int, ...]
    direction: Direction

    def response(self, q: Tensor, k: Tensor) -> Tensor:
        """The attention between each token and the probed ones, averaged over heads. No full matrix is formed."""
        tokens = list(self.tokens)
        indicator = torch.zeros_like(k)
        indicator[tokens] = 1
        to_text = attend(q, k, indicator)[..., 0].float().mean(1)
        if self.direction == "image-to-text":
            return to_text
        logits = einsum(q[tokens].float(), k.float(), "few head d, token head d -> few head token")
        from_text = (logits * q.shape[-1] ** -0.5).softmax(-1).mean(1).sum(0)
        return (to_text + from_text) / 2


class Pass(NamedTuple):
    """What one call of the transformer gives."""

    velocity: Tensor
    """Empty if the pass stopped after the probe."""
    kv: dict[int, KV]
    """Eq. 6: the image tokens' K and V, after RMSNorm and RoPE, at the layers that the hook keeps."""
    attention: Tensor
    """The probe's response at each image token, or empty."""


class Injection(NamedTuple):
    """Another pass's K/V, which replace this one's outside the mask M."""

    kv: Mapping[int, KV]
    mask: Tensor


@dataclass(kw_only=True)
class AttentionHook:
    """All that a method does inside one pass. It collects as it goes, so each pass needs its own."""

    keep: Collection[int] = ()
    """The layers whose K/V to return."""
    inject: Injection | None = None
    probe: AttentionProbe | None = None
    only_probe: bool = False
    """End the pass at the probe's last layer."""
    pull: Pull | None = None
    """It acts at every layer."""

    def __post_init__(self) -> None:
        self.kept: dict[int, KV] = {}
        self.responses: list[Tensor] = []

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor, image: slice) -> None:
        if layer in self.keep:
            self.kept[layer] = (k[image].clone(), v[image].clone())  # a view would hold the text's memory too
        if self.inject and layer in self.inject.kv:
            for own, base in zip((k, v), self.inject.kv[layer], strict=True):
                replace_outside(self.inject.mask, own[image], base)
        if self.probe and layer in self.probe.layers:
            self.responses.append(self.probe.response(q.to(v.dtype), k.to(v.dtype))[image])

    def acts_at(self, layer: int) -> bool:
        injects = self.inject is not None and layer in self.inject.kv
        probes = self.probe is not None and layer in self.probe.layers
        return self.pull is not None or layer in self.keep or injects or probes

    def stops_after(self, layer: int) -> bool:
        return self.only_probe and self.probe is not None and layer == max(self.probe.layers)

    def result(self, velocity: Tensor) -> Pass:
        attention = reduce(torch.add, self.responses) if self.responses else velocity.new_empty(0)
        return Pass(velocity, self.kept, attention)
