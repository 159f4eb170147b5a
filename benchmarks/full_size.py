"""A FLUX.1-dev-sized checkpoint with random weights, from disk through the real loader and shard runner.

python -m benchmarks.full_size FOLDER CASE...     # FOLDER is written if it is missing: 34 GB
"""

import json
import time
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from diffusers import FluxTransformer2DModel
from safetensors.torch import save_file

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

    def shard(self, title: str, *methods: str, share: bool = False, seed: int = 0, **options: Any) -> None:
        scenario = make_scenario(SCENARIO)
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
    Trial(folder, 12, Runtime(), steps=4).shard("bf16 under 12 GB, 4 steps", "flux", "flux")


def sizes(folder: Path) -> None:
    trial = Trial(folder, None, Runtime())
    for size in ("512x512", "1536x1024", "2048x2048"):
        trial.shard(f"{size}, 1 step to warm up", "flux", size=size, steps=1)
        trial.shard(f"{size}, 8 steps", "dual-stream", size=size, steps=8)


CASES: dict[str, Callable[[Path], None]] = {
    case.__name__: case for case in (capped, fp8, single_file, cold, offloaded, sizes)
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
