"""The second backbone against stock diffusers, in fp32."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch
from diffusers import ZImagePipeline
from helpers import REQUEST, fresh_noises, largest_difference
from safetensors.torch import save_file

from occtext import OcctextError, Renderer
from occtext.bench.layered_reference import PlainLayered
from occtext.bench.reference import Literal, inputs_for
from occtext.core.prompts import object_prompt
from occtext.engine.backbone.autoencoder import pack
from occtext.render import layering
from occtext.render.request import Request

SMALL = {"size": "96x80", "precision": "fp32"}
"""30 tokens, so that the image is filled up too."""
LAYERS = {"sites": [0, 3, 6], "mask.text_layers": [2, 4], "mask.object_layers": [5], "mask.threshold": 0.7}


def relative_error(ours, theirs):
    return float((ours - theirs).norm() / theirs.norm())


@torch.inference_mode()
def denoise(renderer, sample):
    return renderer.load().prepare(Request(sample))()


def call(pipeline, sample, **options):
    (width, height), seeded = sample.recipe.settings.size, torch.Generator().manual_seed(sample.seed)
    prompt = sample.scenario.edit_prompt
    return pipeline(prompt, height, width, 8, guidance_scale=0, generator=seeded, **options).images[0]


def latents(pipeline, sample):
    return pack(call(pipeline, sample, output_type="latent"))


@pytest.fixture
def pipeline(narrow_z):
    pipeline = ZImagePipeline.from_pretrained(narrow_z, dtype=torch.float32)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


@pytest.mark.parametrize("size", ["96x80", "128x64"])
def test_the_plain_model_equals_the_stock_pipeline(narrow_z, pipeline, size):
    renderer = Renderer(narrow_z, SMALL | {"size": size})
    sample = renderer.sample(REQUEST, 3, "flux")
    assert relative_error(denoise(renderer, sample).latents, latents(pipeline, sample)) < 1e-4
    assert largest_difference(renderer.draw(sample).image, call(pipeline, sample)) <= 1


@pytest.mark.parametrize("forming", [{}, {"layer.alone_until": 0, "layer.pull": 4, "layer.fresh_noise": 0.5}])
@torch.inference_mode()
def test_layered_equals_the_plain_implementation(narrow_z, pipeline, forming, monkeypatch):
    renderer = Renderer(narrow_z, SMALL | forming | {"layer.size": 0.7})
    sample = renderer.sample(REQUEST, 3, "layered")
    monkeypatch.setattr(layering, "draw_layer", spy := Mock(wraps=layering.draw_layer))
    ours = denoise(renderer, sample)
    _, _, prompts, place, _ = spy.call_args.args
    assert len(prompts.base.text) < len(prompts.edit.text)

    plain = PlainLayered(pipeline, renderer.settings)
    alone = plain.stock.prompt(object_prompt("umbrella"), 512)
    given = inputs_for(renderer.load(), pipeline, sample)
    expected = plain.into(ours.base, given, alone, place, fresh_noises(renderer, given.grid, 3))
    assert relative_error(ours.latents[place.mask], expected[place.mask]) < 1e-4
    assert relative_error(ours.base[place.mask], expected[place.mask]) > 1e-2


def test_dual_stream_equals_the_literal_method_once_it_is_given_layers(narrow_z, pipeline):
    with pytest.raises(OcctextError, match=r"two streams need sites, .* or use the method layered"):
        Renderer(narrow_z, SMALL).sample(REQUEST, method="dual-stream")
    with pytest.raises(OcctextError, match=r"text_layers is \[1\], .* 2 to 7"):
        Renderer(narrow_z, SMALL | LAYERS | {"mask.text_layers": [1]}).sample(REQUEST, method="dual-stream")

    renderer = Renderer(narrow_z, SMALL | LAYERS)
    sample = renderer.sample(REQUEST, 3, "dual-stream")
    ours = denoise(renderer, sample)
    literal = Literal(pipeline, renderer.settings)
    expected, layout = literal.denoise(inputs_for(renderer.load(), pipeline, sample))
    np.testing.assert_allclose(ours.layout.object, layout.object, atol=2e-3)
    assert not layout.mask.all()
    assert relative_error(ours.latents, expected) < 1e-4
    assert literal.passes == 22


def test_the_occluders_tokens_are_found_inside_the_chat_template(narrow_z):
    renderer = Renderer(narrow_z, SMALL)
    backbone, scenario = renderer.load().backbone, renderer.sample(REQUEST, method="flux").scenario
    ids = backbone.chat(backbone.as_message(scenario.edit_prompt)).input_ids
    tokens = backbone.locator(renderer.settings).occluder(scenario.edit_prompt, "umbrella", "COFFEE")
    assert backbone.chat.decode([ids[token] for token in tokens]) == "umbrella"


def test_a_lora_equals_the_stock_pipelines_from_its_file_and_from_the_pipeline(narrow_z, pipeline):
    torch.manual_seed(0)
    layers = ["layers.1.attention.to_k", "noise_refiner.0.feed_forward.w2", "layers.2.adaLN_modulation.0"]
    tensors = {}
    for name in [*layers, "context_refiner.1.attention.to_out.0"]:
        rows, columns = pipeline.transformer.get_submodule(name).weight.shape
        tensors[f"diffusion_model.{name}.lora_A.weight"] = 0.3 * torch.randn(2, columns)
        tensors[f"diffusion_model.{name}.lora_B.weight"] = 0.3 * torch.randn(rows, 2)
    save_file(tensors, "style.safetensors")
    renderer = Renderer(narrow_z, SMALL | {"loras": ["style.safetensors"]})
    sample = renderer.sample(REQUEST, method="flux")
    without = latents(pipeline, sample)
    pipeline.load_lora_weights(tensors)
    expected = latents(pipeline, sample)
    assert relative_error(without, expected) > 1e-3
    for ours in (renderer, Renderer(pipeline, SMALL)):
        assert relative_error(denoise(ours, sample).latents, expected) < 1e-4


def test_a_single_file_in_its_makers_layout_equals_the_folder(narrow_z, pipeline):
    state = pipeline.transformer.state_dict()
    for stem in [name.removesuffix("to_q.weight") for name in state if name.endswith("to_q.weight")]:
        state[f"{stem}qkv.weight"] = torch.cat([state.pop(f"{stem}to_{part}.weight") for part in "qkv"])
    renames = {"all_": "", ".2-1": "", "to_out.0": "out", "norm_q": "q_norm", "norm_k": "k_norm"}
    for ours, theirs in renames.items():
        state = {name.replace(ours, theirs): tensor for name, tensor in state.items()}
    save_file(state, "z.safetensors")
    renderer = Renderer(narrow_z, SMALL | {"transformer": "z.safetensors"})
    sample = renderer.sample(REQUEST, method="flux")
    assert relative_error(denoise(renderer, sample).latents, latents(pipeline, sample)) < 1e-4


@pytest.mark.parametrize("precision", ["fp32", "fp8"])
def test_offloaded_blocks_give_the_same_picture(narrow_z, precision):
    resident, offloaded = (Renderer(narrow_z, SMALL | {"precision": precision, "steps": 4}) for _ in range(2))
    offloaded.load().backbone.budget = 0
    pictures = [each.render(**REQUEST, method="layered").image for each in (resident, offloaded)]
    assert len(offloaded.load().backbone.transformer.away) == 8
    assert largest_difference(*pictures) == 0
