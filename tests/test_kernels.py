"""The Triton kernels against the plain expressions: on a GPU if there is one, and else in Triton's interpreter."""

import pytest
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytest.importorskip("triton")

from occtext.engine.arithmetic import Arithmetic  # noqa: E402
from occtext.engine.linear import Linear  # noqa: E402


@pytest.fixture(scope="module")
def kernels():
    from occtext.engine.kernels import Kernels

    return Kernels


def random(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape))).to(DEVICE)


@pytest.mark.parametrize("width", [192, 3072])
def test_modulate_and_residual(kernels, width):
    x, (shift, scale, gate) = 3 * random(5, width) + 2, random(3, width)
    torch.testing.assert_close(kernels().modulate(x, shift, scale), Arithmetic().modulate(x, shift, scale))
    for branches in (random(1, 5, width), random(2, 5, width)):
        ours, plain = x.clone(), x.clone()
        kernels().add_gated(ours, gate, *branches)
        Arithmetic().add_gated(plain, gate, *branches)
        torch.testing.assert_close(ours, plain)


@pytest.mark.parametrize(("heads", "channels"), [(6, 32), (24, 128)])
def test_norm_and_rotate(kernels, heads, channels):
    inputs = (random(5, heads, channels), random(channels), random(5, channels // 2, 2))
    torch.testing.assert_close(kernels().norm_and_rotate(*inputs), Arithmetic().norm_and_rotate(*inputs))


def test_fp8_operands(kernels):
    x, layer = random(5, 192), Linear(random(768, 192) / 8, None)
    cases = [
        lambda math: math.operand(x),
        lambda math: math.modulate(x, *random(2, 192)),
        lambda math: math.gelu_of(lambda _: layer(x), math.operand(x)),
    ]
    for case in cases:
        ours, plain = case(kernels(fp8=True)), case(Arithmetic(fp8=True))
        torch.testing.assert_close(ours.scale, plain.scale)
        # The interpreter drops the carry when it rounds up to a power of two; a GPU differs only on ties.
        assert (ours.values.float() == plain.values.float()).float().mean() > (0.99 if DEVICE == "cuda" else 0.9)


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_nothing_compiles_after_the_first_picture(narrow, monkeypatch):
    import triton

    from occtext import Renderer

    Renderer(narrow, {"size": "64x64", "text_tokens": 32}).render("COFFEE", "a red poster", "umbrella")
    compiled = []
    monkeypatch.setattr(triton.knobs.runtime, "jit_post_compile_hook", lambda **what: compiled.append(what))
    picture = Renderer(narrow, {"size": "112x80", "text_tokens": 40}).render("TEA", "a pink wall", "cup", seed=1)
    assert picture.rendering.details["compiled"]
    assert not compiled
