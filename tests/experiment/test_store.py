"""What is made again and what is not, through the shard runner without Ray."""

import json
import shutil
import time
from pathlib import Path

import pytest
import torch
from helpers import (
    JUDGES,
    REQUEST,
    ROOT,
    SMALL_AND_QUICK,
    STAND_IN,
    finished,
    largest_difference,
    plan,
    project,
    scores,
)
from PIL import Image

from occtext.core import files
from occtext.core.errors import SetupError
from occtext.core.records import ASSETS, Runtime
from occtext.experiment.cluster.shards import ShardItem, cut
from occtext.experiment.cluster.worker import Worker
from occtext.experiment.job import Job
from occtext.experiment.reporting.report import printed, write_report
from occtext.experiment.reporting.results import RunScores
from occtext.experiment.store import EncodedSample

FIVE = ["flux", "flux-text", "flux-sgmi", "flux-stacking", "dual-stream"]


def job(**chosen):
    return Job(plan(**chosen), Path("results"))


def test_a_change_makes_only_the_pictures_that_it_affects():
    shutil.copytree(ASSETS / "mini-flux", "model")
    font = Path(shutil.copy(ASSETS / "fonts/DejaVuSans-Bold.ttf", "font.ttf"))
    project(1, model="model", methods=FIVE, seeds=0, glyph={"font": "font.ttf"})
    first = job()
    for sample in first.missing():
        first.store.save(sample, EncodedSample("ok", image=b"picture"))

    def remade(**chosen):
        return {sample.method for sample in job(**chosen).missing()}

    assert not remade(**{"detector.threshold": 0.8, "runtime.device": "cpu", "model": "mini", "glyph.font": None})
    assert remade(**{"glyph.strength": 0.2}) == {"flux-sgmi", "dual-stream"}
    assert remade(**{"mask.dilation": 0.1}) == {"flux-stacking", "dual-stream"}
    font.write_bytes(font.read_bytes() + bytes(4))
    assert remade() == {"flux-sgmi", "dual-stream"}
    weights = next(Path("model/transformer").glob("*.safetensors"))
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    assert remade() == set(FIVE)


def test_sharing_gives_the_same_pictures_for_fewer_passes():
    project(2, model="mini", methods=FIVE, seeds=3, **SMALL_AND_QUICK)
    planned = job()
    alone, shared = ([order.sample for order in shard] for shard in cut(planned.plan, planned.missing()))
    worker = Worker(Runtime())
    together = list(worker.generate([ShardItem(sample, True) for sample in shared]))
    apart = list(worker.generate([ShardItem(sample, False) for sample in alone]))
    assert [outcome.image for outcome in together] == [outcome.image for outcome in apart]
    assert [sum(outcome.facts["passes"] for outcome in run) for run in (together, apart)] == [54, 76]
    assert [outcome.facts["seconds"] is None for outcome in together] == [False, True, False, True, True]
    assert all(outcome.facts["peak_vram_gb"] is None for outcome in apart) != torch.cuda.is_available()


@pytest.mark.slow
def test_a_sweep_shares_an_opening_only_where_its_arms_agree():
    sweep = [{"glyph.strength": [0.1, 0.3]}, {"glyph.window": [[0.2, 0.4]]}, {"sites": [[1, 4]]}, {"mask.cutoff": [3]}]
    project(1, model="mini", methods=["dual-stream"], seeds=0, precision="fast", sweep=sweep, **SMALL_AND_QUICK)
    samples, worker = job().missing(), Worker(Runtime())
    together, apart = (
        list(worker.generate([ShardItem(sample, share) for sample in samples])) for share in (True, False)
    )
    assert [outcome.image for outcome in together] == [outcome.image for outcome in apart]
    assert [outcome.facts["shared"] for outcome in together] == [False, True, False, False, False]


def test_nan_latents_are_a_failed_sample_with_a_hint():
    project(1, model="mini", methods=["flux"], seeds=0, **SMALL_AND_QUICK)
    (sample,), worker = job().missing(), Worker(Runtime())
    assert next(worker.generate([ShardItem(sample, False)])).status == "ok"
    with torch.inference_mode():
        worker.held.backbone.transformer.head.weight[0, 0] = torch.nan
    outcome = next(worker.generate([ShardItem(sample, False)]))
    assert (outcome.status, outcome.image) == ("non-finite", b"")
    assert "precision" in outcome.facts["error"]


