"""The repositories of the `paper` profile as the hub lays them out, with narrow random weights.

docs/baselines.md says which layouts were confirmed. `Listed` files lie beside the needed ones, and must not be fetched.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import diffusers
import torch
import transformers
from helpers import ROOT
from huggingface_hub import hf_hub_download
from safetensors.torch import load, save
from stand_in_hub import Listed, contents_of
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from occtext.bench import checkpoints
from occtext.evaluation.segmenter import Sam2

DEV = "black-forest-labs/FLUX.1-dev"
SCHNELL = "black-forest-labs/FLUX.1-schnell"
Z_IMAGE = "Tongyi-MAI/Z-Image-Turbo"
LLAMA = "meta-llama/Llama-3.1-8B-Instruct"
SAM = "facebook/sam2.1-hiera-tiny"
GATED = {DEV, SCHNELL, LLAMA}
LARGE = Listed(7_000_000_000)
CARD = {"README.md": Listed(5_000), ".gitattributes": Listed(1_500), "LICENSE.md": Listed(14_000)}
T5_VOCABULARY = 32128
FLUX_CONFIG = (
    *("_class_name", "attention_head_dim", "guidance_embeds", "in_channels", "joint_attention_dim"),
    *("num_attention_heads", "num_layers", "num_single_layers", "patch_size", "pooled_projection_dim"),
)
"""The real file is older than the class's other arguments."""


def encoded(value):
    return json.dumps(value).encode()


def saved(part):
    with TemporaryDirectory() as folder:
        part.save_pretrained(folder)
        return contents_of(folder)


def configured(files, **changes):
    return files | {"config.json": encoded(json.loads(files["config.json"]) | changes)}


def weights(module, shards=1, dtype=torch.bfloat16, prefix=""):
    files = saved(module.to(dtype))
    (name,) = (name for name in files if name.endswith(".safetensors"))
    stored = load(files.pop(name))
    tensors = [(key if "projection" in key else prefix + key.removeprefix(prefix), stored[key]) for key in stored]
    stem = name.removesuffix(".safetensors")
    names = [f"{stem}-{n + 1:05}-of-{shards:05}.safetensors" for n in range(shards)] if shards > 1 else [name]
    for index, shard in enumerate(names):
        files[shard] = save(dict(tensors[index::shards]), {"format": "pt"})
    if shards > 1:
        where = {key: names[index % shards] for index, (key, _) in enumerate(tensors)}
        files[f"{name}.index.json"] = encoded({"metadata": {"total_size": 0}, "weight_map": where})
    return files


def clip_weights(module, dtype=torch.bfloat16):
    """The real settings give wrong ids for these tokens, by which transformers knows to pool at the highest id."""
    return configured(weights(module, 1, dtype, "text_model."), bos_token_id=0, eos_token_id=2, pad_token_id=1)


def t5_weights():
    module = checkpoints.t5(False)
    module.resize_token_embeddings(T5_VOCABULARY, mean_resizing=False)
    return weights(module, 2)


def byte_pairs(**suffix):
    """A vocabulary that has the paper's prompts in whole words, as the real ones do."""
    tokenizer = Tokenizer(models.BPE(**suffix))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace() if suffix else pre_tokenizers.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=1000, initial_alphabet=alphabet, show_progress=False, **suffix)
    tokenizer.train_from_iterator([(ROOT / "data/paper.yaml").read_text().lower()], trainer)
    return tokenizer


def vocabulary_files(tokenizer, last, settings):
    """The older form, which has no tokenizer.json."""
    model = json.loads(tokenizer.to_str())["model"]
    vocabulary = model["vocab"] | {token: len(model["vocab"]) + index for index, token in enumerate(last)}
    return {
        "vocab.json": encoded(vocabulary),
        "merges.txt": "\n".join(["#version: 0.2", *map(" ".join, model["merges"])]).encode(),
        "special_tokens_map.json": encoded({key: value for key, value in settings.items() if key.endswith("_token")}),
        "tokenizer_config.json": encoded(settings),
    }


def clip_tokenizer(pad="<|endoftext|>", length=77):
    start, end = "<|startoftext|>", "<|endoftext|>"
    settings = {"tokenizer_class": "CLIPTokenizer", "model_max_length": length, "do_lower_case": True}
    settings |= {"bos_token": start, "eos_token": end, "unk_token": end, "pad_token": pad}
    return vocabulary_files(byte_pairs(end_of_word_suffix="</w>"), [start, end], settings)


