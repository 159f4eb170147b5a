"""Checkpoints and LoRAs in one file: each gives its plain twin's picture, or is refused before anything loads."""

import json
import re
from pathlib import Path

import gguf
import pytest
import torch
from diffusers import FluxPipeline, FluxTransformer2DModel
from diffusers.loaders.single_file_utils import convert_flux_transformer_checkpoint_to_diffusers
from helpers import REQUEST
from safetensors.torch import save_file

from occtext import OcctextError, Renderer
from occtext.bench.single_files import original_layout, scaled_fp8
from occtext.engine.backbone import loading
from occtext.engine.backbone.checkpoint import Checkpoint
from occtext.weights.pinning import BUNDLED

SMALL = {"steps": 2, "size": "64x64"}
Q, QKV = "transformer_blocks.0.attn.to_q", "double_blocks.0.img_attn.qkv"
WIDTH = 192


def mini():
    return FluxPipeline.from_pretrained(BUNDLED["mini"], dtype=torch.float32)


@pytest.fixture(scope="module")
def stock():
    return mini()


@pytest.fixture(scope="module")
def original(stock):
    return original_layout(stock.transformer)


def saved(tensors, metadata=None, name="file.safetensors"):
    Path(name).unlink(missing_ok=True)  # an earlier one may still be mapped
    save_file({key: tensor.clone().contiguous() for key, tensor in tensors.items()}, name, metadata)
    return name


def picture(**settings):
    return Renderer("mini", SMALL | settings).render(**REQUEST, method="flux").image.tobytes()


def loaded(**settings):
    return loading.load_stock(Checkpoint.find({"model": "mini"} | settings), "fp32")


def corrections(**settings):
    return Renderer("mini", settings).sample(REQUEST).recipe.corrections


def assert_refused(message, monkeypatch, **settings):
    monkeypatch.setattr(Checkpoint, "fetch", lambda *_: pytest.fail("the model was fetched first"))
    with pytest.raises(OcctextError, match=message):
        picture(**settings)


def test_the_layout_that_these_tests_write_is_the_one_that_diffusers_reads():
    """Its converter assumes FLUX.1's width, so the tensors have no contents, apart from the layer that is swapped."""
    with torch.device("meta"):
        model = FluxTransformer2DModel(num_layers=1, num_single_layers=1, guidance_embeds=True)
    model.norm_out.linear.bias = torch.nn.Parameter(torch.arange(6144.0))
    written = original_layout(model)
    converted = convert_flux_transformer_checkpoint_to_diffusers(written)
    assert not written
    assert {n: t.shape for n, t in converted.items()} == {n: t.shape for n, t in model.state_dict().items()}
    assert torch.equal(converted["norm_out.linear.bias"], model.norm_out.linear.bias)


@pytest.mark.parametrize("prefix", ["", "model.diffusion_model.", "diffusers' own names"])
def test_a_plain_file_gives_the_folders_picture_and_keeps_its_key(stock, original, prefix):
    tensors = stock.transformer.state_dict() if " " in prefix else {prefix + n: t for n, t in original.items()}
    assert picture(transformer=saved(tensors)) == picture()
    assert not corrections(transformer="file.safetensors")


def stated(value):
    return torch.tensor(list(json.dumps(value).encode()), dtype=torch.uint8)


