"""`ui` and `serve`."""

import os
import signal
import webbrowser
from argparse import Namespace
from contextlib import suppress

from ..environment import STATE
from ..errors import InputError, SetupError
from ..processes import LOOPBACK, listening, server, wait_for
from ..tracking import last_experiment, tracking_uri


def require_free(port: int) -> None:
    if listening(port):
        raise SetupError(f"port {port} is in use: choose another with --port")


def ui(arguments: Namespace) -> None:
    if not (experiment := last_experiment()):
        raise InputError("nothing has been tracked in this folder yet: start with `dvc repro` or `occtext run`")
    page = f"/#/experiments/{experiment}/runs?workflowType=machine_learning"

    def show(address: str) -> None:
        print(f"MLflow: {address}{page}", flush=True)
        if not arguments.no_browser:
            webbrowser.open(address + page)

    if tracking_uri().startswith("http"):
        show(tracking_uri().rstrip("/"))
        return
    require_free(arguments.port)
    command = ["mlflow", "server", "--backend-store-uri", tracking_uri(), "--host", LOOPBACK, "--workers", "1"]
    environment, log = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, STATE / "mlflow.log"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), server([*command, "--port", str(arguments.port)], environment, log) as process:
        wait_for(process, arguments.port, log)
        show(f"http://{LOOPBACK}:{arguments.port}")
        process.wait()


def serve(arguments: Namespace) -> None:
    from occtext_flows.server import prefect_server

    if not os.environ.get("PREFECT_API_URL"):
        require_free(arguments.port)
    with prefect_server(arguments.port) as wait_until_up:
        from occtext_flows.deployments import serve_deployments

        wait_until_up()
        print("In another shell:", f"export PREFECT_API_URL={os.environ['PREFECT_API_URL']}", sep="\n  ")
        print("  prefect deployment run occtext/ablation --watch", flush=True)
        serve_deployments()
