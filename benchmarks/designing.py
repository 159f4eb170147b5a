"""A designer's commands and the studio, on the miniature: `python -m benchmarks.designing`."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx

from occtext.studio.form import EXAMPLE

from .commands import seconds
from .own_pictures import TUNING, artwork

RENDER = "occtext render --model mini --occluder clock"
SIZES = {"small": (600, 400), "large": (6000, 4000)}
PHOTOGRAPH = 30
ROWS = 12
TAKES = 8


def time_commands() -> None:
    for name in SIZES:
        for layers in ("", "--layers"):
            print(f"{name} {layers}: {seconds(f'{RENDER} --image {name}.png {layers} --force'):.1f} s", flush=True)
    Path("sheet.csv").write_text("id,seed\n" + "".join(f"row{seed},{seed}\n" for seed in range(ROWS)))
    for run in ("first", "again"):
        print(
            f"{ROWS} rows, {run}: {seconds(f'{RENDER} --image small.png --batch sheet.csv -o made'):.1f} s", flush=True
        )


def take_seconds(client: httpx.Client, values: dict[str, str]) -> float:
    """From the click to the picture's last byte."""
    start = time.perf_counter()
    (number,) = client.post("/takes", json={"values": values, "count": 1}).json()["ids"]
    while client.get("/takes").json()["takes"][-1]["state"] not in ("done", "failed"):
        time.sleep(0.2)  # as the page does
    client.get(f"/takes/{number}/preview").raise_for_status()
    return time.perf_counter() - start


def time_studio() -> None:
    command = ["occtext", "studio", "--model=mini", "--port=0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as studio:
        try:
            assert studio.stdout
            address, _, password = studio.stdout.readline().split()[-1].partition("/enter#")
            client = httpx.Client(base_url=address, auth=("owner", password), timeout=60, trust_env=False)
            forms = {"poster": EXAMPLE}
            print(f"studio, the first picture: {take_seconds(client, EXAMPLE):.1f} s")
            for name in SIZES:
                key = client.post("/artworks", content=Path(f"{name}.png").read_bytes()).json()["key"]
                forms[name] = {"image": key, "occluder": "clock"}
                take_seconds(client, forms[name])  # which finds the lettering
            for name, values in forms.items():
                times = [take_seconds(client, values) for _ in range(TAKES)]
                print(f"studio, another take of {name}: {median(times):.1f} s, at most {max(times):.1f} s", flush=True)
        finally:
            studio.send_signal(signal.SIGINT)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, size in SIZES.items():
            artwork(PHOTOGRAPH, TUNING)[0].resize(size).save(f"{name}.png")
        time_studio()
        time_commands()
