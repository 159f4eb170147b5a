"""The records that a plug-in imports."""

from occtext.core.needs import Needs
from occtext.core.records import Box, Recipe, Rendering, Runtime, Sample, Scenario, Weights

__all__ = ["Box", "Needs", "Recipe", "Rendering", "Runtime", "Sample", "Scenario", "Weights"]
