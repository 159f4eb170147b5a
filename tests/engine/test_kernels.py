"""The Triton kernels against the plain expressions: on a GPU if there is one, and else in Triton's interpreter."""

import pytest
import torch
from helpers import REQUEST, largest_difference, needs_gpu

from occtext.engine.ops.attention import (
    Pull,
    attend,
)
from occtext.engine.ops.linear import (
    quantise,
    rounded_by_tile,
    saturate,
)
from occtext.engine.ops.tokens import (
    Tokens,
    empty_operand,
)
from occtext.engine.ops.torch_ops import TorchOps

pytest.importorskip("triton")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(autouse=True)
def fp8_as_on_a_gpu(monkeypatch):
    """The interpreter drops the carry when it rounds up to a power of two, which halves the value."""
    import triton.language as tl
    from triton.runtime import interpreter

    own_conversion = interpreter._convert_float

    def convert(values, source, target, rounding):
        if (source, target) == (tl.float32, tl.float8e4nv):
            return saturate(torch.tensor(values)).view(torch.uint8).numpy()
        return own_conversion(values, source, target, rounding)

    monkeypatch.setattr(interpreter, "_convert_float", convert)


@pytest.fixture(scope="module")
def kernels():
    from occtext.engine.ops.triton_ops import TritonOps

    return TritonOps


def random(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape))).to(DEVICE)


def assert_same_operand(ours, plain):
    if isinstance(plain, torch.Tensor):
        torch.testing.assert_close(ours, plain)
        return
    torch.testing.assert_close(ours.scale, plain.scale)
    assert (ours.values.float() == plain.values.float()).float().mean() > 0.99  # they differ only on ties


@pytest.mark.parametrize("fp8", [False, True])
@pytest.mark.parametrize(("width", "branches"), [(192, 0), (192, 1), (3072, 2)])
def test_residual_and_norm(kernels, fp8, width, branches):
    x, rows = 3 * random(5, width) + 2, random(3, width)
    residual = (rows[2], *random(branches, 5, width)) if branches else ()
    ours, plain = (Tokens(x.clone(), empty_operand(x, fp8), None) for _ in range(2))
    kernels(fp8).advance(ours, rows[:2], *residual)
    TorchOps(fp8).advance(plain, rows[:2], *residual)
    torch.testing.assert_close(ours.x, plain.x)
    assert_same_operand(ours.normed, plain.normed)


