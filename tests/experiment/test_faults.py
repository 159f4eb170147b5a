"""Real processes meet each fault. Every sample ends up made exactly once, or the error is clear and a rerun clean."""

import io
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from helpers import STAND_IN, command, occtext, pictures, project, run_in_process, scores, wait_until
from PIL import Image
from processes import alive, background, begun, faulty
from proxies import SPELLINGS, refusing_server
from stand_in_hub import contents_of

from occtext.core.records import ASSETS
from occtext.experiment.cluster.connection import ray_home

pytestmark = pytest.mark.slow
apart_from_the_crowd = pytest.mark.xdist_group("crowd")
"""On one worker: beside 16 starting actors, a short `cluster.timeout` would run out."""


def assert_undisturbed(scenarios, seeds, out="results"):
    colours = {key: Image.open(io.BytesIO(content)).getpixel((0, 0)) for key, content in pictures(out).items()}
    expected = {(STAND_IN, f"s{i}", str(seed)): (seed, i, 0) for i in range(scenarios) for seed in range(seeds)}
    assert colours == expected
    assert {row["status"] for row in scores(out)} == {"ok"}


def statuses(database, query):
    with closing(sqlite3.connect(Path(".occtext", database))) as connection:
        return Counter(row[0] for row in connection.execute(query))


@apart_from_the_crowd
def test_actors_that_die_hang_or_run_out_of_memory(shared_prefect):
    faults = {"s0/2": "crash once", "s1/1": "hang once", "s2/1": "crash", "s3/0": "out-of-memory"}
    project(4, seeds="0-7", Painter=faulty(faults), cluster={"timeout": 5, "actors": 1})
    assert "30/32" in occtext("run", status=1)
    failed = {(row["scenario"], row["seed"]): row["status"] for row in scores() if row["status"] != "ok"}
    assert failed == {("s2", "1"): "crashed", ("s3", "0"): "out-of-memory"}

    faulty({})
    before = len(begun())
    run_in_process()
    assert len(begun()) == before + 2
    assert_undisturbed(4, 8)
    assert statuses("mlflow.db", "select status from runs where lifecycle_stage = 'active'") == {"FINISHED": 1}


def stop_dvc_repro(stop, pictures_begun, pictures_done):
    """Its driver gets the signal while a picture hangs."""
    with background("dvc", "repro") as dvc:
        wait_until(lambda: len(begun()) == pictures_begun)
        wait_until(lambda: len(list(Path("results/images").rglob("*.json"))) == pictures_done)
        assert "another run is writing to results" in occtext("run", status=2)
        family = dvc.children(recursive=True)
        driver = next(process for process in family if "stage" in process.cmdline())
        driver.send_signal(stop)
        psutil.wait_procs([dvc, *family], 60)
        assert not [process.cmdline() for process in alive([dvc, *family])]
    half_written = next(Path("results/images").glob("*/s0")).with_name(f"s{pictures_done // 8}")
    half_written.mkdir(exist_ok=True)
    (half_written / ".0a1b.partial").write_bytes(b"\x89PNG")


def test_a_driver_stopped_by_kill_and_then_by_ctrl_c_leaves_the_rest_and_no_orphans(head_start):
    occtext("init")
    project(8, seeds="0-7", Painter=faulty({"s3/0": "hang once", "s5/0": "hang once"}))
    stop_dvc_repro(signal.SIGKILL, pictures_begun=25, pictures_done=24)
    stop_dvc_repro(signal.SIGINT, pictures_begun=25 + 17, pictures_done=40)

    occtext("run")
    command("dvc", "repro")
    assert len(begun()) == 25 + 17 + 24
    assert_undisturbed(8, 8)
    assert not statuses("prefect/prefect.db", "select state_type from flow_run")["RUNNING"]
    assert not statuses("prefect/prefect.db", "select state_type from task_run")["RUNNING"]


@pytest.mark.skipif(subprocess.call("unshare -rm true", shell=True) != 0, reason="needs a mount namespace")
def test_a_full_disk(shared_prefect):
    project(4, seeds="0-7")
    Path("small").mkdir()
    script = """
        mount -t tmpfs -o size=100k none small
        occtext run --out small; echo "status $?"
        cp -r small results
    """
    printed = command("unshare", "-rm", "sh", "-c", script)
    assert "occtext: [Errno 28] No space left on device" in printed
    assert "status 2" in printed
    assert "Traceback" not in printed
    run_in_process()
    assert_undisturbed(4, 8)


