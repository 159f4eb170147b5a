"""The engine against stock diffusers, in fp32."""

import numpy as np
import pytest
import torch
from diffusers import FluxPipeline
from helpers import NARROW, QUICK, REQUEST, SMALL_AND_QUICK, largest_difference
from PIL import Image

from occtext import Renderer
from occtext.bench.reference import Literal, inputs_for
from occtext.render.metering import MeteredModel
from occtext.render.request import Request
from occtext.weights.pinning import local_path

TOLERANCE = 1e-4
"""Of the final latents' norm."""


def relative_error(ours, theirs):
    return float((ours - theirs).norm() / theirs.norm())


def stock(model):
    pipeline = FluxPipeline.from_pretrained(local_path(model), dtype=torch.float32)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def call(pipeline, sample, **options):
    settings = sample.recipe.settings
    return pipeline(
        sample.scenario.edit_prompt,
        width=settings.size[0],
        height=settings.size[1],
        num_inference_steps=settings.steps,
        guidance_scale=settings.guidance,
        max_sequence_length=settings.text_tokens,
        generator=torch.Generator().manual_seed(sample.seed),
        **options,
    ).images[0]


@torch.inference_mode()
def denoise(renderer, sample, mask=None, model=None):
    return renderer.load().prepare(Request(sample, mask), model)()


@pytest.fixture(params=["mini", "narrow"])
def renderer(request, narrow):
    return Renderer("mini", {"size": "128x96"}) if request.param == "mini" else Renderer(narrow, NARROW)


def test_flux_equals_the_stock_pipeline(renderer):
    sample, pipeline = renderer.sample(REQUEST, 3, "flux", QUICK), stock(renderer.options["model"])
    assert relative_error(denoise(renderer, sample).latents, call(pipeline, sample, output_type="latent")) < TOLERANCE
    assert largest_difference(renderer.draw(sample).image, call(pipeline, sample)) <= 1


def check_against_literal(renderer, method="dual-stream"):
    sample, pipeline = renderer.sample(REQUEST, 3, method), stock(renderer.options["model"])
    metered = MeteredModel(renderer.load().backbone.transformer, Request(sample))
    ours = denoise(renderer, sample, model=metered)
    literal = Literal(pipeline, renderer.settings)
    latents, layout = literal.denoise(inputs_for(renderer.load(), pipeline, sample))
    for name in ("text", "band", "object"):
        np.testing.assert_allclose(getattr(ours.layout, name), getattr(layout, name), atol=2e-3)
    assert (ours.layout.mask == layout.mask).all()
    assert not layout.mask.all()
    assert relative_error(ours.latents, latents) < TOLERANCE
    assert relative_error(denoise(renderer, renderer.sample(REQUEST, 3, "flux")).latents, latents) > 10 * TOLERANCE
    return metered.passes, literal.passes


def test_64_passes_equal_the_literal_72(renderer):
    assert check_against_literal(renderer) == (64, 72)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("flux-stacking", {}),
        ("dual-stream", {"glyph.mode": "latent", "mask.text_anchor": "quote", "mask.text_direction": "both"}),
    ],
)
def test_the_other_readings_equal_the_literal_ones(method, settings):
    assert check_against_literal(Renderer("mini", SMALL_AND_QUICK | settings), method) == (23, 26)


def test_a_mask_of_ones_is_plain_flux(small):
    unmasked = denoise(small, small.sample(REQUEST), Image.new("L", (128, 96), 255))
    assert torch.equal(unmasked.latents, denoise(small, small.sample(REQUEST, method="flux")).latents)


@pytest.fixture
def lora(narrow, tmp_path):
    from peft import LoraConfig, get_peft_model_state_dict

    torch.manual_seed(0)
    model = stock(narrow).transformer
    targets = ["to_q", "add_k_proj", "proj_mlp", "proj_out", "norm.linear", "norm1.linear", "x_embedder"]
    model.add_adapter(LoraConfig(r=2, lora_alpha=2, target_modules=targets, init_lora_weights=False))
    FluxPipeline.save_lora_weights(tmp_path, get_peft_model_state_dict(model))
    return tmp_path / "pytorch_lora_weights.safetensors"


def test_a_lora_equals_the_stock_pipelines(narrow, lora):
    renderer, pipeline = Renderer(narrow, NARROW | QUICK | {"loras": [f"{lora}:0.5"]}), stock(narrow)
    sample = renderer.sample(REQUEST, method="flux")
    without = call(pipeline, sample, output_type="latent")
    pipeline.load_lora_weights(lora, adapter_name="style")
    pipeline.set_adapters("style", 0.5)
    expected = call(pipeline, sample, output_type="latent")
    assert relative_error(denoise(renderer, sample).latents, expected) < TOLERANCE < relative_error(without, expected)


def test_a_loaded_pipeline_is_used_and_left_as_it_was(narrow, lora):
    pipeline = stock(narrow)
    pipeline.load_lora_weights(lora)
    renderer = Renderer(pipeline, NARROW | QUICK)
    sample = renderer.sample(REQUEST, method="flux")
    before = call(pipeline, sample, output_type="latent")
    assert relative_error(denoise(renderer, sample).latents, before) < TOLERANCE
    renderer.render(**REQUEST).save("out.png")
    assert torch.equal(call(pipeline, sample, output_type="latent"), before)
