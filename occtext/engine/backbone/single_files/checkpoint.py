"""The transformer from a single file, with the text encoders and the autoencoder if it holds them too."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from diffusers.loaders.single_file_utils import convert_ldm_vae_checkpoint
from torch import Tensor

from occtext.core.records import Weights
from occtext.weights.tensor_files import TensorFile, refusal

from .contents import names_by_part
from .layers import UNUSED_BY_FLUX, empty_part, flat, in_threads, layers_of

KINDS = {"weight": "weight", "scale": "weight", "bias": "bias"}
TIED = {"shared.weight", "encoder.embed_tokens.weight"}
"""T5's one embedding has two names, of which a file may use either."""


def check_checkpoint(file: TensorFile, model: Weights) -> None:
    """Refuse, from its header, a file that `load_parts` could not apply whole."""
    file.check()
    for part, names in names_by_part(file).items():
        shapes = {own: torch.empty(file.shapes[name], device="meta") for own, name in names.items()}
        if not (module := empty_part(model, part)):
            raise refusal(file, f"holds a {part}, which this model does not have", names.values())
        state_for(module, part, shapes, file)


def load_parts(file: TensorFile, model: Weights, dtype: torch.dtype) -> dict[str, Any]:
    def read(name: str) -> Tensor:
        return file.read(name).to(dtype)

    parts = {}
    for part, names in names_by_part(file).items():
        module = empty_part(model, part)
        tensors = in_threads(file.path, {own: partial(read, name) for own, name in names.items()})
        module.load_state_dict(state_for(module, part, tensors, file), assign=True)
        parts[part] = module.eval()
    return parts


def state_for(module: Any, part: str, tensors: Mapping[str, Tensor], file: TensorFile) -> dict[str, Tensor]:
    """The same tensors under the module's names."""
    layers = layers_of(module)
    bare = dict(module.named_parameters(recurse=False))
    state: dict[str, Tensor] = {}
    strangers = []
    misfits = []
    for name, tensor in (renamed_autoencoder(tensors, module, file) if part == "vae" else tensors).items():
        path, _, suffix = name.rpartition(".")
        layer = layers.get(flat(path))
        kind = KINDS.get(suffix)
        if part.startswith("text_encoder") and flat(name).startswith(UNUSED_BY_FLUX):
            continue
        if name in bare and tensor.shape == bare[name].shape:
            state[name] = tensor
        elif not layer or not kind or not (shape := layer.shape(kind)):
            strangers.append(name)
        elif tensor.shape != shape:
            misfits.append(f"{name} is {list(tensor.shape)}, not {list(shape)}")
        else:
            state |= {f"{own}.{kind}": rows for own, rows in layer.split(tensor).items()}
    for name in TIED & state.keys():
        state |= dict.fromkeys(TIED, state[name])

    missing = module.state_dict().keys() - state.keys()
    if (odd := [*strangers, *missing]) and all("guidance" in name for name in odd):
        kind = "dev" if strangers else "schnell"
        raise refusal(file, f"is of FLUX.1-{kind}'s kind, and needs model=black-forest-labs/FLUX.1-{kind}", odd)
    if strangers:
        raise refusal(file, f"holds tensors that are not of this model's {part}", strangers)
    if misfits:
        raise refusal(file, f"is for a {part} of another size", misfits)
    if missing:
        raise refusal(file, f"lacks some of the {part}", missing)
    return state


def renamed_autoencoder(tensors: Mapping[str, Tensor], module: Any, file: TensorFile) -> Mapping[str, Tensor]:
    """diffusers' converter passes over what it does not know, so its result is counted."""
    renamed = convert_ldm_vae_checkpoint(dict(tensors), module.config)
    if len(renamed) != len(tensors) or any(tensor is None for tensor in renamed.values()):
        raise refusal(file, "holds an autoencoder of another layout", tensors)
    return renamed
