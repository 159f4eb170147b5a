"""Every choice that changes a picture of ours. The defaults are for FLUX.1-dev; docs/method.md gives their sources."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from .errors import InputError
from .schema import Between, Fraction
from .strides import FAST_HEAD

DEFAULT_MODEL = "black-forest-labs/FLUX.1-dev"

MAX_SIDE = 4096
Side = Annotated[int, Between(32, MAX_SIDE)]
Steps = Annotated[int, Between(1, 500)]
Weight = Annotated[float, Between(0, 100)]
Layers = tuple[Annotated[int, Between(0, 999)], ...]
Direction = Literal["image-to-text", "both"]
Polarity = Literal["dark", "light"]
Precision = Literal["bf16", "fp32", "fp8", "fast"]
FP8_PRECISIONS = ("fp8", "fast")
PLACES = {
    "top-left": (-1, -1), "top": (0, -1), "top-right": (1, -1),
    "left": (-1, 0), "centre": (0, 0), "right": (1, 0),
    "bottom-left": (-1, 1), "bottom": (0, 1), "bottom-right": (1, 1),
}  # fmt: skip
"""The way from the lettering's centre to each side, as (x, y)."""


@dataclass(frozen=True, kw_only=True)
class GlyphSettings:
    """The frequency-filtered glyph prior (III-C)."""

    strength: Weight = 0.33
    """λ of Eq. 3, for a prior of unit RMS inside its gate."""
    mode: Literal["input", "latent"] = "input"
    """Whether the prior only enters the model's input, or stays in the latent."""
    window: tuple[Fraction, Fraction] = (0.1, 0.4)
    """[α, β] of Eq. 3, as step / steps."""
    polarity: Literal["auto", "dark", "light"] = "auto"
    """The lettering's tone. `auto` reads the scene at the last step before the window."""
    filter: Literal["log-gabor", "none"] = "log-gabor"
    frequency: Annotated[float, Between(0.001, 1)] = 0.125
    """The centre of the pass band, in cycles per latent pixel."""
    bandwidth: Annotated[float, Between(0.01, 0.99)] = 0.65
    """The Log-Gabor ratio k. Smaller is wider."""
    font: str | None = field(default=None, compare=False)
    """A TrueType or OpenType file; DejaVu Sans Bold by default. Its bytes count, not its path."""

    def active_steps(self, steps: int) -> list[int]:
        return [step for step in range(steps) if self.window[0] <= step / steps <= self.window[1]]


@dataclass(frozen=True, kw_only=True)
class MaskSettings:
    """Pass A (III-D, III-E). Lengths are fractions of the picture's shorter side."""

    cutoff: Annotated[int, Between(0, 499)] = 7
    """The step s_r at which attention is read, counted from 0."""
    text_anchor: Literal["phrase", "quote"] = "phrase"
    """The tokens Q of Eq. 7: the lettering's own, or the opening quotation mark."""
    text_layers: Layers = (40, 41, 42, 43)
    text_direction: Direction = "image-to-text"
    object_layers: Layers = (40, 41, 42, 43)
    object_direction: Direction = "both"
    glyph_support: Weight = 1.0
    """The weight of the glyph gate in the band, against 1 for the text map."""
    band_blur: Fraction = 0.03
    anchor_weight: Fraction = 0.5
    """ρ of Eq. 11."""
    anchor_width: Annotated[float, Between(0.01, 1)] = 0.15
    """The standard deviation of the anchor's Gaussian."""
    smoothing: Weight = 0.707
    """The standard deviation of the candidate's blur, in tokens."""
    threshold: Fraction = 0.3
    min_area: Fraction = 0.004
    """A candidate that covers less of the picture is nearly empty, and the fallback is used."""
    min_attention: Fraction = 0.05
    """A candidate is unreliable if the object map, scaled to [0, 1], stays below this inside it."""
    fallback_threshold: Fraction = 0.6
    dilation: Fraction = 0.03


@dataclass(frozen=True, kw_only=True)
class ObjectSettings:
    """Where `dual-stream-plus` puts the occluder, and how firmly. The values were fitted to the miniature."""

    place: Literal[
        "auto", "centre", "left", "right", "top", "bottom", "top-left", "top-right", "bottom-left", "bottom-right"
    ] = "auto"
    """On which side of the lettering. `auto` tries corners in an order that the seed gives."""
    overlap: Fraction = 0.35
    """How deep it reaches into the lettering: 0 touches it, and 0.5 puts its centre on the lettering's edge."""
    size: Annotated[float, Between(0.02, 0.9)] = 0.3
    """Its width, as a fraction of the picture's shorter side."""
    pull: Weight = 4.5
    """Added to the logits from image tokens to the occluder's words inside the object, and taken off outside."""
    pull_until: Fraction = 0.4
    tries: Annotated[int, Between(1, 3)] = 2
    """Places begun under `auto`. Each further one costs the steps up to `mask.cutoff`."""

    @property
    def places_tried(self) -> int:
        return self.tries if self.place == "auto" else 1

    def pulls_at(self, step: int, steps: int) -> bool:
        """The pull ends once the object has formed: kept on, it distorts the details."""
        return self.pull_until > 0 and step <= self.pull_until * steps


