"""`render`."""

import sys
import warnings
from argparse import Namespace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from occtext.core.environment import importing
from occtext.core.errors import InputError, OcctextError, note
from occtext.core.readers.picture_reader import read_picture
from occtext.core.records import Runtime
from occtext.core.schema import build, parse_seeds
from occtext.core.settings import DEFAULT_MODEL
from occtext.core.trees import Tree, assignments, flatten, merge
from occtext.render.figures import sheet
from occtext.render.masks import Mask
from occtext.render.picture import Picture, read_request, writable
from occtext.render.renderer import Renderer, checked_request
from occtext.render.variants import VARIANTS

MAX_SEEDS = 64
PLACING = {
    "dual-stream-plus": {"object.place", "object.overlap", "object.size", "object.tries"},
    "layered": {"object.place", "layer.reach", "layer.size"},
}
"""The settings that say where a method puts the occluder."""


def render(arguments: Namespace) -> None:
    warnings.showwarning = lambda message, *_, **__: note(message)
    earlier = read_request(arguments.source) if arguments.source else {}
    method = arguments.method or ("layered" if arguments.at else earlier.get("method", "dual-stream"))
    settings = settings_of(arguments, earlier)
    scenario = scenario_of(arguments, earlier) | {"at": box_of(arguments, earlier, method)}
    seeds = parse_seeds(arguments.seeds or earlier.get("seed", 0))
    if len(seeds) > MAX_SEEDS:
        raise InputError(f"render takes at most {MAX_SEEDS} seeds: use `occtext run` for more")
    if arguments.place and method not in PLACING:
        raise InputError("--place needs --method layered or dual-stream-plus")
    if arguments.overlap and method != "dual-stream-plus":
        raise InputError("--overlap needs --method dual-stream-plus; layered has --set layer.reach=0.5, in letters")
    if arguments.preview and (arguments.base or arguments.explain):
        raise InputError("--preview stops before there is a picture for --base or --explain")

    out = writable(arguments.out, arguments.force)
    several = len(seeds) > 1
    paths = {seed: beside(out, seed) if several else out for seed in seeds}
    extras = ["mask"] if arguments.preview else [name for name in ("base", "explain") if getattr(arguments, name)]
    for path in [*paths.values(), *(beside(path, name) for path in paths.values() for name in extras)]:
        writable(path, arguments.force)
    chosen = settings_given(arguments)
    mask = mask_of(arguments, earlier, method)

    runtime = build(Runtime, settings.pop("runtime", {}), "runtime.")
    model = str(settings.pop("model", DEFAULT_MODEL))
    renderer = Renderer(model, settings, runtime)
    samples = [renderer.sample(scenario, seed, method) for seed in seeds]
    if idle := [name for name in flatten(chosen) if not samples[0].recipe.is_changed_by(name)]:
        note(f"{', '.join(idle)} changes nothing in this picture of {method}")
    if earlier and earlier["recipe"] != samples[0].recipe.describe():
        note(f"the weights, font or settings are not those of {arguments.source}")
    mask = checked_request(samples[0], mask, arguments.preview).mask
    with importing():
        from occtext.engine.ops.device import this_machine

        print(f"loading {model} on {this_machine(runtime)}", file=sys.stderr)
        renderer.load()

    pictures = []
    for sample in samples:
        with tqdm(desc=f"seed {sample.seed}", unit=" passes", leave=False, disable=None) as bar:
            pictures.append(renderer.draw(sample, mask, arguments.preview, partial(show_progress, bar)))
        save(renderer, pictures[-1], paths[sample.seed], extras)
    if several:
        contact_sheet(pictures, rank=not arguments.preview).save(out)
        print(out)


def show_progress(bar: "tqdm[Any]", done: int, total: int) -> None:
    bar.total = total
    bar.update(done - bar.n)


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def settings_given(arguments: Namespace) -> Tree:
    flags = {"model": arguments.model, "size": arguments.size, "glyph.font": arguments.font}
    flags |= {"object.place": arguments.place, "object.overlap": arguments.overlap}
    return merge(assignments(arguments.set), given(flags))


def settings_of(arguments: Namespace, earlier: Tree) -> Tree:
    chosen = settings_given(arguments)
    forgotten: Tree = {"revision": None} if "model" in chosen else {}
    if arguments.at or arguments.mask:
        forgotten["object.place"] = "auto"
    return merge(earlier.get("settings", {}), forgotten, chosen)


def placing_given(arguments: Namespace, method: str) -> list[str]:
    """What the command says of the occluder's place. It may say so in one way."""
    settings = sorted(PLACING.get(method, set()) & flatten(settings_given(arguments)).keys())
    ways = [f"--{name}" for name in ("mask", "at") if getattr(arguments, name)] + [", ".join(settings)] * bool(settings)
    if len(ways) > 1:
        raise InputError(f"{' and '.join(ways)} both say where the occluder goes: give one of them")
    return ways


def mask_of(arguments: Namespace, earlier: Tree, method: str) -> Mask | None:
    if arguments.mask:
        return read_picture(arguments.mask, ground="black")
    if (ways := placing_given(arguments, method)) and earlier.get("mask") is not None:
        note(f"the mask stored in {arguments.source} gives way to {ways[0]}")
        return None
    keeps_mask = method in VARIANTS and VARIANTS[method].has_mask and not arguments.preview
    return earlier.get("mask") if keeps_mask else None


def box_of(arguments: Namespace, earlier: Tree, method: str) -> Any:
    """A stored one gives way to any other word on the place, and to another method."""
    if placing_given(arguments, method) or method != "layered":
        return arguments.at
    return earlier.get("scenario", {}).get("at")


def scenario_of(arguments: Namespace, earlier: Tree) -> Tree:
    flags = given({name: getattr(arguments, name) for name in ("text", "scene", "occluder", "region")})
    if "text" in flags:
        flags["text"] = flags["text"].replace("\\n", "\n")
    scenario = earlier.get("scenario", {}) | flags
    if lacking := [f"--{name}" for name in ("text", "scene", "occluder") if name not in scenario]:
        raise InputError(f"render needs {', '.join(lacking)}")
    return scenario


def beside(path: Path, label: object) -> Path:
    return path.with_stem(f"{path.stem}-{label}")


def save(renderer: Renderer, picture: Picture, path: Path, extras: list[str]) -> None:
    picture.save(path, overwrite=True)
    if picture.used_fallback:
        lost = "the lettering" if picture.sample.method == "layered" else "the occluder"
        note(f"{lost} could not be located, so the mask is the fallback")
    if "mask" in extras:
        picture.mask_image().save(beside(path, "mask"))
    if "base" in extras:
        renderer.base(picture).save(beside(path, "base"), overwrite=True)
    if "explain" in extras:
        renderer.explain(picture).save(beside(path, "explain"))
    print(path, *(beside(path, name) for name in extras), sep="\n")


def contact_sheet(pictures: list[Picture], rank: bool) -> Image.Image:
    panels = {f"seed {picture.sample.seed}": picture.image for picture in pictures}
    if rank and all(map(find_spec, ("rapidocr", "rapidfuzz", "timm"))):
        from occtext.render.ranking import ranked

        try:
            panels = {f"seed {picture.sample.seed}: {caption}": picture.image for picture, caption in ranked(pictures)}
        except OcctextError as error:
            note(f"the sheet is in the order of the seeds, because {error}")
    return sheet(panels, columns=min(4, len(panels)))
