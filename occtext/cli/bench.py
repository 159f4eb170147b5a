"""`bench`."""

import json
from argparse import Namespace

from occtext.bench.flux1_speed import Flux1Bench
from occtext.bench.z_image_speed import ZImageBench
from occtext.core.files import write_atomically


def bench(arguments: Namespace) -> None:
    kind = ZImageBench if arguments.model == "z-image" else Flux1Bench
    figures = kind(full=not arguments.tiny).run()
    if arguments.json:
        write_atomically(arguments.json, json.dumps(figures, indent=2) + "\n")
    print(f"{figures['device']}; weights: {figures['weights']}\n{'':<18}{'seconds':>8}{'error':>8}{'peak GB':>9}")
    for path, seconds in sorted(figures["seconds_per_image"].items(), key=lambda item: -item[1]):
        error = shown(figures["relative_error"].get(path), ".1%")
        peak = shown(figures["peak_vram_gb"].get(path), ".1f")
        print(f"{path:<18}{seconds:>8.2f}{error:>8}{peak:>9}")


def shown(figure: float | None, style: str) -> str:
    return "" if figure is None else format(figure, style)