def test_more_than_slurms_cpus_and_a_gpu_that_is_not_there_are_refused(shared_prefect):
    project()
    slurm = {"SLURM_CPUS_PER_TASK": "1", "CUDA_VISIBLE_DEVICES": ""}
    assert "2 actors need as many CPUs; there are 1" in occtext("run", "--set", "cluster.actors=2", status=2, **slurm)
    assert "the cluster has no GPU" in occtext("run", "--set", "runtime.device=cuda", status=2, **slurm)


@apart_from_the_crowd
def test_16_actors_with_a_long_tmpdir_and_a_second_run_behind_a_proxy_share_new_databases():
    project(8, seeds="0-7", Painter=faulty({}))
    (long := Path("t" * 100).resolve()).mkdir()
    with refusing_server() as proxy:
        proxied = dict.fromkeys(SPELLINGS, proxy.url) | {"RAY_grpc_enable_http_proxy": "1"}
        proxied |= dict.fromkeys(["no_proxy", "NO_PROXY", "no_grpc_proxy"], "")
        with background("occtext", "run", "--out", "other", "--seeds", "0-3", **proxied) as other:
            occtext("run", "--set", "cluster.actors=16", SLURM_CPUS_PER_TASK="16", TMPDIR=str(long))
            assert other.wait(300) == 0
    assert proxy.seen == []
    assert_undisturbed(8, 8)
    assert_undisturbed(8, 4, "other")
    assert len(begun()) == 64 + 32
    assert statuses("mlflow.db", "select status from runs") == {"FINISHED": 2}


@pytest.fixture
def two_nodes(hub, shared_prefect):
    with ray_home() as home:
        private = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}
        private["RAY_AUTH_TOKEN_PATH"] = str(home / ".ray/auth_token")
        on_nodes = private | hub.client | {"HOME": str(home), "RAY_TMPDIR": str(home)}
        with background(sys.executable, "-m", "two_nodes", **on_nodes, cwd=home) as cluster:
            address, raylet = cluster.says(r"ready (\S+) (\d+)").groups()
            yield address, private, psutil.Process(int(raylet))


def test_a_node_is_removed_and_the_other_takes_its_shards(two_nodes):
    address, private, second = two_nodes
    project(8, seeds="0-3", Painter=faulty({}) | {"seconds": 0.3}, cluster={"address": address})
    with background("occtext", "run", **private) as run:
        wait_until(lambda: sum(line[2] == "small" for line in begun()) >= 3)
        for process in [*second.children(recursive=True), second]:
            process.kill()
        assert run.wait(200) == 0
    assert_undisturbed(8, 4)
    assert Counter(line[2] for line in begun())["large"] > 16


def test_a_method_goes_only_to_a_card_that_it_fits(two_nodes):
    address, private, _ = two_nodes
    project(4, Painter=faulty({}) | {"needs_gb": 30}, cluster={"address": address})
    run = [sys.executable, "-m", "own_actors", "Sized", "run"]
    assert "needs 90.0 GB" in command(*run, "--set", "Painter.needs_gb=90", status=2, **private)
    command(*run, **private)
    assert Counter(line[2] for line in begun()) == {"large": 8}


@apart_from_the_crowd
def test_nodes_fetch_their_own_weights_and_a_slow_download_is_no_hang(two_nodes, hub):
    address, private, _ = two_nodes
    hub.publish("test/mini", contents_of(ASSETS / "mini-flux"))
    hub.seconds_a_weight_file = 26
    cluster = {"address": address, "timeout": 25}
    project(2, model="test/mini", methods=["flux"], seeds=0, steps=1, size="64x64", cluster=cluster)
    said = command(sys.executable, "-m", "own_actors", "WarmedUp", "run", **private, **hub.environment("head"))
    assert "lost" not in said
    assert "fetching test/mini" in said
    assert {count for (_, name), count in hub.sent.items() if name.endswith(".safetensors")} == {1}
    assert not list(Path("head").rglob("*.safetensors"))
