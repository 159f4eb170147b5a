"""LoRAs, added into the weights. diffusers' loader is not used, because it drops in silence what it does not know."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from torch import Tensor

from occtext.core.records import Weights
from occtext.weights.tensor_files import Shape, TensorFile, refusal

from .layers import UNUSED_BY_FLUX, Layer, empty_layers, flat, in_threads, layers_of

ROLES = {
    "down": r"(lora_A(\.default)?|lora_down|(lora\.|lora_linear_layer\.)?down)\.weight",
    "up": r"(lora_B(\.default)?|lora_up|(lora\.|lora_linear_layer\.)?up)\.weight",
    "alpha": "alpha",
    "up_bias": r"lora_B\.bias",
    "magnitude": r"lora_magnitude_vector(\.weight)?",  # DoRA, as peft writes it
    "difference": "diff",
    "bias_difference": "diff_b",
}
PREFIXES = {
    "text_encoder_2": "lora_te[23]_|text_encoder_2_|text_encoders_t5xxl_transformer_",
    "text_encoder": "lora_te1?_|text_encoder_|text_encoders_clip_l_transformer_",
    "transformer": (
        "(lora_unet_|lora_transformer_|(model_)?diffusion_model_|transformer_(?!blocks)"
        # Before diffusers' names, peft's prefix means that the strength is in another file.
        "|base_model_model_(?=double_blocks|single_blocks|final_layer|[a-z]+_in))?"
    ),
}


@dataclass(frozen=True)
class Update:
    """What a LoRA does to one layer."""

    part: str
    layer: Layer
    names: dict[str, str]
    """Of its tensors in the file, by role."""


def check_lora(file: TensorFile, model: Weights) -> None:
    """Refuse, from its header, a file that `add_lora` could not apply whole."""
    file.check()
    updates_of(file, empty_layers(model))


def add_lora(file: TensorFile, pipeline: Any, strength: float) -> None:
    updates = updates_of(file, cache(lambda part: layers_of(getattr(pipeline, part))))
    in_threads(file.path, {name: partial(apply, update, file, strength) for name, update in updates.items()})


def updates_of(file: TensorFile, layers: Callable[[str], dict[str, Layer]]) -> dict[str, Update]:
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    strangers = []
    for name in file.shapes:
        matches = ((role, re.fullmatch(rf"(.+?)\.(?:{ending})", name)) for role, ending in ROLES.items())
        if found := next(((role, match[1]) for role, match in matches if match), None):
            groups[found[1]][found[0]] = name
        else:
            strangers.append(name)
    if strangers or not groups:
        raise refusal(file, "holds tensors that are not a plain LoRA's", strangers or ["it is empty"])

    updates = {}
    misfits = []
    for path, names in groups.items():
        part, prefix = next((p, match) for p, start in PREFIXES.items() if (match := re.match(start, flat(path))))
        own = flat(flat(path)[prefix.end() :])
        if part == "text_encoder" and own in UNUSED_BY_FLUX:
            continue
        if not (layer := layers(part).get(own)):
            strangers.append(path)
        elif fits(layer, {role: file.shapes[name] for role, name in names.items()}):
            updates[path] = Update(part, layer, names)
        else:
            misfits.append(f"{path}, whose weight here is {list(layer.shape('weight') or ())}")
    if strangers:
        raise refusal(file, "is for another model, or names its layers in an unknown way", strangers)
    if misfits:
        raise refusal(file, "does not fit this model's layers", misfits)
    targets = [(update.part, name) for update in updates.values() for name in update.layer.modules]
    if len(set(targets)) < len(targets):
        raise refusal(
            file, "gives a layer under two names", {name for part, name in targets if targets.count((part, name)) > 1}
        )
    return updates


def fits(layer: Layer, shapes: dict[str, Shape]) -> bool:
    weight = layer.shape("weight") or ()
    bias = layer.shape("bias")
    allowed: dict[str, list[Shape | None]] = {"difference": [weight], "bias_difference": [bias]}
    if shapes.get("down") and "up" in shapes and len(weight) == 2:
        (rows, columns) = weight
        rank = shapes["down"][0]
        allowed |= {"down": [(rank, columns)], "up": [(rows, rank)], "alpha": [(), (1,)]}
        allowed |= {"up_bias": [bias], "magnitude": [(rows,)]}
    return all(shape in allowed.get(role, []) for role, shape in shapes.items())


def apply(update: Update, file: TensorFile, strength: float) -> None:
    """New tensors take the old ones' place, because those may be mapped from the model's files."""
    tensors = {role: file.read(name).float() for role, name in update.names.items()}
    weight = [tensors.get("difference")]
    bias = [tensors.get("bias_difference")]
    if "down" in tensors:
        gain = gain_of(update, tensors, file)
        weight.append((gain * tensors["up"]) @ tensors["down"])
        bias.append(gain * tensors["up_bias"] if "up_bias" in tensors else None)
    magnitudes = update.layer.split(tensors["magnitude"]) if "magnitude" in tensors else {}

    for kind, terms in (("weight", weight), ("bias", bias)):
        if not (present := [term for term in terms if term is not None]):
            continue
        for name, change in update.layer.split(sum(present[1:], present[0])).items():
            parameter = getattr(update.layer.modules[name], kind)
            changed = parameter.data.float().add(change, alpha=strength)
            if kind == "weight" and magnitudes:
                changed *= (magnitudes[name] / changed.norm(dim=1))[:, None]
            parameter.data = changed.to(parameter.dtype)


def gain_of(update: Update, tensors: dict[str, Tensor], file: TensorFile) -> float:
    """α / rank. α is a tensor beside the layer's, or in the peft settings that diffusers stores, or else the rank."""
    rank = len(tensors["down"])
    if "alpha" in tensors:
        return float(tensors["alpha"]) / rank
    stored = json.loads(file.metadata.get("lora_adapter_metadata", "{}"))
    (layer, *_) = update.layer.modules
    patterns = f"{update.part}.alpha_pattern"
    alphas = {
        key.removeprefix(f"{patterns}."): alpha for key, alpha in stored.items() if key.startswith(f"{patterns}.")
    }
    alphas |= stored.get(patterns) or {}
    own = (alpha for pattern, alpha in alphas.items() if re.fullmatch(rf"(.*\.)?({pattern})", layer))
    alpha = next(own, stored.get(f"{update.part}.lora_alpha", rank))
    return alpha / (rank**0.5 if stored.get(f"{update.part}.use_rslora") else rank)
