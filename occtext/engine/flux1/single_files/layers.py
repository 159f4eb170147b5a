"""A model's layers under every name that files give them: diffusers' own, and Black Forest Labs'."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from accelerate import init_empty_weights
from torch import Tensor

from occtext.core.progress import progress
from occtext.core.records import Weights
from occtext.weights.pinning import small_file
from occtext.weights.tensor_files import Shape

THREADS = min(8, os.cpu_count() or 1)
SWAPPED = "final_layer.adaLN_modulation.1"  # its shift and scale stand in the other order
OUTER = {
    "img_in": "x_embedder",
    "txt_in": "context_embedder",
    "time_in.in_layer": "time_text_embed.timestep_embedder.linear_1",
    "time_in.out_layer": "time_text_embed.timestep_embedder.linear_2",
    "vector_in.in_layer": "time_text_embed.text_embedder.linear_1",
    "vector_in.out_layer": "time_text_embed.text_embedder.linear_2",
    "guidance_in.in_layer": "time_text_embed.guidance_embedder.linear_1",
    "guidance_in.out_layer": "time_text_embed.guidance_embedder.linear_2",
    "final_layer.linear": "proj_out",
    SWAPPED: "norm_out.linear",
}
DOUBLE = {
    "img_mod.lin": "norm1.linear",
    "img_attn.qkv": "attn.to_q attn.to_k attn.to_v",
    "img_attn.norm.query_norm": "attn.norm_q",
    "img_attn.norm.key_norm": "attn.norm_k",
    "img_attn.proj": "attn.to_out.0",
    "img_mlp.0": "ff.net.0.proj",
    "img_mlp.2": "ff.net.2",
    "txt_mod.lin": "norm1_context.linear",
    "txt_attn.qkv": "attn.add_q_proj attn.add_k_proj attn.add_v_proj",
    "txt_attn.norm.query_norm": "attn.norm_added_q",
    "txt_attn.norm.key_norm": "attn.norm_added_k",
    "txt_attn.proj": "attn.to_add_out",
    "txt_mlp.0": "ff_context.net.0.proj",
    "txt_mlp.2": "ff_context.net.2",
}
SINGLE = {
    "modulation.lin": "norm.linear",
    "linear1": "attn.to_q attn.to_k attn.to_v proj_mlp",
    "linear2": "proj_out",
    "norm.query_norm": "attn.norm_q",
    "norm.key_norm": "attn.norm_k",
}
XLABS_DOUBLE = {
    "processor.qkv_lora1": DOUBLE["img_attn.qkv"],
    "processor.proj_lora1": DOUBLE["img_attn.proj"],
    "processor.qkv_lora2": DOUBLE["txt_attn.qkv"],
    "processor.proj_lora2": DOUBLE["txt_attn.proj"],
}
XLABS_SINGLE = {"processor.qkv_lora": "attn.to_q attn.to_k attn.to_v", "processor.proj_lora": "proj_out"}
UNUSED_BY_FLUX = ("logit_scale", "text_projection", "embeddings_position_ids")
"""Parts of CLIP that files carry, and that no FLUX picture depends on."""


@dataclass(frozen=True)
class Layer:
    """What a file calls one layer: one of the model's, or several with their rows stacked."""

    modules: dict[str, Any]
    swapped: bool = False

    def shape(self, kind: str) -> Shape | None:
        """Of its `weight` or its `bias`, if it has one."""
        tensors: list[Any] = [getattr(module, kind, None) for module in self.modules.values()]
        return None if tensors[0] is None else (sum(map(len, tensors)), *tensors[0].shape[1:])

    def split(self, rows: Tensor) -> dict[str, Tensor]:
        if self.swapped:
            rows = torch.cat(rows.chunk(2)[::-1])
        sizes = [len(module.weight) for module in self.modules.values()]
        return dict(zip(self.modules, rows.split(sizes), strict=True))


def flat(name: str) -> str:
    """kohya writes underscores for dots, so names are compared in that form. CLIP's prefix comes and goes."""
    return name.replace(".", "_").removeprefix("text_model_")


def layers_of(model: Any) -> dict[str, Layer]:
    """By flat name."""
    modules = {name: module for name, module in model.named_modules() if hasattr(module, "weight")}
    layers = {flat(name): Layer({name: module}) for name, module in modules.items()}
    if isinstance(model, diffusers.FluxTransformer2DModel):
        for theirs, ours in original_names(model.config).items():
            if ours[0] in modules:
                layers[flat(theirs)] = Layer({name: modules[name] for name in ours}, theirs == SWAPPED)
    return layers


def original_names(config: Any) -> dict[str, list[str]]:
    names = {theirs: [ours] for theirs, ours in OUTER.items()}
    stacks = (
        ("double_blocks", "transformer_blocks", config.num_layers, DOUBLE | XLABS_DOUBLE),
        ("single_blocks", "single_transformer_blocks", config.num_single_layers, SINGLE | XLABS_SINGLE),
    )
    for their_stack, our_stack, blocks, table in stacks:
        for block in range(blocks):
            for theirs, ours in table.items():
                names[f"{their_stack}.{block}.{theirs}"] = [f"{our_stack}.{block}.{name}" for name in ours.split()]
    return names


def empty_part(model: Weights, part: str) -> Any:
    """A part of the pipeline with its shapes and no weights."""
    config = small_file(model, f"{part}/config.json")
    assert config, "a FLUX checkpoint has all four"
    with init_empty_weights():
        if part.startswith("text_encoder"):
            encoder: Any = transformers.CLIPTextModel if part == "text_encoder" else transformers.T5EncoderModel
            return encoder(encoder.config_class.from_json_file(config))
        kind: Any = diffusers.AutoencoderKL if part == "vae" else diffusers.FluxTransformer2DModel
        return kind.from_config(kind.load_config(config.parent))


def empty_layers(model: Weights) -> Callable[[str], dict[str, Layer]]:
    return cache(lambda part: layers_of(empty_part(model, part)))


def in_threads[Denoised](path: Path, work: Mapping[str, Callable[[], Denoised]]) -> dict[str, Denoised]:
    """Converting 12 billion weights takes minutes on the one thread that Ray gives an actor."""
    with progress(f"reading {path.name}", len(work), " tensors") as advance, ThreadPoolExecutor(THREADS) as pool:

        def run(task: Callable[[], Denoised]) -> Denoised:
            result = task()
            advance(1)
            return result

        return dict(zip(work, pool.map(run, work.values()), strict=True))