@pytest.mark.parametrize(("heads", "channels"), [(6, 32), (24, 128)])
def test_norm_and_rotate(kernels, heads, channels):
    inputs = (random(5, heads, channels), random(channels), random(5, channels // 2, 2))
    plain = torch.empty_like(inputs[0])
    TorchOps().norm_and_rotate(*inputs, plain)
    kernels().norm_and_rotate(*inputs, inputs[0])
    torch.testing.assert_close(inputs[0], plain)


@pytest.mark.skipif(DEVICE == "cuda" and torch.cuda.get_device_capability()[0] != 9, reason="is for Hopper")
@pytest.mark.parametrize(
    ("asking", "tokens", "channels"), [(35, 35, 32), (256, 256, 32), (301, 301, 128), (70, 301, 32)]
)
@pytest.mark.parametrize(
    ("fp8", "pulled"), [(True, False), (True, True), pytest.param(False, True, marks=needs_gpu)]
)  # the interpreter has no bf16 product
def test_flash_attention(asking, tokens, channels, fp8, pulled):
    from occtext.engine.ops.flash import flash_attention

    (q, k, v), narrow = random(3, tokens, 2, channels), saturate if fp8 else torch.Tensor.bfloat16
    q, k = narrow(2 * q[:asking] + 1), narrow(k - 2)  # negative logits, which an unmasked padding would outweigh
    words = torch.zeros(tokens // 2, device=DEVICE)
    words[[3, 4, -1]] = 1
    pull = Pull(6 * random(asking), words) if pulled else None
    ours = flash_attention(q, k, v if fp8 else narrow(v), pull).float()
    plain = attend(q.float(), k.float(), (rounded_by_tile(v) if fp8 else narrow(v)).float(), pull).flatten(1)
    tolerance = 0.05 if fp8 else 0.005
    assert (ours - plain).norm() / plain.norm() < tolerance


def planted(kind):
    """V of 300 tokens, with values that FP8 would clip or flush."""
    v = random(300, 2, 32)
    if kind == "token":
        v[140] *= 1e4
    if kind == "channel":
        v[:, 1, 5] *= 1e4
    return v * {"large": 1e4, "small": 1e-4}.get(kind, 1)


@pytest.mark.parametrize("path", ["plain", "kernels"])
@pytest.mark.parametrize("kind", ["large", "small", "token", "channel"])
def test_fp8_attention_keeps_values_far_outside_fp8s_range(path, kind):
    from occtext.engine.ops.flash import flash_attention

    (q, k), v = saturate(1.5 * random(2, 300, 2, 32)), planted(kind)
    exact = attend(q.float(), k.float(), v).flatten(1)
    if path == "plain":
        ours = TorchOps(fp8=True).attend(q, k, v, None)
    elif DEVICE == "cpu":
        ours = quantise(flash_attention(q, k, v, None))
    else:
        from occtext.engine.ops.triton_ops import TritonOps

        ours = TritonOps(fp8=True).attend(q, k, v.bfloat16(), None)
    error = ours.values.float() * ours.scale - exact
    tolerance = 0.07
    assert (error.norm(dim=1) / exact.norm(dim=1)).median() < tolerance
    assert error[:, :32].norm() / exact[:, :32].norm() < 2 * tolerance  # the head beside the planted channel


def test_quantised_gelu(kernels):
    hidden, x = 2 * random(5, 768), quantise(random(5, 192))
    assert_same_operand(*(ops(fp8=True).gelu_of(lambda _: hidden, x) for ops in (kernels, TorchOps)))


@pytest.mark.parametrize("fp8", [False, True])
def test_z_images_kernels(kernels, fp8):
    x, branch, scale, gate = random(5, 192), 30 * random(5, 192), random(192), random(192)
    ours, plain = (Tokens(x.clone(), empty_operand(x, fp8), None) for _ in range(2))
    kernels(fp8).advance_rms(ours, 1e-5, scale, gate, branch)
    TorchOps(fp8).advance_rms(plain, 1e-5, scale, gate, branch)
    torch.testing.assert_close(ours.x, plain.x)
    assert_same_operand(ours.normed, plain.normed)
    assert_same_operand(*(ops(fp8).swiglu(x, branch) for ops in (kernels, TorchOps)))


@needs_gpu
@pytest.mark.parametrize("precision", ["bf16", "fp8"])
@pytest.mark.parametrize("method", ["dual-stream", "dual-stream-plus", "layered"])
def test_replayed_and_offloaded_blocks_give_the_same_picture(precision, method):
    from occtext import Renderer

    renderer = Renderer("mini", {"precision": precision})
    renderer.render("TEA", "a pink wall", "cup", seed=1, method=method)  # the graphs are recorded on another prompt
    replayed = renderer.render(**REQUEST, method=method)
    model = renderer.load()
    assert model.backbone.transformer.graphs.graphs

    model.base_streams.values.clear()
    model.backbone.budget = 0
    assert largest_difference(renderer.render(**REQUEST, method=method).image, replayed.image) == 0
    assert not model.backbone.transformer.graphs.graphs
    assert all(home.is_pinned() for home in model.backbone.transformer.conveyor.homes[0])


@needs_gpu
def test_offloading_works_where_the_driver_locks_no_memory(monkeypatch):
    from occtext import Renderer

    resident = Renderer("mini", {"precision": "bf16"}).render(**REQUEST)
    register = torch.cuda.cudart().cudaHostRegister
    monkeypatch.setattr(torch.cuda.cudart(), "cudaHostRegister", lambda address, *_: register(address, 0, 0))
    renderer = Renderer("mini", {"precision": "bf16"})
    backbone = renderer.load().backbone
    backbone.budget = 0
    assert largest_difference(renderer.render(**REQUEST).image, resident.image) == 0
    assert not any(home.is_pinned() for home in backbone.transformer.conveyor.homes[0])


@needs_gpu
@pytest.mark.parametrize("precision", ["bf16", "fp8"])
@pytest.mark.parametrize("method", ["dual-stream", "dual-stream-plus", "layered"])
def test_nothing_compiles_after_the_first_picture(precision, method, monkeypatch):
    import triton

    from occtext import Renderer

    Renderer("mini", {"precision": precision}).render("COFFEE", "a red poster", "umbrella", method=method)
    compiled = []
    monkeypatch.setattr(triton.knobs.runtime, "jit_post_compile_hook", lambda **what: compiled.append(what))
    ragged = {"precision": precision, "size": "168x120", "text_tokens": 37}
    picture = Renderer("mini", ragged).render("TEA", "a pink wall", "cup", seed=1, method=method)
    assert picture.rendering.details["compiled"]
    assert not compiled
