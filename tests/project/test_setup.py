"""The commands and examples that no other test runs."""

import json
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import QUICK, REQUEST, ROOT, command, occtext, project, scores

from occtext import Renderer
from occtext.cli import main
from occtext.core.records import ASSETS


@pytest.mark.slow
def test_the_docs_plug_in_runs_by_entry_point_and_keeps_a_long_prompt(narrow, dino_folder, shared_prefect):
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


def test_the_version_is_the_projects():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert occtext("--version") == f"occtext {version}\n"


@pytest.mark.slow
def test_the_benchmark_writes_every_figure():
    assert main(["bench", "--tiny", "--json", "bench.json"]) == 0
    figures = json.loads(Path("bench.json").read_text())
    paths = {"literal-eager", "literal-compiled", "literal-fp8", "bf16", "fp8", "fast"}
    layered = {"layered-bf16", "layered-fp8", "layered-fast", "again-fp8", "layered-bf16-11gb"}
    assert figures["relative_error"].keys() == paths
    assert figures["seconds_per_image"].keys() == paths | layered | {"bf16-11gb"}
    assert figures["passes"]["again-fp8"] < figures["passes"]["layered-fp8"]
    assert figures["peak_vram_gb"].keys() >= {"bf16", "fp8"}
    assert 0 < figures["relative_error"]["bf16"] < figures["relative_error"]["fast"] < 0.1


def test_the_calibration_sweep_is_valid(capsys):
    assert main(["run", "--profile=mini-calibration", "--dry-run"]) == 0
    assert "dual-stream (glyph.mode=latent, glyph.strength=0.08)" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("backbone", ["flux", "z-image"])
def test_the_training_recipe_makes_a_checkpoint_that_renders(backbone):
    options = ["--seconds=5", f"--backbone={backbone}"]
    command(sys.executable, "-m", "training.train", "trained", *options, PYTHONPATH=str(ROOT))
    shutil.copy(ASSETS / "mini-flux/occtext.yaml", "trained")
    assert Renderer("trained", QUICK).render(**REQUEST).image.size == (256, 256)
