"""Every way of making a picture from a scenario. Looking one up imports no torch."""

from functools import cache

from occtext.core.plugins import Registry
from occtext.render.variants import VARIANTS

from .protocol import Method, PipelineMethod, PipelineSettings, backbone_of, needs_of

__all__ = ["METHODS", "Method", "PipelineMethod", "PipelineSettings", "backbone_of", "method_named", "needs_of"]

METHODS = Registry(
    "method",
    {
        **dict.fromkeys(VARIANTS, "occtext.methods.flux:FluxMethod"),
        "sdxl": "occtext.methods.baselines:Sdxl",
        "hidream": "occtext.methods.baselines:HiDream",
        "qwen-image": "occtext.methods.baselines:QwenImage",
        "z-image": "occtext.methods.baselines:ZImage",
        "larender-gligen": "occtext.methods.baselines:LaRenderGligen",
    },
)


@cache
def method_named(name: str) -> Method:
    return METHODS[name](name)
