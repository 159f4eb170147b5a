"""Weights, caches and the network, against a hub of our own on loopback."""

import json
import re
import shutil
import sys
import threading
from collections import Counter
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import QUICK, REQUEST, ROOT, command, occtext, pictures, project, scores

from occtext import Renderer
from occtext.spec import ASSETS

COMMIT = "c0ffee" + "0" * 34
FILES = {str(p.relative_to(ASSETS / "mini-flux")): p for p in (ASSETS / "mini-flux").rglob("*") if p.is_file()}
FILES["single-file-copy.safetensors"] = FILES["model_index.json"]


class Hub(BaseHTTPRequestHandler):
    """Serves the miniature as `test/mini`, and answers 401 for `test/gated`."""

    downloads = Counter()

    def do_GET(self):
        path = self.path.partition("?")[0]
        name = path.partition("/resolve/")[2].partition("/")[2]
        if "/gated" in path:
            self.answer(401, b"", {"X-Error-Code": "GatedRepo"})
        elif "/tree/" in path:
            sizes = {name: file.stat().st_size for name, file in FILES.items()}
            tree = [
                {"type": "file", "path": n, "size": s, "oid": sha1(n.encode()).hexdigest()} for n, s in sizes.items()
            ]
            self.answer(200, json.dumps(tree).encode())
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in FILES]
            self.answer(200, json.dumps({"id": "test/mini", "sha": COMMIT, "siblings": siblings}).encode())
        elif name in FILES:
            self.downloads[name] += self.command == "GET"
            self.answer(200, FILES[name].read_bytes(), {"ETag": sha1(name.encode()).hexdigest()})
        else:
            self.answer(404, b"", {"X-Error-Code": "EntryNotFound"})

    do_HEAD = do_GET

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in ({"X-Repo-Commit": COMMIT, "Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    Hub.downloads.clear()
    yield Hub.downloads
    server.shutdown()


@pytest.mark.slow
def test_four_actors_and_an_empty_cache_download_once_and_then_work_offline(hub):
    project(4, model="test/mini", methods=["flux"], seeds=0, steps=2, cluster={"actors": 4})
    assert re.search("not in the cache .model_index.json.*check --fetch", occtext("run", status=2, HF_HUB_OFFLINE="1"))
    assert re.search("FAIL.*transformer/.*safetensors.*check --fetch", occtext("check", status=1))
    occtext("run", SLURM_CPUS_PER_TASK="4")
    assert set(hub.values()) == {1}
    assert "single-file-copy.safetensors" not in hub
    assert scores()[0]["weights"] == "test/mini@c0ffee0000"
    occtext("run", "--seeds", "0-1", "--set", "cluster.actors=1", HF_HUB_OFFLINE="1")
    assert len(pictures()) == 8


def test_a_gated_model_is_named_with_its_fix_before_anything_starts(hub):
    project(model="test/gated", methods=["flux"])
    assert re.search("test/gated is gated.*hf auth login", occtext("run", status=2))
    assert not Path("results/images").exists()


def test_a_model_folder_needs_no_network():
    project(model=str(shutil.copytree(ASSETS / "mini-flux", "model")), methods=["flux"])
    assert "flux: 4 of 4 images remain" in occtext("check", HF_HUB_OFFLINE="1", HF_HOME="empty")


@pytest.mark.slow
def test_the_docs_plug_in_runs_by_entry_point_and_keeps_a_long_prompt(narrow, dino_folder):
    from mlflow import MlflowClient

    page = (ROOT / "docs/extending.md").read_text()
    Path("site/mine-1.dist-info").mkdir(parents=True)
    Path("site/mine.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    Path("site/mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("site/mine-1.dist-info/entry_points.txt").write_text("[occtext.methods]\nschnell = mine:Schnell\n")
    own = {"model": narrow, "size": "64x64", "precision": "fp32"}
    project(methods=["schnell"], seeds=0, schnell=own, detector={"name": "mine:Owl", "model": dino_folder})
    prompt = f'"COFFEE" behind an umbrella{" red" * 2500}'
    Path("scenarios.yaml").write_text(
        json.dumps([{"id": "s0", **REQUEST, "base_prompt": prompt, "edit_prompt": prompt}])
    )
    occtext("run", PYTHONPATH=f"{Path('site').resolve()}:{ROOT / 'tests'}")

    assert [(row["method"], row["status"]) for row in scores()] == [("schnell", "ok")]
    (run,) = MlflowClient(f"sqlite:///{Path.cwd()}/.occtext/mlflow.db").search_runs(["1"])
    assert run.data.params["steps"] == "4"
    assert (
        json.loads(next(Path(".occtext").rglob("settings.json")).read_text())["scenarios"][0]["edit_prompt"] == prompt
    )


def test_the_benchmark_writes_every_figure():
    occtext("bench", "--tiny", "--json", "bench.json")
    figures = json.loads(Path("bench.json").read_text())
    paths = {"literal-eager", "literal-compiled", "literal-fp8", "bf16", "fp8", "fast"}
    assert figures["seconds_per_image"].keys() == figures["relative_error"].keys() == paths
    assert figures["peak_vram_gb"].keys() >= {"bf16", "fp8"}
    assert 0 < figures["relative_error"]["bf16"] < figures["relative_error"]["fast"] < 0.1


def test_the_calibration_sweep_is_valid():
    assert "dual-stream (glyph.mode=latent, glyph.strength=0.08)" in occtext(
        "run", "--profile=mini-calibration", "--dry-run"
    )


@pytest.mark.slow
def test_the_training_recipe_makes_a_checkpoint_that_renders():
    command(sys.executable, "-m", "training.train", "trained", "--seconds", "5", PYTHONPATH=str(ROOT))
    shutil.copy(ASSETS / "mini-flux/occtext.yaml", "trained")
    assert Renderer("trained", QUICK).render(**REQUEST).image.size == (256, 256)