def t5_tokenizer():
    """t5-small has the same vocabulary."""
    special = {"eos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
    settings = {"tokenizer_class": "T5Tokenizer", "model_max_length": 512, "extra_ids": 100, "legacy": False}
    real = {name: hf_hub_download("google-t5/t5-small", name) for name in ("tokenizer.json", "spiece.model")}
    files = {name: Path(path).read_bytes() for name, path in real.items()}
    return files | {"special_tokens_map.json": encoded(special), "tokenizer_config.json": encoded(settings | special)}


def scheduler(kind, **settings):
    return kind, {"scheduler_config.json": encoded({"_class_name": kind, "num_train_timesteps": 1000, **settings})}


def repository(kind, parts, beside=(), **settings):
    """`parts` gives each folder's class and files."""
    index = {"_class_name": kind, "_diffusers_version": "0.30.0.dev0", **settings}
    files = CARD | dict.fromkeys(beside, LARGE)
    for part, (name, contents) in parts.items():
        index[part] = ["diffusers" if part in ("scheduler", "transformer", "unet", "vae") else "transformers", name]
        files |= {f"{part}/{file}": content for file, content in contents.items()}
    return files | {"model_index.json": encoded(index)}


def flux(schnell=False):
    torch.manual_seed(0)
    narrow = dict.fromkeys(["joint_attention_dim", "pooled_projection_dim"], checkpoints.NARROW)
    model = diffusers.FluxTransformer2DModel(num_attention_heads=1, guidance_embeds=not schnell, **narrow)
    transformer = weights(model, 3)
    config = json.loads(transformer["config.json"])
    transformer["config.json"] = encoded({key: config[key] for key in FLUX_CONFIG})
    shifts = {"base_image_seq_len": 256, "base_shift": 0.5, "max_image_seq_len": 4096, "max_shift": 1.15}
    shifts |= {"shift": 1.0 if schnell else 3.0, "use_dynamic_shifting": not schnell}
    parts = {
        "scheduler": scheduler("FlowMatchEulerDiscreteScheduler", **shifts),
        "text_encoder": ("CLIPTextModel", clip_weights(checkpoints.clip(False))),
        "text_encoder_2": ("T5EncoderModel", t5_weights()),
        "tokenizer": ("CLIPTokenizer", clip_tokenizer()),
        "tokenizer_2": ("T5TokenizerFast", t5_tokenizer()),
        "transformer": ("FluxTransformer2DModel", transformer),
        "vae": ("AutoencoderKL", weights(checkpoints.vae(False))),
    }
    return repository("FluxPipeline", parts, [f"flux1-{'schnell' if schnell else 'dev'}.safetensors", "ae.safetensors"])


def sdxl_parts(gated):
    pipeline = checkpoints.sdxl(False, gated=gated)
    betas = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
    spacing = {"steps_offset": 1, "timestep_spacing": "leading", "skip_prk_steps": True, "clip_sample": False}
    return {
        "scheduler": scheduler("EulerDiscreteScheduler", **betas, **spacing),
        "text_encoder": ("CLIPTextModel", clip_weights(pipeline.text_encoder, torch.float32)),
        "text_encoder_2": ("CLIPTextModelWithProjection", clip_weights(pipeline.text_encoder_2, torch.float32)),
        "tokenizer": ("CLIPTokenizer", clip_tokenizer()),
        "tokenizer_2": ("CLIPTokenizer", clip_tokenizer(pad="!")),
        "unet": ("UNet2DConditionModel", weights(pipeline.unet, 2 if gated else 1, torch.float32)),
        "vae": ("AutoencoderKL", weights(pipeline.vae, 1, torch.float32)),
    }


def sdxl():
    beside = ["sd_xl_base_1.0.safetensors", "sd_xl_offset_example-lora_1.0.safetensors"]
    beside += ["vae_1_0/config.json", "vae_1_0/diffusion_pytorch_model.safetensors", "vae_decoder/model.onnx"]
    beside += [f"{part}/diffusion_pytorch_model.fp16.safetensors" for part in ("unet", "vae")]
    for part in ("text_encoder", "text_encoder_2", "unet"):
        beside += [f"{part}/{name}" for name in ("model.fp16.safetensors", "model.onnx", "openvino_model.bin")]
    settings = {"force_zeros_for_empty_prompt": True, "add_watermarker": None}
    return repository("StableDiffusionXLPipeline", sdxl_parts(gated=False), beside, **settings)


def gligen():
    return repository(["pipeline_gligen", "StableDiffusionXLGLIGENPipeline"], sdxl_parts(True), ["pipeline_gligen.py"])


def hidream_and_llama():
    pipeline = checkpoints.hidream(False)
    flow = {"flow_shift": 3.0, "prediction_type": "flow_prediction", "use_flow_sigmas": True}
    parts = {
        "scheduler": scheduler("UniPCMultistepScheduler", **flow),
        "text_encoder": ("CLIPTextModelWithProjection", clip_weights(pipeline.text_encoder)),
        "text_encoder_2": ("CLIPTextModelWithProjection", clip_weights(pipeline.text_encoder_2)),
        "text_encoder_3": ("T5EncoderModel", t5_weights()),
        "text_encoder_4": ("LlamaForCausalLM", {}),
        "tokenizer": ("CLIPTokenizer", clip_tokenizer(length=248)),
        "tokenizer_2": ("CLIPTokenizer", clip_tokenizer(pad="!", length=248)),
        "tokenizer_3": ("T5Tokenizer", t5_tokenizer()),
        "tokenizer_4": ("PreTrainedTokenizerFast", {}),
        "transformer": ("HiDreamImageTransformer2DModel", weights(pipeline.transformer, 7)),
        "vae": ("AutoencoderKL", weights(pipeline.vae)),
    }
    special = {"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>"}  # and none for padding
    words = transformers.PreTrainedTokenizerFast(tokenizer_object=byte_pairs(), **special)
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": 131072, **special}
    llama = CARD | weights(pipeline.text_encoder_4, 4) | saved(words) | {"tokenizer_config.json": encoded(settings)}
    llama |= {f"original/{name}": LARGE for name in ("consolidated.00.pth", "params.json", "tokenizer.model")}
    return repository("HiDreamImagePipeline", parts), llama


def qwen_image():
    pipeline = checkpoints.qwen_image(False)
    shifts = {"base_shift": 0.5, "max_shift": 0.9, "max_image_seq_len": 8192, "shift_terminal": 0.02}
    special = {"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>"}
    settings = {"tokenizer_class": "Qwen2Tokenizer", "model_max_length": 131072, **special}
    words = vocabulary_files(byte_pairs(), ["<|endoftext|>", "<|im_start|>", "<|im_end|>"], settings)
    parts = {
        "scheduler": scheduler("FlowMatchEulerDiscreteScheduler", use_dynamic_shifting=True, **shifts),
        "text_encoder": ("Qwen2_5_VLForConditionalGeneration", weights(pipeline.text_encoder, 4)),
        "tokenizer": ("Qwen2Tokenizer", words | {"chat_template.jinja": b"{{ messages }}"}),
        "transformer": ("QwenImageTransformer2DModel", weights(pipeline.transformer, 9)),
        "vae": ("AutoencoderKLQwenImage", weights(pipeline.vae)),
    }
    return repository("QwenImagePipeline", parts)


def z_image():
    """The transformer is stored in fp32, and the text encoder under the names of a whole language model."""
    pipeline = checkpoints.z_image(False)
    settings = {"tokenizer_class": "Qwen2Tokenizer", "model_max_length": 131072, "pad_token": "<|endoftext|>"}
    settings |= {"eos_token": "<|im_end|>", "chat_template": checkpoints.CHAT_TEMPLATE}
    words = vocabulary_files(byte_pairs(), ["<|endoftext|>", "<|im_start|>", "<|im_end|>"], settings)
    encoder = weights(pipeline.text_encoder, 3, prefix="model.")
    parts = {
        "scheduler": scheduler("FlowMatchEulerDiscreteScheduler", use_dynamic_shifting=False, shift=3.0),
        "text_encoder": ("Qwen3Model", configured(encoder, architectures=["Qwen3ForCausalLM"])),
        "tokenizer": ("Qwen2Tokenizer", words),
        "transformer": ("ZImageTransformer2DModel", weights(pipeline.transformer, 3, torch.float32)),
        "vae": ("AutoencoderKL", weights(pipeline.vae)),
    }
    return repository("ZImagePipeline", parts, ["assets/gallery.pdf"])


def sam():
    """The real files, which are small enough."""
    folder = Sam2().fetched()
    names = ("config.json", "preprocessor_config.json", "model.safetensors")
    return {name: (folder / name).read_bytes() for name in names}


def paper_repositories(dino_folder):
    hidream, llama = hidream_and_llama()
    return {
        DEV: flux(),
        "stabilityai/stable-diffusion-xl-base-1.0": sdxl(),
        "jiuntian/gligen-xl-1024": gligen(),
        "HiDream-ai/HiDream-I1-Full": hidream,
        LLAMA: llama,
        "Qwen/Qwen-Image-2512": qwen_image(),
        "IDEA-Research/grounding-dino-tiny": CARD | contents_of(dino_folder) | {"pytorch_model.bin": LARGE},
        SAM: CARD | sam() | {"sam2.1_hiera_tiny.pt": LARGE},
    }
