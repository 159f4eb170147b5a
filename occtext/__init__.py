"""Pictures in which an object stands in front of readable lettering."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from occtext.core.errors import OcctextError
    from occtext.core.records import Runtime
    from occtext.experiment.reporting.dataframe import read_scores
    from occtext.render.batch import render_batch
    from occtext.render.picture import Picture
    from occtext.render.renderer import Renderer

__all__ = ["OcctextError", "Picture", "Renderer", "Runtime", "read_scores", "render_batch"]
_HOMES = {
    "OcctextError": "core.errors",
    "Picture": "render.picture",
    "Renderer": "render.renderer",
    "Runtime": "core.records",
    "read_scores": "experiment.reporting.dataframe",
    "render_batch": "render.batch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
