"""Weights, caches and the network, against a hub on loopback that serves the miniature."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from diffusers import FluxTransformer2DModel
from helpers import REQUEST, ROOT, occtext, pictures, project, scores
from in_process import occtext_here
from safetensors.torch import save_file
from stand_in_hub import Listed, contents_of

from occtext.bench.single_files import original_layout
from occtext.core.records import ASSETS
from occtext.engine.ops import device

MINI = contents_of(ASSETS / "mini-flux") | {"single-file-copy.safetensors": Listed(10**10)}
COMMIT = "c0ffee" + "0" * 34
TRANSFORMER = next(name for name in MINI if re.fullmatch(r"transformer/.*\.safetensors", name))
SMALL = {"model": "test/mini", "methods": ["flux"], "seeds": 0, "steps": 2, "size": "64x64"}


@pytest.fixture
def hub(hub):
    hub.publish("test/mini", MINI, COMMIT)
    return hub


def weight_files(hub):
    return [name for _, name in hub.sent.elements() if name.endswith(".safetensors")]


@pytest.mark.slow
def test_two_actors_and_an_empty_cache_download_once_and_then_work_offline(hub, shared_prefect):
    project(4, **SMALL, cluster={"actors": 2})
    offline = hub.client | {"HF_HUB_OFFLINE": "1"}
    assert re.search("test/mini is not in the cache.*check --fetch", occtext("run", status=2, **offline))
    assert "working on cpu, because" in occtext("run", SLURM_CPUS_PER_TASK="2", CUDA_VISIBLE_DEVICES="", **hub.client)
    assert set(hub.sent.values()) == {1}
    assert scores()[0]["weights"] == "test/mini@c0ffee0000"
    occtext("run", "--seeds", "0-1", "--set", "cluster.actors=1", **offline)
    assert len(pictures()) == 8
    assert "as the stored pictures took on cpu" in occtext_here("check", "--seeds=0-2", **offline)


def test_check_says_what_the_run_needs_and_fetches_no_weights(hub):
    project(**SMALL | {"methods": ["flux", "flux-text"]})
    said = occtext_here("check", status=1, **hub.client)
    megabytes = sum(len(MINI[name]) for name in MINI if "/" in name and ("test/mini", name) not in hub.sent) / 1e6
    assert re.search(rf"to fetch +{megabytes:.0f} MB\n +{megabytes:.0f} MB +test/mini\ndisk", said)
    assert re.search(r"host memory +\d+ MB.*\ngeneration +about [\d.]+ minutes on one", said)
    assert re.findall("FAIL +(.*)", said) == ["test/mini: not in the cache, which `occtext check --fetch` fills"]
    assert weight_files(hub) == []


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ((403, "Please enable access to public gated repositories"), "answered 403.*Please enable access"),
        ((429, "Too many requests"), "answered 429 for test/mini: Too many"),
    ],
)
def test_the_hubs_own_reason_is_given(hub, failure, message):
    project(**SMALL)
    hub.failures += [("model_index", *failure)] * 100
    assert re.search(message, occtext_here("run", status=2, **hub.client).splitlines()[-1])
    assert not Path("results/images").exists()


def test_a_passing_error_is_tried_again(hub):
    project(**SMALL)
    hub.failures += [("model_index", 429, "slow"), ("/tree/", 503, "busy"), (f"GET .*{TRANSFORMER}", 503, "busy")]
    assert "fetched: test/mini" in occtext_here("check", "--fetch", **hub.client)
    assert hub.failures == []


def test_a_single_file_spares_the_download_of_what_it_replaces(hub):
    transformer = FluxTransformer2DModel.from_pretrained(ASSETS / "mini-flux/transformer")
    save_file({name: t.contiguous() for name, t in original_layout(transformer).items()}, "own.safetensors")
    request = [f"--{name}={value}" for name, value in REQUEST.items()]
    settings = ["--set=transformer=own.safetensors", "--set=steps=2", "--method=flux"]
    occtext_here("render", "--model=test/mini", *request, *settings, **hub.client)
    assert {name.partition("/")[0] for name in weight_files(hub)} == {"text_encoder", "text_encoder_2", "vae"}


def test_a_model_too_large_for_a_cpu_is_refused_before_its_download(hub, monkeypatch):
    monkeypatch.setattr(device, "why_no_gpu", lambda: "torch sees no GPU")
    hub.publish("test/mini", {TRANSFORMER: Listed(24 * 10**9)})
    request = [f"--{name}={value}" for name, value in REQUEST.items()]
    said = occtext_here("render", "--model=test/mini", *request, status=2, **hub.client)
    assert re.search("hours a picture on a CPU.*--model mini.*runtime.device=cpu", said)
    assert weight_files(hub) == []


@pytest.mark.slow
@pytest.mark.skipif(subprocess.call("nvidia-smi", shell=True, stderr=subprocess.DEVNULL) == 0, reason="needs no GPU")
def test_a_gpu_that_ray_counts_and_torch_cannot_use_is_refused_before_any_download(hub, shared_prefect):
    project(**SMALL, runtime={"device": "cuda"})
    said = occtext("run", status=2, RAY_OVERRIDE_RESOURCES='{"GPU": 1}', **hub.client)
    assert re.search("occtext: runtime.device is cuda, but torch .* (driver|without CUDA)", said)
    assert "Traceback" not in said
    assert weight_files(hub) == []


@pytest.mark.parametrize("asked", [["check", "--fetch"], ["run", "--dry-run"]], ids=" ".join)
def test_a_disk_that_is_too_small_is_refused(hub, asked):
    hub.publish("test/mini", {TRANSFORMER: Listed(10**15)})
    project(**SMALL)
    said = occtext_here(*asked, status=1, **hub.client)
    assert len(re.findall(r"FAIL +disk: .* GB free, and 1000000\.0 GB are to be written", said)) == 1
    assert weight_files(hub) == []


def test_samples_stored_under_a_commit_are_found_until_a_file_that_is_read_changes(hub):
    """The stored run is of format 1. Each look has an empty cache, which knows nothing of the first commit."""
    shutil.copytree(ROOT / "tests/stored/format-1-hub", ".", dirs_exist_ok=True)
    with Path("params.yaml").open("a") as params:
        params.write("segmenter: {name: 'stand_ins:Segmenter'}\n")
    hub.publish("test/mini", {"README.md": b"A new model card"})
    assert "1 images, 0 to make" in occtext_here("run", "--dry-run", **hub.environment("first"))
    assert occtext_here("prune", **hub.environment("first")).startswith("0 files")
    occtext_here("stage", "generate", **hub.environment("first"))
    assert weight_files(hub) == []

    hub.publish("test/mini", {"scheduler/scheduler_config.json": MINI["scheduler/scheduler_config.json"] + b" "})
    assert "1 images, 1 to make" in occtext_here("run", "--dry-run", **hub.environment("second"))


def test_a_model_folder_needs_no_network():
    project(model=str(shutil.copytree(ASSETS / "mini-flux", "model")), methods=["flux"])
    assert "flux: 4 of 4 images remain" in occtext_here("check", HF_HUB_OFFLINE="1", HF_HOME="empty")
