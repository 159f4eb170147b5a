"""Flash attention on Hopper, for what PyTorch has no fast kernel: FP8 products, and a `Pull` on the logits."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from .attention import Pull
from .linear import FP8, FP8_MAX, SCALED_TOGETHER

TILINGS = {
    FP8: (64, SCALED_TOGETHER, {"num_warps": 4, "num_stages": 2, "maxnreg": 168}),  # three fit a multiprocessor
    torch.bfloat16: (128, 128, {"num_warps": 8, "num_stages": 3}),
}
"""The queries and keys of a tile, and how it is launched."""
FUSED = {"enable_fp_fusion": True}  # stated, because its default depends on the version of Triton
LARGEST = tl.constexpr(FP8_MAX)


@triton.jit(do_not_specialize=["tokens"])
def _transpose(
    v: tl.tensor,
    out: tl.tensor,
    scales: tl.tensor,
    tokens: int,
    width: tl.constexpr,
    channels: tl.constexpr,
    keys: tl.constexpr,
) -> None:
    """V as (channel, token), scaled by tile. Each 16 tokens take the order in which a thread holds their weights."""
    place, channel = tl.program_id(1) * keys + tl.arange(0, keys), tl.program_id(0) * channels + tl.arange(0, channels)
    token = (place // 16 * 16 + place // 2 % 2 * 8 + place // 4 % 4 * 2 + place % 2)[:, None]
    values = tl.load(v + token * width + channel[None, :], token < tokens, 0.0).to(tl.float32)
    scale = tl.maximum(tl.max(tl.abs(values)), 1e-12) / LARGEST
    tl.store(scales + tl.program_id(0) * tl.num_programs(1) + tl.program_id(1), scale)
    values = (values * (1 / scale)).to(out.dtype.element_ty)
    tl.store(out + channel[None, :] * tl.num_programs(1) * keys + place[:, None], values)


@triton.jit
def _logits(
    query: tl.tensor, k: tl.tensor_descriptor, key: int, head: int, strength: tl.tensor, words: tl.tensor, text: int
) -> tl.tensor:
    """One tile of them, before the scale."""
    logits = tl.dot(query, k.load([key, head]).T)
    if words is not None:
        column = key + tl.arange(0, k.block_shape[0])
        logits += strength[:, None] * tl.load(words + column, column < text, 0.0).to(tl.float32)[None, :]
    return logits


@triton.jit
def _absorb(
    logits: tl.tensor,
    v: tl.tensor_descriptor,
    scales: tl.tensor,
    key: int,
    head: int,
    peak: tl.tensor,
    total: tl.tensor,
    mixed: tl.tensor,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """One tile of the online softmax. Weights peak at 2⁸ and not at 1, so that FP8 keeps the faint ones.

    `mixed` is counted in the scale of the last tile, so that a change of scale joins the decay and costs nothing.
    """
    queries: tl.constexpr = logits.shape[0]
    keys: tl.constexpr = logits.shape[1]
    to_base_two: tl.constexpr = 1.442695 * mixed.shape[1] ** -0.5
    values = v.load([head, key]).T if v.dtype.is_fp8() else v.load([key, head])
    new_peak = tl.maximum(peak, tl.max(logits, 1) * to_base_two - 8)
    weights, decay = tl.exp2(logits * to_base_two - new_peak[:, None]), tl.exp2(peak - new_peak)
    total, weights = total * decay + tl.sum(weights, 1), weights.to(v.dtype)
    if v.dtype.is_fp8():
        as_held = tl.permute(tl.reshape(weights, (queries, keys // 16, 2, 4, 2)), (0, 1, 3, 2, 4))
        weights = tl.reshape(as_held, (queries, keys))
        decay *= tl.load(scales + tl.maximum(key // keys - 1, 0)) / tl.load(scales + key // keys)
    return new_peak, total, tl.dot(weights, values, mixed * decay[:, None])


@triton.jit(do_not_specialize=["text", "tokens", "asking"])
def _attend(
    q: tl.tensor_descriptor,
    k: tl.tensor_descriptor,
    v: tl.tensor_descriptor,
    out: tl.tensor_descriptor,
    scales: tl.tensor,
    strength: tl.tensor,
    words: tl.tensor,
    text: int,
    tokens: int,
    asking: int,
) -> None:
    """There are `tokens` keys, and `asking` queries."""
    queries: tl.constexpr = q.block_shape[0]
    channels: tl.constexpr = q.block_shape[1]
    keys: tl.constexpr = k.block_shape[0]
    row, head = tl.program_id(0) * queries, tl.program_id(1) * channels
    query, rows = q.load([row, head]), row + tl.arange(0, queries)
    peak, total = tl.full((queries,), -float("inf"), tl.float32), tl.zeros((queries,), tl.float32)
    mixed, first, last = tl.zeros(query.shape, tl.float32), 0, (tokens - 1) // keys * keys
    if scales is not None:
        scales += tl.program_id(1) * tl.cdiv(tokens, keys)
    if words is not None:  # only the text's tiles pay for the pull
        strength = tl.load(strength + rows, rows < asking, 0.0).to(tl.float32) * channels**0.5
        first = tl.minimum(tl.cdiv(text, keys) * keys, last)
        for key in range(0, first, keys):
            logits = _logits(query, k, key, head, strength, words, text)
            peak, total, mixed = _absorb(logits, v, scales, key, head, peak, total, mixed)
    for key in range(first, last, keys):  # the last tile, which can be ragged, is apart so that these need no mask
        logits = _logits(query, k, key, head, None, None, 0)
        peak, total, mixed = _absorb(logits, v, scales, key, head, peak, total, mixed)
    logits = _logits(query, k, last, head, strength, words, text)
    logits = tl.where(last + tl.arange(0, keys)[None, :] < tokens, logits, -float("inf"))
    peak, total, mixed = _absorb(logits, v, scales, last, head, peak, total, mixed)
    if scales is not None:
        total /= tl.load(scales + last // keys)
    out.store([row, head], (mixed / total[:, None]).to(out.dtype))


def flash_attention(q: Tensor, k: Tensor, v: Tensor, pull: Pull | None) -> Tensor:
    """From (token, head, channel) to (token, width). Both products have the precision of Q and K, the result V's."""
    asking, heads, channels = q.shape
    tokens = len(k)
    queries, keys, launch = TILINGS[q.dtype]
    q, k, v, v_tile = q.flatten(1), k.flatten(1), v.flatten(1), [keys, channels]
    out, scales = v.new_empty(q.shape), None
    if q.dtype == FP8:
        tiles = triton.cdiv(tokens, keys)
        transposed = q.new_empty(heads * channels, tiles * keys)
        scales = q.new_empty(heads, tiles, dtype=torch.float32)
        _transpose[(heads, tiles)](v, transposed, scales, tokens, heads * channels, channels, keys, **launch, **FUSED)
        v, v_tile = transposed, [channels, keys]
    shapes = ([queries, channels], [keys, channels], v_tile, [queries, channels])
    descriptors = map(TensorDescriptor.from_tensor, (q, k, v, out), shapes)
    pulled = (*pull, len(pull.words)) if pull else (None, None, 0)
    _attend[(triton.cdiv(asking, queries), heads)](*descriptors, scales, *pulled, tokens, asking, **launch, **FUSED)
    return out