@pytest.mark.parametrize("spelling", ["marker", "metadata", "a tensor a layer", "e5m2", "by row"])
def test_scaled_fp8_gives_its_dequantised_twins_picture(original, spelling):
    suffix = "scale_weight" if spelling == "marker" else "weight_scale"
    kind = torch.float8_e5m2 if spelling == "e5m2" else torch.float8_e4m3fn
    tensors, metadata, twin = scaled_fp8(original, suffix, kind), None, dict(original)
    layers = {name.removesuffix(f".{suffix}"): {"format": str(kind)[6:]} for name in tensors if name.endswith(suffix)}
    for layer, form in layers.items():
        weight = tensors[f"{layer}.weight"]
        if spelling == "by row":
            tensors[f"{layer}.{suffix}"] = tensors[f"{layer}.{suffix}"] * torch.linspace(1, 1.1, len(weight))[:, None]
        twin[f"{layer}.weight"] = weight.float() * tensors[f"{layer}.{suffix}"]
        tensors[f"{layer}.{suffix.replace('weight', 'input')}"] = torch.tensor(3.0)
        if spelling not in ("marker", "metadata"):
            tensors[f"{layer}.comfy_quant"] = stated(form)
    if spelling == "marker":
        tensors["scaled_fp8"] = torch.zeros(2, dtype=kind)
    if spelling == "metadata":
        metadata = {"_quantization_metadata": json.dumps({"format_version": "1.0", "layers": layers})}
    expected = picture(transformer=saved(twin, name="twin.safetensors"))
    assert picture(transformer=saved(tensors, metadata)) == expected != picture()
    assert corrections(transformer="file.safetensors") == ("whole-single-file",)


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "BF16"])
def test_gguf_gives_its_dequantised_twins_picture(original, kind):
    writer, twin = gguf.GGUFWriter("file.gguf", "flux"), {}
    for name, tensor in original.items():
        form, values = gguf.GGMLQuantizationType[kind if tensor.ndim == 2 else "F32"], tensor.numpy()
        if name == f"{QKV}.weight":  # as ComfyUI-GGUF stores rows that do not fill its blocks
            writer.add_array(f"comfy.gguf.orig_shape.{name}", list(tensor.shape))
            values = values.reshape(-1, 256)
        packed = gguf.quants.quantize(values, form)
        writer.add_tensor(name, packed, raw_dtype=form)
        twin[name] = torch.tensor(gguf.quants.dequantize(packed, form)).reshape(tensor.shape)
    for write in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file):
        write()
    writer.close()
    assert picture(transformer="file.gguf") == picture(transformer=saved(twin)) != picture()


def original_autoencoder(vae):
    last = len(vae.config.block_out_channels) - 1
    renames = {
        r"down_blocks\.(\d)\.resnets": r"down.\1.block",
        r"down_blocks\.(\d)\.downsamplers\.0": r"down.\1.downsample",
        r"up_blocks\.(\d)\.resnets": lambda found: f"up.{last - int(found[1])}.block",
        r"up_blocks\.(\d)\.upsamplers\.0": lambda found: f"up.{last - int(found[1])}.upsample",
        r"mid_block\.resnets\.(\d)": lambda found: f"mid.block_{int(found[1]) + 1}",
        r"mid_block\.attentions\.0": "mid.attn_1",
        r"to_out\.0": "proj_out",
        "to_([qkv])": r"\1",
        "group_norm": "norm",
        "conv_norm_out": "norm_out",
        "conv_shortcut": "nin_shortcut",
    }
    for name, tensor in vae.state_dict().items():
        for ours, theirs in renames.items():
            name = re.sub(ours, theirs, name)
        yield name, tensor[..., None, None] if tensor.ndim == 2 else tensor


def test_a_file_that_holds_the_whole_pipeline_is_applied_whole(original):
    tuned = mini()
    for part in (tuned.text_encoder, tuned.text_encoder_2, tuned.vae):
        for parameter in part.parameters():
            parameter.data = parameter.data * 1.01
    clip = {f"text_model.{name.removeprefix('text_model.')}": t for name, t in tuned.text_encoder.state_dict().items()}
    sections = {
        "model.diffusion_model.": original,
        "text_encoders.clip_l.transformer.": clip | {"text_projection.weight": torch.eye(4)},
        "text_encoders.clip_l.": {"logit_scale": torch.tensor(1.0)},
        "text_encoders.t5xxl.transformer.": tuned.text_encoder_2.state_dict(),
        "vae.": dict(original_autoencoder(tuned.vae)),
    }
    file = saved({prefix + name: tensor for prefix, part in sections.items() for name, tensor in part.items()})
    expected = Renderer(tuned, SMALL).render(**REQUEST, method="flux").image.tobytes()
    assert picture(transformer=file) == expected != picture()


def without(tensors, words):
    return {name: tensor for name, tensor in tensors.items() if words not in name}


