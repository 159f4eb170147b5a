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
    torch.where(mask[:, None, None], as_words(edit), as_words(base), out=as_words(edit))


def as_words(values: Tensor) -> Tensor:
    """The same bytes as fewer, wider elements, which any operator can move, whatever their type."""
    return values.view(torch.int64)


def joined(own: Tensor, others: Tensor) -> Tensor:
    return torch.cat([as_words(own), as_words(others)]).view(own.dtype)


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
    keep_tokens: Tensor | None = None
    """The indices of the image tokens whose K/V those are; by default all."""
    inject: Injection | None = None
    context: Mapping[int, KV] | None = None
    """For a pass that computes only some of the image's tokens: the K/V of the others, if it is to see any."""
    probe: AttentionProbe | None = None
    only_probe: bool = False
    """End the pass at the probe's last layer."""
    pull: Pull | None = None
    """It acts at every layer."""

    def __post_init__(self) -> None:
        self.kept: dict[int, KV] = {}
        self.responses: list[Tensor] = []

    @property
    def is_partial(self) -> bool:
        return self.context is not None

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor, image: slice) -> KV:
        """The K and V to attend to."""
        if layer in self.keep:
            self.kept[layer] = (self.copy_of(k[image]), self.copy_of(v[image]))
        if self.inject and layer in self.inject.kv:
            for own, base in zip((k, v), self.inject.kv[layer], strict=True):
                replace_outside(self.inject.mask, own[image], base)
        if self.probe and layer in self.probe.layers:
            self.responses.append(self.probe.response(q.to(v.dtype), k.to(v.dtype))[image])
        if self.context:
            other_k, other_v = self.context[layer]
            return joined(k, other_k), joined(v, other_v)
        return k, v

    def copy_of(self, values: Tensor) -> Tensor:
        """A view would hold the text's memory too."""
        if self.keep_tokens is None:
            return values.clone()
        return as_words(values).index_select(0, self.keep_tokens).view(values.dtype)

    def acts_at(self, layer: int) -> bool:
        injects = self.inject is not None and layer in self.inject.kv
        probes = self.probe is not None and layer in self.probe.layers
        return self.pull is not None or self.is_partial or layer in self.keep or injects or probes

    def stops_after(self, layer: int) -> bool:
        return self.only_probe and self.probe is not None and layer == max(self.probe.layers)

    def result(self, velocity: Tensor) -> Pass:
        attention = reduce(torch.add, self.responses) if self.responses else velocity.new_empty(0)
        return Pass(velocity, self.kept, attention)