def test_a_raising_reader_and_a_missing_picture_are_counted_not_scored():
    project(8, seeds="0-7", reader=JUDGES["reader"] | {"raises_on": [1, 2]})
    results = finished()
    Path("results", results.scores[0].image).unlink()
    write_report(results := RunScores(results.plan, results.store))
    assert "62/64" in printed(results)
    assert [(row["status"], row["text_sim"]) for row in scores() if row["status"] != "ok"] == [
        ("missing", ""),
        ("reader-error", ""),
    ]
    metrics = json.loads(Path("results/metrics.json").read_text())[STAND_IN]
    assert (metrics["text_sim"], metrics["n"], metrics["planned"], metrics["peak_vram_gb"]) == (1, 62, 64, None)


@pytest.mark.parametrize("victim", ["png", "json"])
def test_a_truncated_file_is_made_again(victim):
    project()
    path = Path("results", finished().scores[1].image).with_suffix(f".{victim}")
    path.write_bytes(path.read_bytes()[:40])
    assert list(map(str, job().missing())) == [f"{STAND_IN}/s0/1"]
    assert not finished().failed


def test_a_judged_picture_that_is_damaged_at_the_same_size_is_made_again(monkeypatch):
    monkeypatch.setattr(files, "CLOCK_TICK", 0)
    project()
    path = Path("results", finished().scores[1].image)
    with (checked := job()).running():
        assert not checked.missing()
    time.sleep(0.02)  # past the file system's clock tick
    path.write_bytes(path.read_bytes()[:-20] + bytes(20))
    assert list(map(str, job().missing())) == [f"{STAND_IN}/s0/1"]


def test_removed_scenarios_are_not_scored_and_are_kept_until_pruned():
    project(3)
    finished()
    project(2)
    assert {score.scenario for score in finished().scores} == {"s0", "s1"}
    assert len(list(Path("results/images").rglob("*.png"))) == 6


def test_a_new_threshold_needs_no_judge():
    project()
    assert finished().summaries[0].estimates["detect_rate"].mean == 1
    stricter = job(**{"detector.threshold": 0.7})
    assert not stricter.has_work("generate")
    assert not stricter.has_work("evaluate")
    assert RunScores(stricter.plan, stricter.store).summaries[0].estimates["detect_rate"].mean == 0.5


def test_another_judges_findings_are_never_mixed_in():
    project()
    finished()
    other = job(**{"reader.says": "TOFFEE"})
    assert {score.status for score in RunScores(other.plan, other.store).scores} == {"unscored"}


def test_formulas_stay_text_in_spreadsheets():
    project()
    Path("scenarios.yaml").write_text(json.dumps([{"id": "s0", **REQUEST, "text": "=1+1", "category": "@x"}]))
    finished()
    assert (scores()[0]["text"], scores()[0]["category"]) == ("'=1+1", "'@x")


def test_a_newer_format_is_refused_not_overwritten():
    project()
    path = Path("results", finished().scores[0].image).with_suffix(".json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    with pytest.raises(SetupError, match="newer occtext"):
        job().missing()


@pytest.mark.parametrize("method", ["dual-stream", "dual-stream-plus", "flux-stacking", "flux-sgmi-edit", "flux-text"])
def test_golden_pictures(quick, method):
    """If this fails on purpose, raise the variant's version, which makes stored pictures stale, and add a picture."""
    picture = quick.render(**REQUEST, method=method)
    golden = Image.open(ROOT / f"tests/stored/{method}-v{picture.sample.recipe.version}.png")
    assert largest_difference(picture.image.reduce(4), golden) <= 2


def test_a_large_files_hash_depends_on_every_piece_and_not_on_its_name(monkeypatch, tmp_path):
    monkeypatch.setattr(files, "PIECE", 4)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def hashed(name, content):
        Path(name).write_bytes(content)
        return files.file_hash(Path(name))

    contents = [b"aaaabbbbc", b"Aaaabbbbc", b"aaaabbbBc", b"aaaabbbbC", b"bbbbaaaac"]
    assert len({hashed(f"file{index}", content) for index, content in enumerate(contents)}) == len(contents)
    assert hashed("copy", contents[0]) == files.file_hash(Path("file0"))
