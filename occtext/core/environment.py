"""Switches that keep every tool from calling home or proxying a local call, set before any of them is imported."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

STATE = Path(".occtext")
"""Prefect's and MLflow's databases, beside the project."""

DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or each worker gets a copy of the folder and a new environment
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
}

DESIGN_PACKAGES = ("cv2", "onnxruntime", "psd_tools", "rapidfuzz", "rapidocr", "starlette", "timm", "uvicorn")
"""What the `design` extra brings."""

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


def keep_private() -> None:
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    os.environ |= proxy_exceptions()


def proxy_exceptions() -> dict[str, str]:
    """The variables that keep loopback calls, and their passwords, from the user's proxy. Empty if there is none."""
    from urllib.request import getproxies, getproxies_environment  # slow, and `--help` has no need of it

    proxies = {scheme: url for scheme, url in getproxies().items() if scheme not in ("no", "no_grpc")}
    if not proxies:
        return {}
    # Tools differ in which spelling they prefer, so each spelling keeps its own hosts.
    lower = os.environ.get("no_proxy", "")
    upper = os.environ.get("NO_PROXY", "")
    grpc = os.environ.get("no_grpc_proxy", "")  # noqa: SIM112 - gRPC reads no other spelling
    variables = {"no_grpc_proxy": with_loopback(grpc or lower or upper)}  # gRPC does not understand `*`
    for name, hosts in {"no_proxy": lower or upper, "NO_PROXY": upper or lower}.items():
        variables[name] = "*" if hosts.strip() == "*" else with_loopback(hosts)  # `*` means every host only alone

    # Once any such variable is set, Python no longer reads the proxy from macOS's settings.
    if not getproxies_environment():
        variables |= {f"{scheme}_proxy": url for scheme, url in proxies.items()}
    return variables


def with_loopback(hosts: str) -> str:
    named = [host.strip() for host in hosts.split(",") if host.strip()]
    return ",".join(dict.fromkeys([*named, *LOOPBACK_NAMES]))


@contextmanager
def importing() -> Iterator[None]:
    """Large libraries make millions of objects that never die. Not scanning them saves a fifth of their import."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        atexit.register(gc.unfreeze)  # or Triton reports its frozen objects as leaks
        gc.enable()
