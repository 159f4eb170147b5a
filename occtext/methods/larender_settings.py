"""The settings of `larender-gligen`, apart from its code, which imports torch."""

from dataclasses import dataclass

from occtext.core.schema import Fraction
from occtext.core.settings import Weight

from .protocol import PipelineSettings


@dataclass(frozen=True, kw_only=True)
class LaRenderSettings(PipelineSettings):
    opacity: Fraction = 0.8
    grounding: Fraction = 0.4
    """The share of the steps during which GLIGEN's boxes apply."""
    carrier_box: tuple[Weight, Weight] = (1.15, 2.5)
    """Width and height as multiples of the region's, about its centre."""
    occluder_box: tuple[Weight, Weight] = (0.4, 2.0)
