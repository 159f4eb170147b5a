"""The attention operator, and what the methods do at it. Tensors are (token, head, channel)."""

from dataclasses import dataclass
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
    """Eq. 15 on the image tokens of `edit`, in place. Text tokens stay as they are (Eq. 16)."""
    image, base = edit[-len(base) :].view(torch.int64), base.view(torch.int64)  # fewer, wider elements to select
    torch.where(mask[:, None, None], image, base, out=image)


@dataclass(frozen=True)
class AttentionProbe:
    """Φ_loc of Eqs. 7 and 10: which text tokens to look for in the picture, and at which layers."""

    tokens: tuple[int, ...]
    layers: tuple[int, ...]
    direction: Direction

    def response(self, q: Tensor, k: Tensor) -> Tensor:
        """The attention between each token and the watched ones, averaged over heads. No full matrix is formed."""
        tokens = list(self.tokens)
        indicator = torch.zeros_like(k)
        indicator[tokens] = 1
        to_text = attend(q, k, indicator)[..., 0].float().mean(1)
        if self.direction == "image-to-text":
            return to_text
        logits = einsum(q[tokens].float(), k.float(), "few head d, token head d -> few head token")
        from_text = (logits * q.shape[-1] ** -0.5).softmax(-1).mean(1).sum(0)
        return (to_text + from_text) / 2
