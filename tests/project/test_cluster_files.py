"""Ray, started on loopback with the arguments and variables that each file in cluster/ gives it."""

import ctypes
import fcntl
import json
import os
import re
import secrets
import shlex
import shutil
import socket
import struct
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from unittest.mock import patch

import pytest
import yaml
from helpers import ROOT, command, project, scores, wait_until
from processes import background, listening
from proxies import refusing_server, without_proxies

CLUSTER = ROOT / "cluster"
DOCKERFILE = (CLUSTER / "Dockerfile").read_text().replace("\\\n", " ")
LAUNCHER = yaml.safe_load((CLUSTER / "ray.yaml").read_text())
RAY_CLUSTER, *OTHER_OBJECTS = yaml.safe_load_all((CLUSTER / "kuberay.yaml").read_text())
HEAD = RAY_CLUSTER["spec"]["headGroupSpec"]
(WORKERS,) = RAY_CLUSTER["spec"]["workerGroupSpecs"]
NODE = "127.0.0.2"  # Ray would replace 127.0.0.1 with the machine's outward address
HEAD_PORTS = {"dashboard-agent-listen-port": 52365, "metrics-export-port": 8080}  # as KubeRay's operator sets them
WORKER_PORTS = {"dashboard-agent-listen-port": 52366, "metrics-export-port": 8081}  # it shares the head's machine
DASHBOARD_PORT = 8265
JOB = 4321

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1

# Every file's `ray` is this one. It starts nothing that would call out, and `stop` would end every Ray on the machine.
GUARDED_RAY = """
echo "$*" >> "$RAY_TMPDIR/ray.calls"
[ "$1" = stop ] && exit 0
[ -e "$HOME/ray_bootstrap_config.yaml" ] || { echo "it would probe cloud metadata addresses"; exit 1; }
[ "$RAY_USAGE_STATS_ENABLED,${RAY_USAGE_STATS_REPORT_URL-unset}" = 0, ] || { echo "it would report usage"; exit 1; }
[ "$1" = start ] && set -- "$@" --node-ip-address="$NODE"
exec "$REAL_RAY" "$@" $MORE_ARGUMENTS
"""

