"""One picture at a time, from Python. No orchestration is imported."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image, PngImagePlugin

from .checkpoint import Checkpoint
from .errors import InputError, unknown
from .files import write_atomically
from .scenarios import make_scenario
from .schema import Tree, merge
from .settings import DEFAULT_MODEL
from .spec import MAX_SEED, Rendering, Runtime, Sample
from .variants import VARIANTS

if TYPE_CHECKING:
    import numpy as np

    from .generator import Generator

PNG_KEY = "occtext"
PNG_FORMAT = 1


@dataclass(frozen=True)
class Picture:
    sample: Sample
    rendering: Rendering
    own_mask: Image.Image | None = None

    @property
    def image(self) -> Image.Image:
        return self.rendering.image

    @property
    def mask(self) -> np.ndarray | None:
        """Pass A's fusion mask, a boolean for each token."""
        return self.rendering.mask

    @property
    def used_fallback(self) -> bool:
        return bool(self.rendering.details.get("fallback"))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """A PNG that holds its own scenario, seed and settings."""
        recipe, notes, content = self.sample.recipe, PngImagePlugin.PngInfo(), io.BytesIO()
        made_from = {
            "format": PNG_FORMAT,
            "method": self.sample.method,
            "seed": self.sample.seed,
            "scenario": asdict(self.sample.scenario),
            # Names only: a shared picture should not give away the paths of this machine.
            "weights": [Path(w.source).name if Path(w.source).is_absolute() else w.source for w in recipe.weights],
            "recipe": recipe.describe(),
        }
        if self.own_mask:
            self.own_mask.save(mask := io.BytesIO(), "PNG")
            made_from["mask"] = base64.b64encode(mask.getvalue()).decode()
        notes.add_itxt(PNG_KEY, json.dumps(made_from))
        self.image.save(content, "PNG", pnginfo=notes)
        write_atomically(writable(path, overwrite), content.getvalue())


def read_request(path: Path) -> Tree:
    """The scenario, seed, method, settings and any mask that `Picture.save` stored."""
    with Image.open(path) as image:
        stored = json.loads(image.info.get(PNG_KEY, "null"))
    if not stored or stored["format"] > PNG_FORMAT:
        raise InputError(f"{path} was not made by this version of `occtext render`, or an earlier one")
    model, recipe = stored["weights"][0], stored["recipe"]
    settings = {"model": model, **recipe["settings"]}
    if "/" in model:
        settings["revision"] = recipe["weights"][0]["revision"]
    scenario = {name: stored["scenario"][name] for name in ("text", "scene", "occluder", "region")}
    mask = Image.open(io.BytesIO(base64.b64decode(stored["mask"]))) if "mask" in stored else None
    return stored | {"settings": settings, "scenario": scenario, "mask": mask}


def writable(path: str | Path, overwrite: bool) -> Path:
    path = Path(path).expanduser()
    if path.suffix.lower() != ".png" or path.is_dir():
        raise InputError(f"{path} must name a .png file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or ask to overwrite it")
    return path


class Renderer:
    """Holds a model, loaded at the first picture.

    `model` is `mini`, a hub id or a folder. `settings` are those of docs/settings.md, as `{"glyph.strength": 0.2}`.
    """

    def __init__(
        self, model: str = DEFAULT_MODEL, settings: Mapping[str, Any] | None = None, runtime: Runtime | None = None
    ) -> None:
        self.options: Tree = merge({"model": str(model)}, settings or {})
        self.checkpoint = Checkpoint.find(self.options)
        self.settings, self.runtime = self.checkpoint.settings(self.options), runtime or Runtime()
        self._generator: Generator | None = None

    def render(
        self,
        text: str,
        scene: str,
        occluder: str,
        *,
        seed: int = 0,
        region: Sequence[float] | str | None = None,
        method: str = "dual-stream",
        mask: Image.Image | None = None,
    ) -> Picture:
        """`region` is where the lettering goes. `mask` replaces Pass A: white is where the occluder may appear."""
        scenario = {"text": text, "scene": scene, "occluder": occluder, "region": region}
        return self.draw(self.sample(scenario, seed, method), mask)

    def sample(self, scenario: Mapping[str, Any], seed: int = 0, method: str = "dual-stream") -> Sample:
        """Check a request against the model, without loading it."""
        if method not in VARIANTS:
            raise unknown("method", method, VARIANTS)
        if not 0 <= seed <= MAX_SEED:
            raise InputError(f"the seed must be between 0 and {MAX_SEED}, not {seed}")
        recipe = VARIANTS[method].recipe(self.checkpoint.weights, self.settings, self.checkpoint.blocks)
        sample = Sample(method, make_scenario({"id": "picture", **scenario}), seed, recipe)
        VARIANTS[method].check(sample.scenario, recipe, self.checkpoint)
        return sample

    def draw(self, sample: Sample, mask: Image.Image | None = None) -> Picture:
        if mask is not None and not VARIANTS[sample.method].dual:
            raise InputError(f"{sample.method} has one stream, so it cannot use a mask")
        mask = mask and Image.alpha_composite(Image.new("RGBA", mask.size, "black"), mask.convert("RGBA")).convert("L")
        mask = mask and mask.point(lambda level: 255 * (level > 127))
        return Picture(sample, self.generator(sample).render(sample, share=True, mask=mask), mask)

    def base(self, picture: Picture) -> Picture:
        """The same picture without the occluder. For a recent dual-stream picture it costs only the decoding."""
        method = "flux-sgmi" if VARIANTS[picture.sample.method].glyphs else "flux-text"
        recipe = VARIANTS[method].recipe(self.checkpoint.weights, self.settings, self.checkpoint.blocks)
        return self.draw(replace(picture.sample, method=method, recipe=recipe))

    def explain(self, picture: Picture) -> Image.Image:
        """A figure of the glyph prior, text map, band, object map, mask, base picture and result."""
        from .figures import explanation

        prior = self.generator(picture.sample).prior_picture(picture.sample, picture.rendering.details["polarity"])
        return explanation(prior, picture.rendering, self.base(picture).image)

    def generator(self, sample: Sample) -> Generator:
        from .generator import Generator

        self._generator = self._generator or Generator.load(sample.recipe, self.runtime)
        return self._generator
