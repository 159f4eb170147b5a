from functools import cache

import numpy as np
import pytest
import torch
from helpers import NARROW, QUICK, REQUEST, largest_difference, pixels

from occtext import Renderer
from occtext.core.errors import InputError
from occtext.core.settings import FluxSettings, GlyphSettings, MaskSettings
from occtext.core.strides import strides
from occtext.engine.backbone import memory
from occtext.engine.flux1.family import FLUX1
from occtext.engine.ops import conveyor
from occtext.engine.sampling.glyph import log_gabor
from occtext.engine.sampling.mask import derive_layout


def blob(row, column, radius=2.0):
    rows, columns = np.indices((32, 32))
    return np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / (2 * radius**2))


def lettering():
    gate = np.zeros((32, 32))
    gate[14:18, 4:28] = 1
    return gate


def test_the_mask_takes_the_component_nearest_the_anchor():
    layout = derive_layout(lettering(), blob(16, 14) + blob(16, 26) + 2 * blob(2, 2), lettering(), MaskSettings())
    assert not layout.fallback
    assert layout.mask[16, 14]
    assert not layout.mask[16, 26]
    assert not layout.mask[2, 2]


def test_dilation_widens_the_mask_on_every_side():
    tight, wide = (derive_layout(lettering(), blob(16, 14), None, MaskSettings(dilation=d)).mask for d in (0, 2 / 32))
    assert [wide.any(axis).sum() - tight.any(axis).sum() for axis in (0, 1)] == [4, 4]


@pytest.mark.parametrize("attention", [np.ones((32, 32)), blob(1, 1)], ids=["flat", "far from the text"])
def test_useless_attention_falls_back_to_the_bands_centre(attention):
    layout = derive_layout(lettering(), attention, lettering(), MaskSettings())
    assert layout.fallback
    assert layout.mask[16, 16]
    assert layout.mask.mean() < 0.2


def test_the_glyph_window_is_the_papers():
    assert GlyphSettings().active_steps(28) == list(range(3, 12))


def test_the_filter_drops_a_flat_field_and_passes_its_centre_frequency():
    wave = torch.cos(2 * torch.pi * 0.125 * torch.arange(32.0)).expand(1, 32, 32)
    torch.testing.assert_close(log_gabor(wave + 5, 0.125, 0.65), wave)


def test_the_prior_has_the_set_strength_inside_its_gate_and_none_outside(quick):
    sample = quick.sample(REQUEST)
    with torch.inference_mode():
        prior = quick.load().prior(sample)
        push, inside = prior.push("dark"), prior.gate.flatten().bool()
    assert push[inside].square().mean().sqrt().item() == pytest.approx(quick.settings.glyph.strength)
    assert not push[~inside].any()


@pytest.mark.parametrize(("scene", "polarity"), [("a navy poster", "light"), ("a yellow poster", "dark")])
def test_polarity_follows_the_scene(quick, scene, polarity):
    picture = quick.render("JAZZ", scene, "clock", method="flux-sgmi")
    assert picture.rendering.details["polarity"] == polarity


@pytest.mark.parametrize("steps", [1, 2, 5, 28, 50])
def test_the_fast_schedule_keeps_the_early_steps_and_reaches_the_end(steps):
    taken = strides(steps, fast=True)
    assert [a for a, _ in taken] == [0, *(b for _, b in taken[:-1])]
    assert taken[-1][1] == steps
    assert set(GlyphSettings().active_steps(steps)) <= {a for a, _ in taken}
    assert len(taken) < steps or steps < 5


@cache
def three_pictures(precision):
    renderer = Renderer("mini", {"precision": precision, "steps": 14, "size": "128x96"})
    return [renderer.render(**REQUEST, seed=seed, method="flux-sgmi") for seed in range(3)]


@pytest.mark.parametrize(("precision", "levels"), [("bf16", 2), ("fp8", 3), ("fast", 6)])
def test_lower_precisions_make_nearly_the_same_picture(precision, levels):
    """On average, of 255 levels. Rounding tips a shape over in some pictures, so the middle one of three counts."""
    differences = []
    for exact, rough in zip(three_pictures("fp32"), three_pictures(precision), strict=True):
        assert rough.sample.key != exact.sample.key
        differences.append(np.abs(pixels(exact.image) - pixels(rough.image)).mean())
    assert 0 < np.median(differences) < levels
    assert max(differences) < 20


def test_a_site_that_the_model_lacks_is_an_error():
    with pytest.raises(InputError, match=r"sites is \[1, 26\].*0 to 10"):
        Renderer("mini", {"sites": "1,26"}).sample(REQUEST)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_seed_gives_the_same_noise_in_every_precision_and_version_of_torch(precision):
    renderer = Renderer("mini", {"precision": precision})
    noise = renderer.load().backbone.autoencoder.noise((16, 16), seed=100)
    assert noise[0, :2].tolist() == pytest.approx([0.1268, 1.3564], rel=0.005)


@pytest.mark.parametrize("method", ["dual-stream", "layered"])
def test_offloaded_blocks_give_the_same_picture(narrow, method, monkeypatch):
    def picture():
        renderer.load().base_streams.values.clear()
        return renderer.render(**REQUEST, method=method).image

    renderer = Renderer(narrow, NARROW | QUICK)
    resident = picture()
    backbone = renderer.load().backbone
    backbone.budget = 0
    backbone.make_room(renderer.settings)
    assert len(backbone.transformer.away) == 57

    # On a CPU the host's weights would serve as well, so they are spoilt, and only what is sent is sound.
    weights = [tensor for block in backbone.transformer.blocks for tensor in block.buffers()]
    sound = {tensor.data_ptr(): tensor.clone() for tensor in weights}
    monkeypatch.setattr(conveyor, "staged", lambda tensor, device: sound.get(tensor.data_ptr(), tensor))
    for tensor in weights:
        tensor.data.fill_(torch.nan)
    assert largest_difference(picture(), resident) == 0
    assert all(tensor.isnan().all() for tensor in weights)  # no block stayed on the device


@torch.inference_mode()
def test_a_prompt_is_encoded_alike_alone_and_with_others(small):
    backbone = small.load().backbone
    prompts = [("a red poster", 1.5), ('a navy wall with the text "JAZZ"', 3)]
    sigmas = backbone.sigmas(small.settings)
    for prompt, together in zip(prompts, backbone.encode(prompts, small.settings, sigmas, (6, 8)), strict=True):
        (alone,) = backbone.encode([prompt], small.settings, sigmas, (6, 8))
        assert torch.equal(together.text, alone.text)
        assert torch.equal(together.modulation, alone.modulation)


TRANSFORMER = {"num_attention_heads": 24, "attention_head_dim": 128, "num_layers": 19, "num_single_layers": 38}
COSTS = memory.Costs(FluxSettings(), FLUX1.shape(TRANSFORMER), [128, 256, 512, 512])
BLOCKS = [24 * 3072**2 * 2] * 19 + [12 * 3072**2 * 2] * 38


@pytest.mark.parametrize(("gigabytes", "width", "all_fit"), [(22, 1, True), (14.5, 2, True), (16, 1, False)])
def test_the_plan_for_flux_dev(gigabytes, width, all_fit):
    room, blocks = gigabytes * 1e9 - COSTS.working_bytes(), [b // width for b in BLOCKS]
    away = conveyor.away_for(blocks, room)
    assert (not away) == all_fit
    staying = sum(size for index, size in enumerate(blocks) if index not in away)
    assert 0 < staying + bool(away) * conveyor.SLOTS * max(blocks) <= room
