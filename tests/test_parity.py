"""The engine against stock diffusers, in fp32."""

import numpy as np
import pytest
import torch
from diffusers import FluxPipeline
from helpers import NARROW, QUICK, REQUEST, largest_difference
from PIL import Image

from occtext import Renderer
from occtext.bench.reference import Literal, request_for
from occtext.weights import local_path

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
def denoise(renderer, sample, mask=None):
    return renderer.generator(sample).prepare(sample, mask)()


@pytest.fixture(params=["mini", "narrow"])
def renderer(request, narrow):
    return Renderer("mini") if request.param == "mini" else Renderer(narrow, NARROW)


def test_flux_equals_the_stock_pipeline(renderer):
    sample, pipeline = renderer.sample(REQUEST, 3, "flux"), stock(renderer.options["model"])
    assert relative_error(denoise(renderer, sample).latents, call(pipeline, sample, output_type="latent")) < TOLERANCE
    assert largest_difference(renderer.draw(sample).image, call(pipeline, sample)) <= 1


def check_against_literal(renderer, method="dual-stream"):
    sample, pipeline = renderer.sample(REQUEST, 3, method), stock(renderer.options["model"])
    ours, generator, literal = (
        denoise(renderer, sample),
        renderer.generator(sample),
        Literal(pipeline, renderer.settings),
    )
    latents, layout = literal.denoise(request_for(generator, pipeline, sample))
    for name in ("text", "band", "object"):
        np.testing.assert_allclose(getattr(ours.layout, name), getattr(layout, name), atol=2e-3)
    assert (ours.layout.mask == layout.mask).all()
    assert not layout.mask.all()
    assert relative_error(ours.latents, latents) < TOLERANCE
    assert relative_error(denoise(renderer, renderer.sample(REQUEST, 3, "flux")).latents, latents) > 10 * TOLERANCE
    return generator.model.passes - renderer.settings.steps, literal.passes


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
    assert check_against_literal(Renderer("mini", QUICK | settings), method) == (23, 26)


def test_a_mask_of_ones_is_plain_flux(quick):
    unmasked = denoise(quick, quick.sample(REQUEST), Image.new("L", (8, 8), 255))
    assert torch.equal(unmasked.latents, denoise(quick, quick.sample(REQUEST, method="flux")).latents)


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


def original_layout(model):
    """A transformer's weights as Black Forest Labs' single files hold them."""
    state, renamed = model.state_dict(), {}
    top = {"x_embedder": "img_in", "context_embedder": "txt_in", "proj_out": "final_layer.linear"}
    for ours, theirs in {"timestep": "time", "text": "vector", "guidance": "guidance"}.items():
        top |= {
            f"time_text_embed.{ours}_embedder.linear_{i}": f"{theirs}_in.{n}_layer" for i, n in ((1, "in"), (2, "out"))
        }
    groups = {theirs: [ours] for ours, theirs in top.items()}
    image = {"mod.lin": "norm1.linear", "attn.qkv": "attn.to_q attn.to_k attn.to_v", "attn.proj": "attn.to_out.0"}
    image |= {"attn.norm.query_norm": "attn.norm_q", "attn.norm.key_norm": "attn.norm_k"}
    image |= {"mlp.0": "ff.net.0.proj", "mlp.2": "ff.net.2"}
    text = {"mod.lin": "norm1_context.linear", "attn.qkv": "attn.add_q_proj attn.add_k_proj attn.add_v_proj"}
    text |= {"attn.proj": "attn.to_add_out", "mlp.0": "ff_context.net.0.proj", "mlp.2": "ff_context.net.2"}
    text |= {"attn.norm.query_norm": "attn.norm_added_q", "attn.norm.key_norm": "attn.norm_added_k"}
    double = {f"img_{k}": v for k, v in image.items()} | {f"txt_{k}": v for k, v in text.items()}
    single = {"modulation.lin": "norm.linear", "linear1": "attn.to_q attn.to_k attn.to_v proj_mlp"}
    single |= {"linear2": "proj_out", "norm.query_norm": "attn.norm_q", "norm.key_norm": "attn.norm_k"}
    for theirs, ours, names in (("double", "transformer", double), ("single", "single_transformer", single)):
        for i in range(len(getattr(model, f"{ours}_blocks"))):
            groups |= {
                f"{theirs}_blocks.{i}.{k}": [f"{ours}_blocks.{i}.{n}" for n in v.split()] for k, v in names.items()
            }
    for name, parts in groups.items():
        kinds = {"scale": "weight"} if name.endswith("_norm") else {"weight": "weight", "bias": "bias"}
        renamed |= {f"{name}.{k}": torch.cat([state[f"{part}.{v}"] for part in parts]) for k, v in kinds.items()}
    for kind in ("weight", "bias"):
        renamed[f"final_layer.adaLN_modulation.1.{kind}"] = torch.cat(state[f"norm_out.linear.{kind}"].chunk(2)[::-1])
    return renamed


def test_a_single_file_transformer_equals_the_stock_pipeline(narrow):
    """Diffusers' converter assumes FLUX.1's width, so this model has it, and one block of each kind."""
    from diffusers import FluxTransformer2DModel
    from safetensors.torch import save_file

    pipeline = stock(narrow)
    wide = {"num_layers": 1, "num_single_layers": 1, "attention_head_dim": 128, "num_attention_heads": 24}
    config = dict(pipeline.transformer.config) | wide | {"axes_dims_rope": (16, 56, 56)}
    model = FluxTransformer2DModel.from_config(config).to(torch.bfloat16)
    save_file(original_layout(model), "tuned.safetensors")
    pipeline.transformer = None
    pipeline.save_pretrained("rest")
    model.save_config("rest/transformer")
    pipeline.transformer = model.float().eval()

    renderer = Renderer("rest", NARROW | {"steps": 2, "transformer": "tuned.safetensors"})
    sample = renderer.sample(REQUEST, method="flux")
    assert relative_error(denoise(renderer, sample).latents, call(pipeline, sample, output_type="latent")) < TOLERANCE
