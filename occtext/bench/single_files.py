"""Writing single-file checkpoints, to measure and test the loader. On purpose, this shares no table with it."""

from typing import Any

import torch
from torch import Tensor

from occtext.engine.ops.linear import FP8


def original_layout(model: Any) -> dict[str, Tensor]:
    """A transformer's weights as Black Forest Labs' single files hold them."""
    state = model.state_dict()
    renamed: dict[str, Tensor] = {}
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


def scaled_fp8(tensors: dict[str, Tensor], suffix: str = "scale_weight", dtype: torch.dtype = FP8) -> dict[str, Tensor]:
    """Every matrix in FP8, beside its scale."""
    stored = dict(tensors)
    for name, weight in tensors.items():
        if weight.ndim == 2:
            scale = weight.float().abs().max() / torch.finfo(dtype).max
            stored |= {name: (weight.float() / scale).to(dtype), f"{name.removesuffix('weight')}{suffix}": scale}
    return stored