@dataclass(frozen=True, kw_only=True)
class LayerSettings:
    """How `layered` draws its object. Its side of the lettering is `object.place`."""

    size: Annotated[float, Between(0.02, 1)] = 0.48
    """The width of its mask, as a fraction of the picture's shorter side."""
    reach: Annotated[float, Between(0.05, 20)] = 1.1
    """How far into the lettering it may come, in letters."""
    seed: Annotated[int, Between(0, 2**32)] = 0
    """Another gives another object on the same base."""
    steps: Steps = 12
    """Spread evenly over the picture's own."""
    refreshes: Steps = 3
    """How often the base's K/V are computed."""
    alone_until: Fraction = 0.2
    """The part of the steps in which it sees only itself and a prompt of its own."""
    forming_until: Fraction = 0.4
    """The part of the steps in which it is pulled, and the letters beyond its reach are held to the base."""
    pull: Weight = 0.0
    """As `ObjectSettings.pull`."""
    guidance: Weight = 3.5
    fresh_noise: Fraction = 0.0
    """How much of its noise is drawn anew at each step, which lets a misshapen object mend."""


@dataclass(frozen=True, kw_only=True)
class FluxSource:
    """Where the weights come from. A recipe holds them pinned."""

    model: str = DEFAULT_MODEL
    """`mini`, a hub id, or a diffusers folder."""
    revision: str | None = None
    transformer: str | None = None
    """A single-file checkpoint that replaces the model's transformer."""
    loras: tuple[str, ...] = ()
    """Files, each with an optional `:scale`."""


@dataclass(frozen=True, kw_only=True)
class FluxSettings:
    precision: Precision = "bf16"
    """`fp8` quantises the blocks' products. `fast` also takes fewer steps. Both change the picture."""
    size: tuple[Side, Side] = (1024, 1024)
    """Width and height."""
    steps: Steps = 28
    guidance: Weight = 3.5
    text_tokens: Annotated[int, Between(8, 512)] = 512
    sites: Layers = (1, 2, 4, 26, 30, 54, 55)
    """S of Eq. 18: blocks counted from 0, double blocks first."""
    glyph: GlyphSettings = GlyphSettings()
    mask: MaskSettings = MaskSettings()
    object: ObjectSettings = ObjectSettings()
    layer: LayerSettings = LayerSettings()

    def steps_before_method(self) -> int:
        """Until the glyph window opens or attention is read, every variant takes the plain model's steps."""
        return min([self.mask.cutoff, *self.glyph.active_steps(self.steps)])

    def check_glyph(self) -> None:
        active = self.glyph.active_steps(self.steps)
        if not active:
            raise InputError(f"glyph.window {list(self.glyph.window)} holds none of the {self.steps} steps")
        if self.glyph.polarity == "auto" and active[0] == 0:
            raise InputError("glyph.polarity=auto needs a step before glyph.window: choose dark or light")

    def check_mask(self, blocks: int, first_with_text: int = 0) -> None:
        if self.mask.cutoff >= self.steps:
            raise InputError(f"mask.cutoff is {self.mask.cutoff}, but the last step is {self.steps - 1}")
        if self.precision == "fast" and self.mask.cutoff > FAST_HEAD * self.steps:
            raise InputError(f"with precision=fast, mask.cutoff must be within the first {FAST_HEAD:.0%} of the steps")
        lists = {
            "sites": self.sites,
            "mask.text_layers": self.mask.text_layers,
            "mask.object_layers": self.mask.object_layers,
        }
        if lacking := [name for name in lists if not lists[name]]:
            raise InputError(
                f"two streams need {', '.join(lacking)}: give some of this model's blocks, 0 to {blocks - 1}, "
                "or use the method layered, which needs none"
            )
        for name, layers in lists.items():
            first = 0 if name == "sites" else first_with_text
            if min(layers) < first or max(layers) >= blocks:
                raise InputError(
                    f"{name} is {list(layers)}, but must name some of this model's blocks, {first} to {blocks - 1}"
                )