BAD_CHECKPOINTS = {
    "not of this model's transformer: extra.weight": lambda t: t | {"extra.weight": torch.zeros(2)},
    "not of this model's transformer: img_in.weight_scale_2": lambda t: t | {"img_in.weight_scale_2": torch.ones(1)},
    "lacks some of the transformer: single_transformer_blocks.6": lambda t: without(t, "single_blocks.6"),
    r"another size: img_in.weight is \[192, 384\]": lambda t: t | {"img_in.weight": torch.zeros(WIDTH, 384)},
    "needs model=black-forest-labs/FLUX.1-schnell": lambda t: without(t, "guidance_in"),
    "quantised to integers": lambda t: t | {"img_in.weight": torch.zeros(WIDTH, 32, dtype=torch.int8)},
    r"other than scaled FP8: img_in \(nvfp4\)": lambda t: t | {"img_in.comfy_quant": stated({"format": "nvfp4"})},
    "neither one for a weight nor one for a row": lambda t: t | {"img_in.weight_scale": torch.ones(2, 2)},
    "not of this model's transformer: transformer.": lambda t: low_rank(f"transformer.{Q}"),
}


@pytest.mark.parametrize("message", BAD_CHECKPOINTS)
def test_a_checkpoint_that_cannot_be_applied_whole_is_refused(original, message, monkeypatch):
    assert_refused(message, monkeypatch, transformer=saved(BAD_CHECKPOINTS[message](original)))


@pytest.mark.parametrize("setting", ["transformer", "loras"])
def test_a_download_that_was_cut_short_is_named(original, setting, monkeypatch):
    Path("cut").write_bytes(Path(saved(original)).read_bytes()[:-9])
    assert_refused("cut is not a whole safetensors or GGUF file", monkeypatch, **{setting: "cut"})


def low_rank(path, rows=WIDTH, columns=WIDTH, names=("lora_A", "lora_B"), alpha=None):
    seeded = torch.Generator().manual_seed(0)
    shapes = dict(zip(names, [(4, columns), (rows, 4)], strict=True))
    tensors = {f"{path}.{name}.weight": torch.randn(shape, generator=seeded) / 8 for name, shape in shapes.items()}
    return tensors | ({f"{path}.alpha": torch.tensor(alpha)} if alpha else {})


KOHYA = ("lora_down", "lora_up")
STACKED = [f"transformer_blocks.0.attn.to_{name}" for name in "qkv"]
LINEAR1 = [f"single_transformer_blocks.2.{name}" for name in ("attn.to_q", "attn.to_k", "attn.to_v", "proj_mlp")]
CLIP, T5 = "encoder.layers.0.self_attn.q_proj", "encoder.block.0.layer.0.SelfAttention.q"
SPELLINGS = {
    f"transformer.{Q}": ("transformer", [Q], ("lora_A", "lora_B")),
    Q: ("transformer", [Q], ("lora.down", "lora.up")),
    "lora_transformer_transformer_blocks_0_attn_to_q": ("transformer", [Q], KOHYA),
    "lora_unet_double_blocks_0_img_attn_qkv": ("transformer", STACKED, KOHYA),
    "lora_unet_single_blocks_2_linear1": ("transformer", LINEAR1, KOHYA),
    "lora_unet_img_in": ("transformer", ["x_embedder"], KOHYA),
    f"diffusion_model.{QKV}": ("transformer", STACKED, ("lora_A", "lora_B")),
    f"base_model.model.{QKV}": ("transformer", STACKED, ("lora_A", "lora_B")),
    "double_blocks.0.processor.qkv_lora1": ("transformer", STACKED, ("down", "up")),
    f"lora_te1_text_model_{CLIP.replace('.', '_')}": ("text_encoder", [CLIP], KOHYA),
    f"lora_te3_{T5.replace('.', '_')}": ("text_encoder_2", [T5], KOHYA),
    f"text_encoders.t5xxl.transformer.{T5}": ("text_encoder_2", [T5], KOHYA),
}


def changes(pipeline, stock):
    found = {}
    for part in ("transformer", "text_encoder", "text_encoder_2"):
        before = getattr(stock, part).state_dict()
        for name, tensor in getattr(pipeline, part).state_dict().items():
            if not torch.equal(tensor, before[name]):
                found[part, name.removeprefix("text_model.")] = tensor - before[name]
    return found


