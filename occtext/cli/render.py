"""`render`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from ..environment import importing
from ..errors import InputError
from ..figures import sheet
from ..host import check_host
from ..renderer import Picture, Renderer, read_request, writable
from ..schema import assignments, build, merge, parse_seeds
from ..settings import DEFAULT_MODEL
from ..spec import Runtime


def render(arguments: Namespace) -> None:
    earlier = read_request(arguments.source) if arguments.source else {}
    flags = {"model": arguments.model, "size": arguments.size, "glyph.font": arguments.font}
    settings = merge(earlier.get("settings", {}), assignments(arguments.set), given(flags))
    seeds = parse_seeds(arguments.seeds or earlier.get("seed", 0))
    method = arguments.method or earlier.get("method", "dual-stream")
    scenario = earlier.get("scenario", {}) | given({n: getattr(arguments, n) for n in ("scene", "occluder", "region")})
    if arguments.text is not None:
        scenario["text"] = arguments.text.replace("\\n", "\n")
    if lacking := [f"--{name}" for name in ("text", "scene", "occluder") if name not in scenario]:
        raise InputError(f"render needs {', '.join(lacking)}")

    out, several = writable(arguments.out, arguments.force), len(seeds) > 1
    paths = {seed: beside(out, seed) if several else out for seed in seeds}
    extras = [name for name in ("base", "explain") if getattr(arguments, name)]
    for path in [*paths.values(), *(beside(path, name) for path in paths.values() for name in extras)]:
        writable(path, arguments.force)
    mask = Image.open(arguments.mask) if arguments.mask else earlier.get("mask")

    runtime = build(Runtime, settings.pop("runtime", {}), "runtime.")
    model = str(settings.pop("model", DEFAULT_MODEL))
    check_host(model)
    renderer = Renderer(model, settings, runtime)
    samples = [renderer.sample(scenario, seed, method) for seed in seeds]
    if earlier and earlier["recipe"] != samples[0].recipe.describe():
        print(f"note: the weights, font or settings are not those of {arguments.source}", file=sys.stderr)
    print(f"loading {model}", file=sys.stderr)
    with importing():
        model_at_work = renderer.generator(samples[0]).model

    panels = {}
    for sample in samples:
        with tqdm(desc=f"seed {sample.seed}", unit=" passes", leave=False, disable=None) as bar:
            model_at_work.on_pass = bar.update
            picture = renderer.draw(sample, mask)
        save(renderer, picture, paths[sample.seed], extras)
        panels[f"seed {sample.seed}"] = picture.image
    if several:
        sheet(panels, columns=min(4, len(panels))).save(out)
        print(out)


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def beside(path: Path, label: object) -> Path:
    return path.with_stem(f"{path.stem}-{label}")


def save(renderer: Renderer, picture: Picture, path: Path, extras: list[str]) -> None:
    picture.save(path, overwrite=True)
    print(path)
    if picture.used_fallback:
        print("note: attention did not locate the occluder, so the mask is the fallback", file=sys.stderr)
    if "base" in extras:
        renderer.base(picture).save(beside(path, "base"), overwrite=True)
    if "explain" in extras:
        renderer.explain(picture).save(beside(path, "explain"))
    for name in extras:
        print(beside(path, name))
