"""One picture from a new process to its PNG: `occtext render` against the literal method on stock diffusers."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from occtext.bench.reference import Literal, inputs_for
from occtext.bench.speed import SCENARIO
from occtext.core.records import Runtime, Sample
from occtext.core.scenarios import make_scenario
from occtext.engine.backbone.checkpoint import Checkpoint
from occtext.engine.backbone.loading import load_stock
from occtext.engine.flux1.backbone import Flux1
from occtext.engine.ops.device import choose_device
from occtext.methods import method_named
from occtext.render.resident import ResidentModel


def cold(folder: Path) -> None:
    inputs = [f"--{name}={SCENARIO[name]}" for name in ("text", "scene", "occluder")]
    ours = ["occtext", "render", f"--model={folder}", *inputs]
    commands = {
        "render, with no kernels cached and the folder not yet hashed": [*ours, "-o"],
        "literal, eager": ["benchmarks.cold", str(folder)],
        "render, again": [*ours, "-o"],
        "layered": [*ours, "--method=layered", "-o"],
    }
    with TemporaryDirectory() as scratch:
        environment = os.environ | {"TRITON_CACHE_DIR": scratch, "XDG_CACHE_HOME": scratch}
        for index, (title, command) in enumerate(commands.items()):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-m", *command, f"{scratch}/{index}.png"], env=environment, check=True)
            print(f"{title}: {time.perf_counter() - start:.1f} s from start to exit", flush=True)


def literal(folder: str, png: str) -> None:
    recipe = method_named("dual-stream").recipe({"model": folder})
    pipeline = load_stock(Checkpoint(recipe.weights), recipe.precision).to(choose_device(Runtime()))
    model = ResidentModel(Flux1(pipeline, recipe.precision, Runtime()))
    inputs = inputs_for(model, pipeline, Sample("dual-stream", make_scenario(SCENARIO), 0, recipe))
    with torch.inference_mode():
        latents, _ = Literal(pipeline, recipe.settings).denoise(inputs)
    model.backbone.decode(latents, recipe.settings.size).save(png)


if __name__ == "__main__":
    literal(*sys.argv[1:])
