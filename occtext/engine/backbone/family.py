"""What can be said of an architecture before its weights, or PyTorch, are loaded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name

from occtext.core.trees import Tree

FAMILIES = {
    "FluxTransformer2DModel": "occtext.engine.flux1.family:FLUX1",
    "ZImageTransformer2DModel": "occtext.engine.z_image.family:Z_IMAGE",
}
"""By the transformer's class in diffusers."""


@dataclass(frozen=True, kw_only=True)
class Shape:
    """Of a transformer."""

    width: int
    block_parameters: list[int]
    """For each block that a pass goes through, those that can stay on the GPU."""
    token_parameters: int
    """Those that one token meets in one block."""
    image_only_blocks: int = 0
    """The first ones, which the text does not go through."""


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    pipeline: str
    """Its class in diffusers."""
    backbone: str
    """Its subclass of `Backbone`, as module:name."""
    tokenizer: str
    """The part of the pipeline whose tokens the transformer attends to."""
    shape: Callable[[Tree], Shape]
    """From the transformer's configuration."""
    defaults: Callable[[Tree, Tree], Tree]
    """From the transformer's configuration and the scheduler's, the settings that are not FLUX.1-dev's."""
    original_names: Callable[[Tree], Mapping[str, list[str]]]
    """The layers as its makers' files name them, each with the diffusers layers whose rows it stacks."""
    stored_bytes: float = 2
    """Of a parameter in its makers' repository."""
    swapped_layer: str | None = None
    """The one of those names whose two halves stand in the other order."""


def family_of(transformer_class: str) -> Family | None:
    return resolve_name(FAMILIES[transformer_class]) if transformer_class in FAMILIES else None
