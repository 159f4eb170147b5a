"""A FLUX.1-dev-sized checkpoint with random weights, from disk through the real loader and shard runner.

python -m benchmarks.full_size FOLDER CASE...     # FOLDER is written if it is missing: 34 GB
"""

import json
import re
import time
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from diffusers import FluxTransformer2DModel
from safetensors.torch import save_file

from occtext import Renderer
from occtext.bench import checkpoints
from occtext.bench.cap import cap_memory
from occtext.bench.single_files import original_layout, scaled_fp8
from occtext.bench.speed import SCENARIO
from occtext.core.records import Runtime, Sample
from occtext.core.scenarios import make_scenario
from occtext.engine.ops.device import choose_device
from occtext.experiment.cluster.shards import ShardItem
from occtext.experiment.cluster.worker import Worker
from occtext.methods import method_named

from .cold import cold

FIVE = ("dual-stream", "flux-stacking", "flux", "flux-sgmi", "flux-text")
BOXES = {"small": (0.6, 0.4, 0.8, 0.6), "large": (0.25, 0.15, 0.95, 0.85)}
SHOWN = (
    "encode_seconds",
    "denoise_seconds",
    "decode_seconds",
    "passes",
    "peak_vram_gb",
    "peak_allocated_gb",
    "offload",
)


class Trial:
    def __init__(self, folder: Path, cap_gb: float | None, runtime: Runtime, **options: Any) -> None:
        cap_memory(cap_gb)
        self.options = {"model": str(folder), **options}
        self.worker = Worker(runtime)

    def shard(
        self, title: str, *methods: str, share: bool = False, seed: int = 0, scenario: Any = SCENARIO, **options: Any
    ) -> None:
        scenario = make_scenario(scenario)
        samples = [Sample(name, scenario, seed, method_named(name).recipe(self.options | options)) for name in methods]
        start = time.perf_counter()
        made = list(self.worker.generate([ShardItem(sample, share) for sample in samples]))
        wall = time.perf_counter() - start
        busy = sum(each.facts.get(name) or 0 for each in made for name in SHOWN[:3])
        denoising = sum(each.facts.get("denoise_seconds", 0) for each in made)
        print(f"{title}: wall {wall:.2f} s, device {busy:.2f} s, denoising {denoising:.2f} s", flush=True)
        for method, each in zip(methods, made, strict=True):
            facts = {name: each.facts.get(name) for name in SHOWN if each.status == "ok"} or each.facts
            print(" ", method, json.loads(json.dumps(facts), parse_float=lambda text: round(float(text), 2)))


def capped(folder: Path) -> None:
    trial = Trial(folder, 22, Runtime())
    trial.shard("bf16 under 22 GB, with loading and compiling", "dual-stream", "dual-stream-plus", share=True)
    trial.shard("warm", "dual-stream", "flux", "dual-stream-plus", seed=1)
    trial.shard("five variants", *FIVE, share=True, seed=2)


def fp8(folder: Path) -> None:
    trial = Trial(folder, 14.5, Runtime(), precision="fp8")
    trial.shard("fp8 under 14.5 GB, with loading and compiling", "dual-stream", "dual-stream-plus")
    trial.shard("warm", "dual-stream", "dual-stream-plus", seed=1)
    trial.shard("512x512", "dual-stream", "dual-stream", size="512x512")


def single_file(folder: Path) -> None:
    """`fp8` from a scaled FP8 file, which is written beside the folder: 12 GB."""
    file = folder.with_suffix(".safetensors")
    if not file.exists():
        transformer = FluxTransformer2DModel.from_pretrained(folder / "transformer", dtype=torch.bfloat16)
        save_file(scaled_fp8(original_layout(transformer.to(choose_device(Runtime())))), file)
        del transformer
    trial = Trial(folder, 14.5, Runtime(), precision="fp8", transformer=str(file))
    trial.shard("fp8 from a scaled FP8 file under 14.5 GB, with loading and compiling", "dual-stream")
    trial.shard("warm", "dual-stream", "dual-stream", "dual-stream-plus", seed=1)


def offloaded(folder: Path) -> None:
    trial = Trial(folder, 11, Runtime())
    trial.shard("bf16 under 11 GB, with loading", "layered")
    trial.shard("a second scenario, which locks the encoders", "layered", scenario=SCENARIO | {"text": "TEA"})
    print(*re.findall(r"(?:Rss|VmHWM).*", Path("/proc/self/status").read_text()), sep="\n")


def boxes(folder: Path) -> None:
    """`layered` through a shard and through the Python API, on one loaded model."""
    trial = Trial(folder, None, Runtime())
    trial.shard("with loading", "layered", size="512x512")
    renderer = Renderer(folder)
    renderer.loaded = trial.worker.held
    for size in ("512x512", "2048x2048"):
        trial.shard(f"{size}, 1 step to warm up", "flux", size=size, steps=1)
        trial.shard(f"{size}, small box", "layered", seed=1, scenario=SCENARIO | {"at": BOXES["small"]}, size=size)
        for name, box in BOXES.items():
            start = time.perf_counter()
            words = (SCENARIO[name] for name in ("text", "scene", "occluder"))
            renderer.render(*words, seed=1, at=box, settings={"size": size})
            print(f"{size}, a {name} box on that base, from Python: {time.perf_counter() - start:.2f} s", flush=True)


def sizes(folder: Path) -> None:
    trial = Trial(folder, None, Runtime())
    for size in ("512x512", "1536x1024", "2048x2048"):
        trial.shard(f"{size}, 1 step to warm up", "flux", size=size, steps=1)
        trial.shard(f"{size}, 8 steps", "dual-stream", size=size, steps=8)


CASES: dict[str, Callable[[Path], None]] = {
    case.__name__: case for case in (capped, fp8, single_file, cold, offloaded, sizes, boxes)
}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    arguments = parser.parse_args()
    if not arguments.folder.exists():
        checkpoints.flux(True, choose_device(Runtime()), torch.bfloat16).save_pretrained(arguments.folder)
    for name in arguments.cases:
        cap_memory(None)
        CASES[name](arguments.folder)
