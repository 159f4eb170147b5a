"""Table I for the four stock baselines: real sizes, random weights, 1024². Needs a GPU with 80 GB.

python -m benchmarks.baselines [NAME[=CAP_GB]...] [--tiny]     # with a cap: one step, as on a card of that size
"""

from argparse import ArgumentParser
from dataclasses import replace
from functools import partial
from typing import Any

from occtext.bench import checkpoints
from occtext.bench.cap import cap_memory
from occtext.bench.speed import SCENARIO
from occtext.core.needs import Needs
from occtext.core.records import Recipe, Runtime, Sample
from occtext.core.scenarios import make_scenario
from occtext.core.schema import build
from occtext.engine.ops.device import choose_device, device_name, metered
from occtext.methods import method_named
from occtext.methods.stock import StockPipeline, part_bytes
from occtext.weights.pipelines import dtype_of

BUILDERS: dict[str, Any] = {
    "sdxl": checkpoints.sdxl,
    "larender-gligen": partial(checkpoints.sdxl, gated=True),
    "hidream": checkpoints.hidream,
    "qwen-image": checkpoints.qwen_image,
}
FEW, MORE = 5, 10  # the difference gives a step's time, with LaRender's grounding on for its usual share


def measure(name: str, cap_gb: float | None, full: bool) -> str:
    method: Any = method_named(name)
    device = choose_device(Runtime())
    settings = build(method.settings, method.defaults | ({} if full else {"size": (64, 64), "precision": "fp32"}))
    recipe = Recipe(version=0, weights=(), precision=settings.precision, settings=settings)
    cap_memory(None)
    pipeline = BUILDERS[name](full, device, dtype_of(settings.precision))
    weights = sum(part_bytes(pipeline)) / 1e9
    if cap_gb:
        pipeline.to("cpu", silence_dtype_warnings=True)
        cap_memory(cap_gb)
    # Without a cap the weights are on the card already, and so missing from its free memory.
    needs = Needs(title=name, least_gpu_bytes=method.least_memory(recipe) if cap_gb else -weights * 1e9)
    model = StockPipeline(lambda: pipeline, needs, Runtime())

    def picture(steps: int) -> dict[str, Any]:
        sample = Sample(name, make_scenario(SCENARIO), 0, replace(recipe, settings=replace(settings, steps=steps)))
        with metered(device) as cost:
            method.render(model, sample, share=False)
        return cost

    cost = picture(1)
    if cap_gb:
        speed = f"capped at {cap_gb} GB"
    else:
        shorter = picture(FEW)
        cost = picture(MORE)
        speed = f"{(cost['seconds'] - shorter['seconds']) / (MORE - FEW):.3f} s a step"
    peaks = f"{cost['peak_allocated_gb']} GB allocated, {cost['peak_vram_gb']} GB reserved"
    return f"{name} on {device_name(device)}: {speed}, {weights:.1f} GB of weights, {peaks}, offload: {model.offload}"


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(BUILDERS))
    parser.add_argument("--tiny", action="store_true")
    arguments = parser.parse_args()
    for case in arguments.cases:
        baseline, _, cap = case.partition("=")
        print(measure(baseline, float(cap) if cap else None, not arguments.tiny), flush=True)
