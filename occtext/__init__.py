"""Pictures in which an object stands in front of readable lettering."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import OcctextError
    from .picture import Picture
    from .renderer import Renderer
    from .spec import Runtime

__all__ = ["OcctextError", "Picture", "Renderer", "Runtime"]
_HOMES = {"OcctextError": "errors", "Picture": "picture", "Renderer": "renderer", "Runtime": "spec"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
