"""The commands that a new user types, on the miniature with cached judges, each from start to exit.

python -m benchmarks.commands
"""

import csv
import os
import shlex
import subprocess
import tempfile
import time
from statistics import median

REPEATS = 5
RENDER = "occtext render --model mini --text COFFEE --scene 'a red poster' --occluder umbrella --force"


def seconds(command: str) -> float:
    start = time.perf_counter()
    subprocess.run(shlex.split(command), check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        seconds("occtext init")
        seconds("occtext check --fetch")
        print(f"dvc repro, the first time: {seconds('dvc repro'):.0f} s", flush=True)
        for command in ("dvc repro", "occtext run", RENDER, "occtext --help"):
            print(f"{command}: {median(seconds(command) for _ in range(REPEATS)):.2f} s", flush=True)
        with open("results/scores.csv", encoding="utf-8") as file:
            times = [row["seconds"] for row in csv.DictReader(file) if row["method"] == "dual-stream"]
        print(f"one dual-stream picture in an actor: {median(map(float, filter(None, times))):.1f} s")
