"""The paper's experiment as a user first runs it, against a hub on loopback that has its repositories."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml
from helpers import REQUEST, command, occtext, project, scores
from in_process import occtext_here
from paper_repositories import DEV, GATED, LLAMA, SAM, SCHNELL, Z_IMAGE, flux, paper_repositories, z_image
from stand_in_hub import TOKEN, Listed

from occtext.engine.ops import device
from occtext.render.picture import read_request

pytestmark = pytest.mark.slow

SMALL = {"size": "64x64", "steps": 2}
ON_A_CPU = {
    "profile": "paper",
    "runtime": {"device": "cpu"},
    "cluster": {"actors": 1},
    "seeds": 0,
    **SMALL | {"steps": 10, "text_tokens": 64, "mask": {"cutoff": 2}, "precision": "fp32"},
    **dict.fromkeys(["sdxl", "larender-gligen", "hidream", "qwen-image"], SMALL | {"precision": "fp32"}),
}


def test_from_an_empty_cache_to_the_three_tables(dino_folder, easyocr_folder, hub, shared_prefect):
    repositories = paper_repositories(dino_folder)
    for name, files in repositories.items():
        hub.publish(name, files, gated=name in GATED)
    needed = {
        (name, file): len(content)
        for name, files in repositories.items()
        for file, content in files.items()
        if not isinstance(content, Listed)
    }
    occtext("init")
    params = yaml.safe_load(Path("params.yaml").read_text()) | ON_A_CPU | {"reader": {"folder": easyocr_folder}}
    Path("params.yaml").write_text(json.dumps(params))

    unknown = occtext_here("check", status=1, **hub.client)
    assert re.findall(r"FAIL.*: (\S+) is gated", unknown) == [DEV, LLAMA]
    assert "flux, dual-stream, flux-text, flux-sgmi, flux-stacking: " in unknown

    client = hub.client | {"HF_TOKEN": TOKEN}
    listing = occtext_here("run", "--dry-run", **client)
    assert not [file for _, file in hub.sent if file.endswith(".safetensors")]
    lacking = Counter()
    for (name, file), size in needed.items():
        lacking[name] += size * ((name, file) not in hub.sent)
    assert re.search(rf"to fetch +{lacking.total() / 1e9:.1f} GB", listing)
    assert f"0.2 GB  {SAM}" in listing
    assert all(f" {size / 1e6:.0f} MB  {name}" in listing for name, size in lacking.items() if name != SAM)
    assert "72 images, 72 to make" in listing

    assert "FAIL" not in occtext("check", "--fetch", **client)
    fetched = hub.sent.copy()
    assert set(fetched.values()) == {1}
    assert fetched.keys() <= needed.keys()
    # The cache keeps one copy of equal files.
    assert {repositories[name][file] for name, file in fetched} == {repositories[name][file] for name, file in needed}

    scenarios = Path("data/paper.yaml")
    scenarios.write_text(json.dumps(yaml.safe_load(scenarios.read_text())[:1]))
    command("dvc", "repro", **client)
    assert hub.sent == fetched
    assert {row["method"]: row["status"] for row in scores()} == dict.fromkeys(
        params["profiles"]["paper"]["methods"], "ok"
    )
    for suffix in ("md", "csv", "tex"):
        tables = Path(f"results/tables.{suffix}").read_text()
        assert all(words in tables for words in ("Table I:", "Table II:", "Table III:", "(published)", "0.8895"))


def test_schnell_runs_by_its_id_alone(hub, monkeypatch):
    monkeypatch.setattr(device, "why_no_gpu", lambda: "torch sees no GPU")
    hub.publish(SCHNELL, flux(schnell=True))
    request = [f"--{name}={value}" for name, value in REQUEST.items()]
    small = ["--size=64x64", "--set=precision=fp32"]  # many CPUs have no fast bf16
    said = occtext_here("render", "--model", SCHNELL, *request, *small, **hub.client)
    assert f"loading {SCHNELL} on cpu, because" in said
    settings = read_request(Path("out.png"))["settings"]
    assert (settings["steps"], settings["guidance"], settings["text_tokens"]) == (4, 0, 256)


def test_z_image_runs_by_its_id_alone_and_as_a_baseline_beside_flux(hub, shared_prefect):
    hub.publish(Z_IMAGE, z_image())
    request = [f"--{name}={value}" for name, value in REQUEST.items()]
    small = {"size": "64x64", "precision": "fp32"}
    options = [f"--set={name}={value}" for name, value in (small | {"runtime.device": "cpu"}).items()]
    occtext_here("render", "--model", Z_IMAGE, *request, *options, **hub.client)
    stored = read_request(Path("out.png"))
    assert (stored["method"], stored["settings"]["steps"]) == ("layered", 8)

    flux_rows = {"model": "mini", "size": "64x64", "steps": 2}
    project(1, methods=["flux", "z-image"], seeds=0, cluster={"actors": 1}, **flux_rows, **{"z-image": small})
    occtext("run", **hub.client)
    assert {row["method"]: (row["backbone"], row["status"]) for row in scores()} == {
        "flux": ("FLUX.1", "ok"),
        "z-image": ("Z-Image", "ok"),
    }
    assert "| Z-Image" in Path("results/tables.md").read_text()
