"""A safetensors or GGUF file as plain tensors, with any quantisation undone. PrefixCache one reads only its header."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from safetensors import SafetensorError, safe_open

from occtext.core.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

Shape = tuple[int, ...]

FLOATS = ("F64", "F32", "F16", "BF16", "F8_E4M3", "F8_E5M2")
WEIGHT_SCALES = ("scale_weight", "weight_scale")
INPUT_SCALES = ("scale_input", "input_scale")
"""For quantising a layer's input, which is not done to a dequantised one."""
MARKER = "scaled_fp8"
LAYER_FORMAT = "comfy_quant"


class TensorFile(Protocol):
    path: Path
    shapes: dict[str, Shape]
    metadata: dict[str, str]
    has_scales: bool

    def check(self) -> None:
        """Refuse a quantisation that cannot be undone."""

    def read(self, name: str) -> Tensor: ...


def open_tensors(path: Path) -> TensorFile:
    """By its contents, since a file in the hub's cache has no suffix."""
    with path.open("rb") as file:
        kind = Gguf if file.read(4) == b"GGUF" else Safetensors
    try:
        return kind(path)
    except (SafetensorError, ValueError, IndexError) as error:
        raise InputError(f"{path} is not a whole safetensors or GGUF file: {error}") from None


def refusal(file: TensorFile, problem: str, names: Iterable[str]) -> InputError:
    first, *others = sorted(names)
    return InputError(f"{file.path} {problem}: {first}" + f" and {len(others)} more" * bool(others))


class Safetensors:
    """Scaled FP8 is a `weight` beside its scale. A marker, the metadata or a tensor a layer may say so too."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with safe_open(path, "numpy") as file:
            self.metadata = file.metadata() or {}
            stored = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118 - it is no mapping
            self.stored = {name: (tensor.get_dtype(), tuple(tensor.get_shape())) for name, tensor in stored.items()}
        self.shapes = {}
        self.scales = {}
        for name, (_, shape) in self.stored.items():
            layer, _, kind = name.rpartition(".")
            beside_weight = f"{layer}.weight" in self.stored
            if beside_weight and kind in WEIGHT_SCALES:
                self.scales[f"{layer}.weight"] = name
            elif kind != MARKER and not (beside_weight and kind in (*INPUT_SCALES, LAYER_FORMAT)):
                self.shapes[name] = shape
        self.has_scales = bool(self.scales)

    def check(self) -> None:
        formats = {layer: stated.get("format", "") for layer, stated in self.stated_formats().items()}
        if other := {f"{layer} ({name})" for layer, name in formats.items() if not name.startswith("float8_")}:
            raise refusal(self, "is quantised in a format other than scaled FP8", other)
        weights = {name: self.stored[name][0] for name in self.shapes if name.endswith(".weight")}
        if packed := {f"{name} ({dtype})" for name, dtype in weights.items() if dtype not in FLOATS}:
            raise refusal(self, "is quantised to integers, and only scaled FP8 and GGUF are read", packed)
        for weight, scale in self.scales.items():
            (dtype, shape) = self.stored[scale]
            rows = self.shapes[weight][0]
            if dtype not in FLOATS or not (math.prod(shape) == 1 or shape in ((rows,), (rows, 1))):
                raise refusal(self, "has scales that are neither one for a weight nor one for a row", [scale])

    def stated_formats(self) -> dict[str, Any]:
        try:
            stated = json.loads(self.metadata.get("_quantization_metadata", "{}")).get("layers", {})
            with safe_open(self.path, "numpy") as file:
                for name in (name for name in self.stored if name.endswith(f".{LAYER_FORMAT}")):
                    stated[name.rpartition(".")[0]] = json.loads(file.get_tensor(name).tobytes())
        except ValueError as error:
            raise InputError(f"{self.path} states its quantisation in something other than JSON: {error}") from None
        return {layer: entry if isinstance(entry, dict) else {"format": str(entry)} for layer, entry in stated.items()}

    def read(self, name: str) -> Tensor:
        with safe_open(self.path, "pt") as file:
            values = file.get_tensor(name)
            if name not in self.scales:
                return values
            scale = file.get_tensor(self.scales[name]).float()
            return values.float() * scale.reshape(-1, *[1] * (values.ndim - 1))


class Gguf:
    has_scales = False

    def __init__(self, path: Path) -> None:
        from gguf import GGUFReader

        reader = GGUFReader(path)
        self.path = path
        self.tensors = {tensor.name: tensor for tensor in reader.tensors}
        self.metadata: dict[str, str] = {}
        self.shapes = {}
        for name, tensor in self.tensors.items():
            reshaped = reader.get_field(f"comfy.gguf.orig_shape.{name}")  # to fill the quantiser's blocks
            self.shapes[name] = tuple(map(int, reshaped.contents() if reshaped else tensor.shape[::-1]))

    def check(self) -> None:
        from gguf.quants import dequantize

        for name, tensor in {tensor.tensor_type.name: tensor for tensor in self.tensors.values()}.items():
            try:
                dequantize(tensor.data.reshape(-1, tensor.data.shape[-1])[:1], tensor.tensor_type)
            except NotImplementedError:
                raise refusal(self, f"is quantised as {name}, which gguf cannot undo", [tensor.name]) from None

    def read(self, name: str) -> Tensor:
        import torch
        from gguf.quants import dequantize

        tensor = self.tensors[name]
        return torch.tensor(dequantize(tensor.data, tensor.tensor_type)).reshape(self.shapes[name])
