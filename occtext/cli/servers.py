"""`ui` and `serve`."""

import os
import webbrowser
from argparse import Namespace
from contextlib import suppress

from ..environment import STATE
from ..errors import InputError
from ..processes import LOOPBACK, listener, server, wait_for
from ..tracking import VIEW, last_experiment, tracking_uri


def ui(arguments: Namespace) -> None:
    if not (experiment := last_experiment()):
        raise InputError("nothing has been tracked in this folder yet: start with `dvc repro` or `occtext run`")
    page = f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={VIEW}"

    def show(address: str) -> None:
        print(f"MLflow: {address}{page}", flush=True)
        if not arguments.no_browser:
            webbrowser.open(address + page)

    if tracking_uri().startswith("http"):
        show(tracking_uri().rstrip("/"))
        return
    # What `mlflow server` sets for its workers. Started through that command, they would outlive this one.
    stores = {"_MLFLOW_SERVER_FILE_STORE": tracking_uri(), "_MLFLOW_SERVER_REGISTRY_STORE": tracking_uri()}
    stores["_MLFLOW_SERVER_ARTIFACT_ROOT"] = (STATE.resolve() / "artifacts").as_uri()
    environment, log = {**os.environ, **stores, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, STATE / "mlflow.log"
    application = server("mlflow.server.fastapi_app:app", listener(arguments.port), environment, log)
    with suppress(KeyboardInterrupt), application as process:
        wait_for(arguments.port, log)
        show(f"http://{LOOPBACK}:{arguments.port}")
        process.wait()


def serve(arguments: Namespace) -> None:
    from occtext_flows.server import prefect_server

    with prefect_server(arguments.port) as wait_until_up:
        from occtext_flows.deployments import serve_deployments

        wait_until_up()
        print("In another shell:", f"export PREFECT_API_URL={os.environ['PREFECT_API_URL']}", sep="\n  ")
        print("  prefect deployment run occtext/ablation --watch", flush=True)
        serve_deployments()
