"""`bench`."""

import json
from argparse import Namespace

from occtext.bench.speed import Bench
from occtext.core.files import write_atomically


def bench(arguments: Namespace) -> None:
    figures = Bench(full=not arguments.tiny).run()
    if arguments.json:
        write_atomically(arguments.json, json.dumps(figures, indent=2) + "\n")
    print(f"{figures['device']}; weights: {figures['weights']}\n{'':<18}{'seconds':>8}{'error':>8}{'peak GB':>9}")
    for path, seconds in sorted(figures["seconds_per_image"].items(), key=lambda item: -item[1]):
        peak = figures["peak_vram_gb"].get(path)
        print(f"{path:<18}{seconds:>8.2f}{figures['relative_error'][path]:>8.1%}{f'{peak:.1f}' if peak else '':>9}")
