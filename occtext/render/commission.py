"""What a set of options asks for, over whatever the picture that they start from was made with."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from occtext.core import prompts
from occtext.core.errors import InputError
from occtext.core.keys import digest
from occtext.core.readers.picture_reader import read_picture
from occtext.core.records import Runtime
from occtext.core.schema import build, parse_seeds
from occtext.core.settings import DEFAULT_MODEL
from occtext.core.trees import Tree, flatten, merge

from .artwork import Artwork, as_artwork
from .brief import Brief
from .masks import Mask
from .options import Options
from .picture import beside, read_request
from .renderer import FIXED_SETTINGS, Renderer
from .variants import VARIANTS

MAX_SEEDS = 64
PLACING = {
    "dual-stream-plus": {"object.place", "object.overlap", "object.size", "object.tries"},
    "layered": {"object.place", "layer.reach", "layer.size"},
}
"""The settings that say where a method puts the occluder."""
LOAD_SETTINGS = {*FIXED_SETTINGS, "runtime"}


class Renderers:
    """One for each choice of weights, however many pictures make it."""

    def __init__(self) -> None:
        self.by_choice: dict[str, Renderer] = {}

    def for_settings(self, settings: Tree) -> Renderer:
        choice = {name: value for name, value in settings.items() if name in LOAD_SETTINGS}
        key = digest(choice)
        if key not in self.by_choice:
            runtime = build(Runtime, choice.pop("runtime", {}), "runtime.")
            self.by_choice[key] = Renderer(str(choice.pop("model", DEFAULT_MODEL)), choice, runtime)
        return self.by_choice[key]


class Commission:
    """Checked in full, without the model. It has a brief for each seed."""

    def __init__(self, options: Options, renderers: Renderers) -> None:
        self.options = options
        self.earlier: Tree = read_request(options.source) if options.source else {}
        self.own_notes: list[str] = []
        self.inputs = [path for path in (options.image, options.mask) if isinstance(path, Path)]
        self.is_on_artwork = bool(options.image or "artwork" in self.earlier)
        chooses_layered = options.at or options.layers or options.image
        self.method = options.method or ("layered" if chooses_layered else self.usual_method(renderers))
        self.check_options()
        seeds = parse_seeds(options.seeds or self.earlier.get("seeds") or self.earlier.get("seed", 0))
        if len(seeds) > MAX_SEEDS:
            raise InputError(f"render takes at most {MAX_SEEDS} seeds: use `occtext run` for more")

        scenario = self.scenario() | {"at": self.box()}
        layers = self.earlier.get("layers", False) and not options.preview if options.layers is None else options.layers
        extras: dict[str, Any] = {"mask": self.mask(), "artwork": self.artwork(), "preview": bool(options.preview)}
        settings = self.settings()
        changes = {name: value for name, value in settings.items() if name not in LOAD_SETTINGS}
        self.wants_layer_files = bool(layers)
        self.renderer = renderers.for_settings(settings)
        self.briefs: list[Brief] = [
            self.renderer.brief(scenario, seed, self.method, changes, layers=layers, **extras) for seed in seeds
        ]

    @property
    def notes(self) -> list[str]:
        return [*self.own_notes, *self.briefs[0].notes, *self.notes_on_settings()]

    def notes_on_settings(self) -> Iterator[str]:
        recipe = self.briefs[0].sample.recipe
        chosen = flatten(self.options.all_settings)
        idle = [name for name in chosen if not recipe.is_changed_by(name)]
        if self.is_on_artwork:
            idle += [name for name in chosen if name.startswith("glyph.")] + list(self.options.given("region"))
        if idle:
            yield f"{', '.join(idle)} changes nothing in this picture of {self.method}"
        if self.earlier and self.earlier["recipe"] != recipe.describe():
            yield f"the weights, font or settings are not those of {self.options.source}"

    def usual_method(self, renderers: Renderers) -> str:
        if self.earlier:
            return self.earlier["method"]
        if "model" in self.options.all_settings:
            return renderers.for_settings(self.settings()).usual_method
        return "dual-stream"  # the default model's, for which the hub need not be asked

    def check_options(self) -> None:
        options = self.options
        if options.place and self.method not in PLACING:
            raise InputError("--place needs --method layered or dual-stream-plus")
        if options.overlap and self.method != "dual-stream-plus":
            raise InputError("--overlap needs --method dual-stream-plus; layered has --set layer.reach=0.5, in letters")
        if options.preview and (options.base or options.explain):
            raise InputError("--preview stops before there is a picture for --base or --explain")
        if self.is_on_artwork and (options.base or options.explain):
            raise InputError("--base and --explain are for a generated picture; yours has --layers")

    def settings(self) -> Tree:
        chosen = self.options.all_settings
        forgotten: Tree = {"revision": None} if "model" in chosen and self.earlier else {}
        if self.options.at or self.options.mask:
            forgotten["object.place"] = "auto"
        return merge(self.earlier.get("settings", {}), forgotten, chosen)

    def placing_given(self) -> list[str]:
        """What the options say of the occluder's place. They may say so in one way."""
        placing = PLACING.get(self.method, set()) - ({"layer.size"} if self.is_on_artwork else set())
        settings = sorted(placing & flatten(self.options.all_settings).keys())
        ways = [f"--{name}" for name in self.options.given("mask", "at")] + [", ".join(settings)] * bool(settings)
        if len(ways) > 1:
            raise InputError(f"{' and '.join(ways)} both say where the occluder goes: give one of them")
        return ways

    def mask(self) -> Mask | None:
        if self.options.mask:
            return read_picture(self.options.mask, ground="black")
        stored = self.earlier.get("mask")
        if (ways := self.placing_given()) and stored is not None:
            self.own_notes.append(f"the mask stored in {self.options.source} gives way to {ways[0]}")
            return None
        keeps_mask = self.method in VARIANTS and VARIANTS[self.method].has_mask and not self.options.preview
        return stored if keeps_mask else None

    def box(self) -> Any:
        """A stored one gives way to any other word on the place, and to another method."""
        if self.placing_given() or self.method != "layered":
            return self.options.at
        return self.earlier.get("scenario", {}).get("at")

    def scenario(self) -> Tree:
        given = self.options.given("text", "scene", "occluder", "region", "base_prompt", "edit_prompt")
        if "text" in given:
            given["text"] = given["text"].replace("\\n", "\n")
        scenario = self.stored_scenario(given) | given
        needed = ["occluder"] if self.is_on_artwork else ["text", "scene", "occluder"]
        if scenario.get("base_prompt"):
            needed = ["text", "occluder"]
        if lacking := [f"--{name}" for name in needed if scenario.get(name) is None]:
            raise InputError(f"render needs {', '.join(lacking)}")
        return scenario

    def stored_scenario(self, given: Tree) -> Tree:
        """Prompts that someone wrote stay, with any new lettering or occluder in them, until others are given."""
        if not (stored := self.earlier.get("scenario")):
            return {}
        scenario = {name: stored[name] for name in ("text", "scene", "occluder", "region")}
        if "artwork" in self.earlier:
            scenario["text"] = self.earlier["artwork"]["text"]
        usual = {
            "base_prompt": prompts.base_prompt(stored["scene"], stored["text"]),
            "edit_prompt": prompts.with_occluder(stored["base_prompt"].rstrip("."), stored["occluder"]),
        }
        written = [name for name in usual if stored[name] != usual[name]]
        if "scene" in given or "base_prompt" in given:
            self.own_notes += [f"the {name} stored in {self.options.source} is not used" for name in written]
            return scenario
        return scenario | {name: reworded(stored[name], stored, given) for name in written}

    def artwork(self) -> Artwork | None:
        if self.options.image:
            return as_artwork(self.options.image)
        if not (stored := self.earlier.get("artwork")):
            return None
        source = self.options.source
        assert source
        name = PurePosixPath(stored["name"])
        is_within = not name.is_absolute() and ".." not in name.parts
        paths = [folder / name for folder in (Path(), source.parent, source.resolve().parent.parent) if is_within]
        edited = [path for path in (*paths, source.parent / name.name) if path.is_file()]
        # A base layer is a copy of the original.
        copies = [beside(source, "base"), source.with_stem(source.stem.removesuffix("-object") + "-base"), source]
        for path in [*edited, *copies]:
            with suppress(InputError):
                if (artwork := Artwork.read(path)).digest == stored["digest"]:
                    self.inputs += [path] * (path in edited)
                    return artwork
        if not edited:
            raise InputError(f"{source} was drawn on {stored['name'] or 'a picture'}, which is not here: give --image")
        self.own_notes.append(f"{edited[0]} has changed since {source} was drawn on it")
        self.inputs.append(edited[0])
        return Artwork.read(edited[0])


def reworded(prompt: str, stored: Tree, given: Tree) -> str:
    spans = {
        "text": prompts.find_text(prompt, stored["text"]),
        "occluder": prompts.find_occluder(prompt, stored["occluder"], stored["text"]),
    }
    changed = [(span, name) for name, span in spans.items() if span and name in given]
    for (start, end), name in sorted(changed, reverse=True):
        prompt = f"{prompt[:start]}{{{name}}}{prompt[end:]}"
    return prompt