@pytest.mark.parametrize("path", SPELLINGS)
def test_a_lora_in_each_spelling_changes_just_its_layers(stock, path):
    part, layers, names = SPELLINGS[path]
    weights = {name.removeprefix("text_model."): w for name, w in getattr(stock, part).state_dict().items()}
    shape = torch.cat([weights[f"{layer}.weight"] for layer in layers]).shape
    down, up, _ = (tensors := low_rank(path, *shape, names, alpha=2)).values()
    found = changes(loaded(loras=[f"{saved(tensors)}:0.8"]), stock)
    assert list(found) == sorted(((part, f"{layer}.weight") for layer in layers), key=list(found).index)
    stacked = torch.cat([found[part, f"{layer}.weight"] for layer in layers])
    torch.testing.assert_close(stacked, 0.8 * 2 / 4 * up @ down)


def test_an_extracted_loras_plain_differences_apply(stock):
    tensors = {"diffusion_model.img_in.diff_b": torch.ones(WIDTH)}
    tensors["diffusion_model.single_blocks.0.norm.key_norm.diff"] = torch.ones(32)
    tensors["diffusion_model.final_layer.adaLN_modulation.1.diff_b"] = torch.arange(2 * WIDTH) // WIDTH + 1.0
    found = {name: change for (_, name), change in changes(loaded(loras=[f"{saved(tensors)}:2"]), stock).items()}
    assert {name: round(float(change[0])) for name, change in found.items()} == {
        "x_embedder.bias": 2,
        "single_transformer_blocks.0.attn.norm_k.weight": 2,
        "norm_out.linear.bias": 4,  # the second half comes first
    }


@pytest.mark.parametrize("options", [{"alpha_pattern": {"to_k": 1}}, {"use_rslora": True}, {"use_dora": True}])
def test_the_settings_that_diffusers_stores_with_a_lora_apply_as_in_peft(options):
    from peft import LoraConfig, get_peft_model_state_dict

    torch.manual_seed(0)
    config = LoraConfig(r=4, lora_alpha=6, target_modules=["to_q", "to_k"], init_lora_weights=False, **options)
    (model := mini().transformer).add_adapter(config)
    for name, parameter in model.named_parameters():
        if "magnitude" in name:
            parameter.data *= 1.5
    tensors = get_peft_model_state_dict(model)
    FluxPipeline.save_lora_weights(".", tensors, transformer_lora_adapter_metadata=config.to_dict())
    model.fuse_lora()
    model.unload_lora()
    ours = loaded(loras=["pytorch_lora_weights.safetensors"]).transformer
    torch.testing.assert_close(ours.state_dict(), model.state_dict())


BAD_LORAS = {
    "not a plain LoRA's: x.lokr_w1": {"x.lokr_w1": torch.zeros(4, 4), "x.lokr_w2": torch.zeros(48, 48)},
    "not a plain LoRA's: .*dora_scale": low_rank(Q) | {f"{Q}.dora_scale": torch.ones(WIDTH, 1)},
    "for another model.*lora_unet_input_blocks_4": low_rank("lora_unet_input_blocks_4_1_proj_in", names=KOHYA),
    "for another model.*blocks.40": low_rank(Q) | low_rank(Q.replace("0", "40")),
    "for another model.*base_model": low_rank(f"base_model.model.{Q}"),
    r"does not fit.*to_q, whose weight here is \[192, 192\]": low_rank(Q, 3072, 3072),
    "does not fit.*to_q": without(low_rank(Q), "lora_B"),
    "under two names": low_rank(Q) | low_rank(QKV, 3 * WIDTH),
}


@pytest.mark.parametrize("message", BAD_LORAS)
def test_a_lora_that_cannot_be_applied_whole_is_refused(message, monkeypatch):
    assert_refused(message, monkeypatch, loras=[saved(BAD_LORAS[message])])


def test_a_link_to_a_blob_loads_and_keeps_its_own_name():
    Path("style.safetensors").symlink_to(saved(low_rank(Q), name="0a1b2c"))
    drawn = Renderer("mini", SMALL | {"loras": ["style.safetensors"]}).render(**REQUEST, method="flux")
    assert drawn.image.tobytes() == picture(loras=["0a1b2c"]) != picture()
    assert Path(drawn.sample.recipe.weights[1].source).name == "style.safetensors"
    assert drawn.sample.recipe.corrections == ("whole-lora",)
