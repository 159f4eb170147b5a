"""The few records that carry everything. Importing them costs nothing."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .keys import digest, plain

if TYPE_CHECKING:
    import numpy as np
    from PIL.Image import Image

ASSETS = Path(__file__).parents[1] / "assets"
MAX_SAMPLES = 1_000_000
MAX_SEED = 2**63 - 1
EXTERNAL = "external"
"""The revision of the weights behind pictures from another system."""

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1 as fractions of the picture."""


@dataclass(frozen=True, kw_only=True)
class Scenario:
    id: str
    text: str
    occluder: str
    base_prompt: str
    edit_prompt: str
    scene: str = ""
    category: str = ""
    region: Box = (0.13, 0.4, 0.87, 0.6)
    at: Box | None = None
    """Where `layered` puts the occluder, if not on the lettering."""


@dataclass(frozen=True)
class Weights:
    """A checkpoint, pinned: by its commit on the hub, or by the contents of its folder."""

    source: str = field(compare=False)
    revision: str
    role: str = "model"
    scale: float = 1.0

    def __str__(self) -> str:
        return f"{self.source}@{self.revision[:10]}"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that changes a method's pixels, apart from the scenario and the seed."""

    version: int
    """The method's own, raised whenever its output changes."""
    weights: tuple[Weights, ...]
    precision: str
    settings: Any
    font: bytes | None = field(default=None, repr=False)
    reads: tuple[str, ...] = ("text", "occluder", "base_prompt", "edit_prompt", "scene", "region")
    """The fields of a scenario that the method looks at."""
    ignores: tuple[str, ...] = ()
    """The sections of the settings that it does not."""
    inert: tuple[str, ...] = ()
    """Further settings that do not change its pictures. They are in the key, because format 1 had them there."""
    corrections: tuple[str, ...] = ()
    """Changes since format 1 to the pixels of this path alone. Each is explained in CHANGELOG.md."""

    def describe(self) -> dict[str, Any]:
        return {
            "version": self.version,
            "weights": plain(self.weights),
            "precision": self.precision,
            "settings": {name: value for name, value in plain(self.settings).items() if name not in self.ignores},
            "font": plain(self.font),
            **({"corrections": list(self.corrections)} if self.corrections else {}),
        }

    @cached_property
    def key(self) -> str:
        return digest(self.describe())

    def is_changed_by(self, setting: str) -> bool:
        return setting.partition(".")[0] not in self.ignores and setting not in self.inert


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """How a picture is computed. Recorded, not hashed."""

    device: str = "auto"
    """`auto` takes a GPU if there is one."""
    compile: bool = True
    """Use the Triton kernels, on a GPU whose machine has a C compiler."""
    memory_gb: float | None = None
    """Plan for this much GPU memory rather than for all that is free."""


@dataclass(frozen=True)
class Sample:
    method: str
    scenario: Scenario
    seed: int
    recipe: Recipe
    content: str = ""
    """For a picture from another system, which no recipe describes: its file's hash."""

    @cached_property
    def key(self) -> str:
        inputs = [getattr(self.scenario, name) for name in self.recipe.reads]
        return digest(self.method, self.scenario.id, inputs, self.seed, self.recipe.key + self.content)

    @property
    def arm(self) -> tuple[str, str]:
        """What it shares with the samples of other scenarios and seeds."""
        return self.method, self.recipe.key

    def part_key(self, reads: tuple[str, ...], ignores: tuple[str, ...]) -> str:
        """For a part of the work that reads less than the whole does. Samples with equal keys can share that part."""
        font = None if "glyph" in ignores else self.recipe.font
        recipe = replace(self.recipe, version=0, font=font, reads=reads, ignores=ignores, corrections=())
        return replace(self, method="", scenario=replace(self.scenario, id=""), recipe=recipe).key

    def __str__(self) -> str:
        return f"{self.method}/{self.scenario.id}/{self.seed}"


@dataclass(frozen=True)
class Rendering:
    image: Image
    maps: dict[str, np.ndarray] = field(default_factory=dict)
    """Pass A's maps in [0, 1], a value a token: text, band, object and mask."""
    details: dict[str, Any] = field(default_factory=dict)
    """Facts for the sample's record, such as the seconds of each stage and the offload plan."""
    shared: bool = False
    """Whether another sample did part of the work, so that this one's time means nothing."""
    token_side: int = 16
    """In pixels. The tokens begin at the top left, and may reach past the other edges."""

    @property
    def mask(self) -> np.ndarray | None:
        return self.maps.get("mask")
