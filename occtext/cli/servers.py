"""`ui` and `serve`."""

import os
import shlex
import webbrowser
from argparse import Namespace
from contextlib import nullcontext
from functools import partial

from occtext.core.environment import STATE
from occtext.core.errors import InputError, SetupError
from occtext.core.servers.guard import Access
from occtext.core.servers.processes import LOOPBACK, listener, process_group, server, until_stopped, wait_for
from occtext.experiment.reporting.tracking import ARTIFACTS, VIEW, follow_move, last_experiment, tracking_uri

from .links import hide_output_file, opened_in_browser

CANCEL_SECONDS = 45  # Prefect gives a cancelled run 30 to end


def ui(arguments: Namespace) -> None:
    if not (experiment := last_experiment()):
        raise InputError("nothing has been tracked in this folder yet: start with `dvc repro` or `occtext run`")
    page = f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={VIEW}"
    if tracking_uri().startswith("http"):
        link = tracking_uri().rstrip("/") + page
        print(f"MLflow: {link}", flush=True)
        if not arguments.no_browser:
            webbrowser.open(link)
        return

    follow_move()
    # What `mlflow server` sets for its workers. Started through that command, they would outlive this one.
    environment = {
        **os.environ,
        "_MLFLOW_SERVER_FILE_STORE": tracking_uri(),
        "_MLFLOW_SERVER_REGISTRY_STORE": tracking_uri(),
        "_MLFLOW_SERVER_ARTIFACT_ROOT": ARTIFACTS.resolve().as_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    log = STATE / "mlflow.log"
    access = Access(page=page)
    bound = listener(arguments.port)
    port = bound.getsockname()[1]
    application = server("mlflow.server.fastapi_app:create_fastapi_app", access, bound, environment, log)
    with until_stopped(), application as process:
        wait_for(port, log)
        link = access.link(f"http://{LOOPBACK}:{port}")
        hide_output_file()
        print(f"MLflow: {link}", flush=True)
        with nullcontext() if arguments.no_browser else opened_in_browser(link):
            process.wait()
        raise SetupError(f"MLflow's server has ended: see {log}")


def serve(arguments: Namespace) -> None:
    from occtext_flows.server import prefect_server

    starts_server = not os.environ.get("PREFECT_API_URL")
    with until_stopped(), prefect_server(arguments.port) as wait_until_up:
        wait_until_up()
        if starts_server:
            hide_output_file()
        with process_group(partial(run_deployments, steps(starts_server)), CANCEL_SECONDS) as runner:
            runner.join()
            raise SetupError(f"Prefect's runner has ended, with status {runner.exitcode}")


def steps(with_password: bool) -> str:
    """How to reach the server that the environment names."""
    api = os.environ["PREFECT_API_URL"]
    lines = ["In another shell:", f"  export PREFECT_API_URL={shlex.quote(api)}"]
    if with_password:
        password = os.environ["PREFECT_API_AUTH_STRING"]
        lines.insert(0, f"Prefect: {Access(password=password).link(api.removesuffix('/api'))}")
        lines.append(f"  export PREFECT_API_AUTH_STRING={shlex.quote(password)}")
    return "\n".join([*lines, "  prefect deployment run occtext/ablation --watch"])


def run_deployments(announcement: str) -> None:
    from occtext_flows.deployments import serve_deployments

    serve_deployments(when_ready=lambda: print(announcement, flush=True))