SRUN = """
echo "$*" >> "$RAY_TMPDIR/srun.calls"
while [[ $1 == --* ]]; do shift; done
exec env -u PYTHONUNBUFFERED "$@"
"""


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def own_network():
    """This thread, and what it starts, get a network with only loopback: a cluster listens on every interface."""
    libc = ctypes.CDLL(None)
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    with open("/proc/thread-self/ns/net") as usual:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip("needs the right to make a network namespace")
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            assert libc.setns(usual.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def machine(own_network):
    """A folder for Ray's files, with a short path for its sockets. A call to the proxy fails the test."""
    with tempfile.TemporaryDirectory(prefix="occ", dir="/tmp") as name, refusing_server() as proxy:
        folder = Path(name)
        (folder / "home").mkdir()
        script(folder / "bin/ray", GUARDED_RAY)
        # The suite's own switches would hide one that a file lacks.
        variables = {name: value for name, value in without_proxies().items() if not name.startswith("RAY_")}
        variables |= {
            "RAY_worker_niceness": os.environ["RAY_worker_niceness"],  # noqa: SIM112
            "HOME": str(folder / "home"),
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "REAL_RAY": str(Path(sys.executable).with_name("ray")),
            "NODE": NODE,
            "RAY_TMPDIR": str(folder),
            "http_proxy": proxy.url,
            "https_proxy": proxy.url,
        }
        with patch.dict(os.environ, variables, clear=True):
            yield folder
        assert proxy.seen == []


def get(port, path):
    """Without a token, as a probe asks. None while nothing listens."""
    with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    return None


def wait_for_health(port, path):
    def healthy():
        status, text = get(port, path) or (None, "")
        return status == 200 and "success" in text

    wait_until(healthy)


def wait_for_agent(ports):
    port = ports["dashboard-agent-listen-port"]
    wait_for_health(port, "/api/healthz")  # what KubeRay probes since 1.6
    wait_for_health(port, "/api/local_raylet_healthz")  # and before


def image_variables():
    lines = re.findall(r"^ENV (.*)", DOCKERFILE, re.MULTILINE)
    return dict(pair.split("=", 1) for line in lines for pair in shlex.split(line))


def container(group):
    return group["template"]["spec"]["containers"][0]


def pod_variables(group, secret):
    variables = {name: value for name, value in image_variables().items() if name not in ("HOME", "PATH")}
    for entry in container(group)["env"]:
        variables[entry["name"]] = entry.get("value") or secret[entry["valueFrom"]["secretKeyRef"]["key"]]
    return variables


def pod_arguments(group, ports):
    """The file's parameters, over those that the operator derives from the pod's limits."""
    limits = container(group)["resources"]["limits"]
    parameters = {"num-cpus": limits["cpu"], "memory": int(limits["memory"].removesuffix("Gi")) << 30}
    if "nvidia.com/gpu" in limits:
        parameters["num-gpus"] = limits["nvidia.com/gpu"]
    parameters |= group["rayStartParams"] | ports
    return ["--block", *options(parameters)]


def options(parameters):
    return [f"--{name}={value}" for name, value in parameters.items()]


@pytest.mark.slow
def test_kuberays_pods_start_and_answer_its_probes_but_nothing_else_without_the_token(machine):
    command("sh", "-c", re.search(r"^RUN (.*ray_bootstrap_config.*)", DOCKERFILE, re.MULTILINE)[1])
    secret = {"ray-token": secrets.token_hex(32), "hf-token": ""}
    address = f"{NODE}:6379"
    start_head = ["ray", "start", "--head", *pod_arguments(HEAD, HEAD_PORTS)]
    start_worker = ["ray", "start", f"--address={address}", *pod_arguments(WORKERS, WORKER_PORTS)]
    in_worker = pod_variables(WORKERS, secret)

    with background(*start_head, **pod_variables(HEAD, secret)) as head:
        head.says("runtime started")
        command("ray", "health-check", "--address", address, **in_worker)  # the operator's init container
        with background(*start_worker, **in_worker) as worker:
            worker.says("runtime started")
            wait_for_agent(HEAD_PORTS)
            wait_for_agent(WORKER_PORTS)
            wait_for_health(DASHBOARD_PORT, "/api/gcs_healthz")
            assert get(DASHBOARD_PORT, "/api/jobs/")[0] == 401


def test_kuberays_volumes_keep_the_weights_and_the_results():
    claims = {o["metadata"]["name"]: o["spec"] for o in OTHER_OBJECTS if o["kind"] == "PersistentVolumeClaim"}
    home = PurePosixPath(image_variables()["HOME"])
    work = PurePosixPath(re.findall(r"^WORKDIR (.*)", DOCKERFILE, re.MULTILINE)[-1])
    user = int(re.search(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[1])

    def mounted(group):
        pod = group["template"]["spec"]
        assert pod["securityContext"]["fsGroup"] == user
        volumes = {volume["name"]: claims[volume["persistentVolumeClaim"]["claimName"]] for volume in pod["volumes"]}
        mounts = container(group)["volumeMounts"]
        return {PurePosixPath(mount["mountPath"]): volumes[mount["name"]]["accessModes"] for mount in mounts}

    assert mounted(HEAD) == {home / ".cache": ["ReadWriteMany"], work: ["ReadWriteOnce"]}
    assert mounted(WORKERS) == {home / ".cache": ["ReadWriteMany"]}


def test_kuberay_is_told_the_locked_version_of_ray():
    locked = re.search(r'^name = "ray"\nversion = "(.*)"', (ROOT / "uv.lock").read_text(), re.MULTILINE)[1]
    assert RAY_CLUSTER["spec"]["rayVersion"] == locked


def test_the_launcher_file_fits_rays_schema():
    import jsonschema

    schema = Path(find_spec("ray").origin).with_name("autoscaler") / "ray-schema.json"
    jsonschema.validate(LAUNCHER, json.loads(schema.read_text()))


def set_up_by_launcher(home):
    script(home / "occtext/.venv/bin/ray", GUARDED_RAY)
    for line in LAUNCHER["setup_commands"]:
        command("bash", "-c", line, HOME=str(home))


def test_ray_down_finds_ray_after_any_number_of_ray_ups(tmp_path):
    (tmp_path / ".bashrc").write_text("# the user's own, with no final newline")
    set_up_by_launcher(tmp_path)
    first = (tmp_path / ".bashrc").read_text()
    set_up_by_launcher(tmp_path)
    assert (tmp_path / ".bashrc").read_text() == first
    found = command("/bin/bash", "-c", "source ~/.bashrc; command -v ray", HOME=str(tmp_path), PATH="/nowhere")
    assert found.strip() == str(tmp_path / "occtext/.venv/bin/ray")


@pytest.mark.slow
def test_the_launchers_commands_clear_the_old_ray_and_start_a_head_and_a_worker(machine):
    from ray.autoscaler._private.util import prepare_config

    home = machine / "home"
    # What `ray up` copies to the head. With no workers named, the head's autoscaler logs in nowhere.
    alone = LAUNCHER | {"provider": {"type": "local", "head_ip": NODE, "worker_ips": []}, "max_workers": 0}
    (home / "ray_bootstrap_config.yaml").write_text(json.dumps(prepare_config(alone)))
    (home / ".ray").mkdir()
    (home / ".ray/auth_token").write_text(secrets.token_hex(32))
    set_up_by_launcher(home)
    exported = {"RAY_AUTH_MODE": LAUNCHER["auth_mode"], "RAY_HEAD_IP": NODE, "RAY_enable_autoscaler_v2": "1"}

    with ExitStack() as nodes:
        for role, ports in {"head": HEAD_PORTS, "worker": WORKER_PORTS}.items():
            lines = " && ".join(LAUNCHER[f"{role}_start_ray_commands"])
            more = " ".join(["--block", *options(ports)])  # blocking keeps Ray's processes in the test's hands
            node = nodes.enter_context(background("bash", "-c", lines, MORE_ARGUMENTS=more, **exported))
            node.says("runtime started")
            wait_for_agent(ports)
        assert get(DASHBOARD_PORT, "/api/jobs/")[0] == 401
    assert [call.split()[0] for call in (machine / "ray.calls").read_text().splitlines()] == ["stop", "start"] * 2


def slurm_job(machine, srun):
    """The variables of a job on two nodes, which are both this machine."""
    script(machine / "bin/srun", srun)
    script(machine / "bin/scontrol", f"echo {NODE}; echo 127.0.0.3")
    return {"SLURM_JOB_ID": str(JOB), "SLURM_JOB_NODELIST": "node[1-2]", "SLURM_CPUS_PER_TASK": "1"}


@pytest.mark.slow
def test_the_slurm_script_runs_an_experiment_on_two_nodes_and_leaves_nothing(head_start, machine):
    project(2, seeds=0)
    job = slurm_job(machine, SRUN)
    with background("bash", CLUSTER / "slurm.sh", "--set", "cluster.actors=2", **job) as batch:
        assert batch.wait(300) == 0
    assert [row["status"] for row in scores()] == ["ok", "ok"]
    steps = (machine / "srun.calls").read_text().splitlines()
    assert ["--cpus-per-task=1" in step.split() for step in steps] == [True, True]
    assert not list(Path(".occtext").glob("ray.*"))
    wait_until(lambda: not listening(20_000 + JOB), 15)


def test_the_slurm_script_says_why_a_step_failed_and_removes_its_token(machine):
    job = slurm_job(machine, "echo 'srun: error: no such node'; exit 1")
    printed = command("bash", CLUSTER / "slurm.sh", status=1, **job)
    assert printed == f"Ray did not start on {NODE}:\nsrun: error: no such node\n"
    assert not list(Path(".occtext").glob("ray.*"))


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_shell_scripts_pass_shellcheck():
    assert command("shellcheck", CLUSTER / "slurm.sh", ROOT / ".ci/run") == ""
