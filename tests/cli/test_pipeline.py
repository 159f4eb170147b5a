"""The real Ray, Prefect, MLflow and DVC, through the commands that users type."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from browser import browser_page
from helpers import REQUEST, STAND_IN, command, occtext, pictures, project, run_in_process, scores
from PIL import Image
from processes import background, begun, faulty, free_port

from occtext.core.servers.processes import LOOPBACK
from occtext.engine.ops.threads import threads

pytestmark = pytest.mark.slow
on_the_ablation = pytest.mark.xdist_group("ablation")
ABLATION = ["flux-text", "flux-sgmi", "flux-stacking", "dual-stream"]


def git(*arguments, cwd=None):
    return command("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments, cwd=cwd)


def commit(message):
    git("add", "-A")
    git("commit", "-m", message)


def runs(folder="."):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path(folder).resolve()}/.occtext/mlflow.db")
    return client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])


@pytest.fixture(scope="module")
def ablation(tmp_path_factory):
    """`dvc repro` on the miniature with the real judges, under strace where there is one."""
    folder = tmp_path_factory.mktemp("ablation")
    occtext("init", cwd=folder)
    rows = [{"id": "coffee", **REQUEST}, {"id": "jazz", "text": "JAZZ", "scene": "a yellow wall", "occluder": "clock"}]
    (folder / "data/mini.yaml").write_text(json.dumps(rows))
    with (folder / "params.yaml").open("a") as params:
        params.write(yaml.safe_dump({"methods": ABLATION, "seeds": 3, "steps": 10, "mask": {"cutoff": 2}}))
        params.write(yaml.safe_dump({"cluster": {"actors": 1}}))
    git("add", "-A", cwd=folder)
    git("commit", "-m", "Start", cwd=folder)
    occtext("check", "--fetch", cwd=folder)
    trace = (
        ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind", "-o", "trace"] if shutil.which("strace") else []
    )
    (folder / "printed").write_text(command(*trace, "dvc", "repro", cwd=folder, HF_HUB_OFFLINE="1"))
    return folder


@on_the_ablation
def test_dvc_repro_ends_with_the_table_and_a_second_does_nothing(ablation):
    printed = (ablation / "printed").read_text()
    assert re.search(r"dual-stream .* 2/2", printed)
    assert "occtext ui" in printed
    assert not re.search("WARNING|ERROR|Traceback|lost", printed)
    metrics = json.loads((ablation / "results/metrics.json").read_text())
    assert metrics["flux-sgmi"]["text_sim"] > 0.75
    assert metrics["flux-sgmi"]["occ_align"] is None
    assert command("dvc", "repro", cwd=ablation).count("didn't change") == 3


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@on_the_ablation
def test_a_default_run_uses_loopback_only(ablation):
    connections = [line for line in (ablation / "trace").read_text().splitlines() if "AF_INET" in line]
    # A bind to port 0 that is never listened on is how libraries look for a free port.
    used = [line for line in connections if "connect(" in line or "port=htons(0)" not in line]
    addresses = {re.search(r'"([^"]+)"', line)[1] for line in used}
    assert addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


@on_the_ablation
def test_an_actor_makes_the_picture_that_render_makes(ablation, quick):
    row = next(row for row in scores(ablation / "results") if row["method"] == "dual-stream")
    with threads(2):  # the actor had one
        picture = quick.render(**REQUEST, seed=3)
    assert Image.open(ablation / "results" / row["image"]).tobytes() == picture.image.tobytes()


@on_the_ablation
def test_mlflow_has_a_run_for_each_method_with_its_lineage(ablation):
    by_name = {run.info.run_name: run for run in runs(ablation)}
    assert sorted(run.info.run_name for run in runs(ablation)) == sorted(ABLATION)
    data, lock = by_name["dual-stream"].data, yaml.safe_load((ablation / "dvc.lock").read_text())
    assert {"text_sim", "occ_align", "detect_rate", "seconds"} <= data.metrics.keys()
    assert (data.params["mask.cutoff"], data.params["weights"][:5]) == ("2", "mini@")
    assert data.tags["mlflow.source.git.commit"] == git("rev-parse", "HEAD", cwd=ablation).strip()
    assert data.tags["dvc.images"] == lock["stages"]["generate"]["outs"][0]["md5"]


@on_the_ablation
def test_the_report_works_in_a_browser_after_a_move(ablation):
    moved = Path(shutil.copytree(ablation / "results", "else where")).resolve()
    with browser_page() as page:
        page.goto((moved / "report.html").as_uri())
        assert page.locator("#pictures figure").count() == 8
        assert page.locator("#pictures .maps").count() == 4
        page.locator("#pictures").scroll_into_view_if_needed()
        page.wait_for_function("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("svg circle").count() == 2
        page.locator("#pictures .maps").first.click()
        assert page.locator("#viewer figcaption").all_inner_texts() == ["text map", "band", "object map", "mask"]
        page.keyboard.press("Escape")
        page.wait_for_function("!location.hash")
        page.select_option("[name=failure]", "*")
        assert page.locator("#pictures figure").count() == sum(bool(row["failure"]) for row in scores(moved))


def test_scoring_another_systems_pictures(shared_prefect):
    project(reader={"name": "stand_ins:Reader", "says": "<b>COFFEE</b>"})
    for name in ("theirs/s0/0.png", "theirs/s0/1.JPG", "theirs/s1/0.png"):
        Path("images", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (32, 32)).save(Path("images", name))
    assert "3/4" in occtext("score", "images", "--scenarios", "scenarios.yaml", status=1)
    assert [row["status"] for row in scores("scores")] == ["ok", "ok", "ok", "missing"]
    with browser_page() as page:
        page.goto(Path("scores/report.html").resolve().as_uri())
        assert "<b>COFFEE</b>" in page.locator("#pictures figcaption").first.inner_text()


def test_dvc_carries_results_to_a_clone_and_back_in_time(shared_prefect, tmp_path_factory):
    occtext("init")
    project()
    command("dvc", "remote", "add", "-d", "store", tmp_path_factory.mktemp("remote"))
    run_in_process()
    command("dvc", "repro")
    commit("First")
    first = pictures()

    command("dvc", "exp", "run", "-S", "+Painter.blue=7", "-S", "+detector.threshold=0.7", **IDENTITY)
    assert pictures() != first
    change = json.loads(command("dvc", "metrics", "diff", "--json"))["results/metrics.json"]
    assert change[f"{STAND_IN}.detect_rate"]["diff"] == -0.5
    command("dvc", "plots", "diff", "HEAD", "--out", "../dvc_plots", cwd="data")
    spec = json.loads(re.search("var spec = (.*);", Path("dvc_plots/index.html").read_text())[1])
    rates = [row for row in spec["data"]["values"] if row["metric"] == "Detection rate"]
    assert {(row["rev"], row["method"], row["mean"]) for row in rates} == {
        ("HEAD", STAND_IN, 1),
        ("workspace", STAND_IN, 0.5),
    }
    assert "facet" in spec
    shutil.rmtree("dvc_plots")
    commit("Second")
    command("dvc", "push", "--all-commits")

    clone = tmp_path_factory.mktemp("clone")
    git("clone", ".", clone)
    command("dvc", "pull", cwd=clone)
    assert "generate:" not in command("dvc", "repro", cwd=clone)
    assert pictures(clone / "results") == pictures()
    git("checkout", "HEAD~1", cwd=clone)
    command("dvc", "pull", cwd=clone)
    assert pictures(clone / "results") == first

    assert "8 files in images" in occtext("prune")
    assert len(list(Path("results/images").rglob("*.png"))) == 8
    occtext("prune", "--delete")
    assert len(list(Path("results/images").rglob("*.png"))) == 4
    assert "4 images, 0 to make" in occtext("run", "--dry-run")


IDENTITY = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


def test_a_tracking_server_that_is_down_loses_nothing(shared_prefect):
    project(Painter=faulty({}))
    port = free_port()
    remote = {"MLFLOW_TRACKING_URI": f"http://{LOOPBACK}:{port}", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    assert "safe in results" in occtext("run", status=2, **remote)
    assert len(pictures()) == 4
    serve = ["mlflow", "server", "--backend-store-uri", "sqlite:///.occtext/mlflow.db", "--workers", 1, "--port", port]
    with background(*serve, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as server:
        server.says("startup complete")
        occtext("run", **remote)
    assert (len(begun()), [run.info.status for run in runs()]) == (4, ["FINISHED"])
