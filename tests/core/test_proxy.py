"""A proxy in the environment gets the calls to the hub, and none that stay on this machine."""

import os
import sys
from pathlib import Path
from unittest.mock import patch
from urllib.request import proxy_bypass_environment

import pytest
from helpers import occtext, project
from proxies import SPELLINGS, refusing_server, without_proxies

from occtext.core import environment

LOOPBACK = "127.0.0.1,localhost,::1"


@pytest.fixture(autouse=True)
def own_environment():
    """Starts without the machine's proxy, and undoes what `keep_private` sets."""
    with patch.dict(os.environ, without_proxies(), clear=True):
        yield


@pytest.fixture
def proxy():
    with refusing_server() as server:
        yield server


@pytest.mark.parametrize(
    ("given", "lower", "upper"),
    [
        ({}, LOOPBACK, LOOPBACK),
        ({"no_proxy": ".corp, 10.0.0.0/8"}, f".corp,10.0.0.0/8,{LOOPBACK}", f".corp,10.0.0.0/8,{LOOPBACK}"),
        ({"NO_PROXY": ".corp"}, f".corp,{LOOPBACK}", f".corp,{LOOPBACK}"),
        ({"no_proxy": "", "NO_PROXY": ".corp"}, f".corp,{LOOPBACK}", f".corp,{LOOPBACK}"),
        ({"no_proxy": "a", "NO_PROXY": "b"}, f"a,{LOOPBACK}", f"b,{LOOPBACK}"),
        ({"no_proxy": "localhost"}, "localhost,127.0.0.1,::1", "localhost,127.0.0.1,::1"),
        ({"NO_PROXY": "*"}, "*", "*"),
    ],
)
def test_the_users_exceptions_are_kept_however_often_loopback_is_added(given, lower, upper):
    os.environ |= {"https_proxy": "http://proxy.invalid", **given}
    for _ in range(2):
        environment.keep_private()
        assert (os.environ["no_proxy"], os.environ["NO_PROXY"]) == (lower, upper)
    assert proxy_bypass_environment("127.0.0.1:4200")
    assert proxy_bypass_environment("hub.invalid") == (lower == "*")


@pytest.mark.skipif(sys.platform != "linux", reason="the system's settings may name a proxy")
def test_without_a_proxy_nothing_is_set():
    environment.keep_private()
    assert os.environ == without_proxies()


def test_a_proxy_from_the_systems_settings_still_serves_the_hub(monkeypatch):
    monkeypatch.setattr("urllib.request.getproxies", lambda: {"https": "http://proxy.invalid"})
    environment.keep_private()
    assert (os.environ["https_proxy"], os.environ["no_proxy"]) == ("http://proxy.invalid", LOOPBACK)


def call_with_every_client(host, port):
    """The libraries through which Prefect, MLflow, the hub and Ray make their calls. Each of them is refused."""
    import grpc
    import httpx
    import requests
    from websockets.exceptions import InvalidStatus
    from websockets.sync.client import connect

    httpx.get(f"http://{host}:{port}/httpx")
    requests.get(f"http://{host}:{port}/requests")
    with pytest.raises(InvalidStatus):
        connect(f"ws://{host}:{port}/websockets")
    with grpc.insecure_channel(f"{host}:{port}") as channel, pytest.raises(grpc.RpcError):
        channel.unary_unary("/grpc")(b"", timeout=5)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize(
    "given",
    [
        *({name: "http://PROXY"} for name in SPELLINGS),
        {"all_proxy": "socks5://PROXY"},
        {"http_proxy": "http://PROXY", "no_proxy": "*"},
        {"http_proxy": "http://PROXY", "NO_PROXY": ".corp"},
        {"http_proxy": "http://PROXY", "no_grpc_proxy": ".corp"},
    ],
    ids=lambda given: " ".join(f"{name}={value}" for name, value in given.items()),
)
def test_no_client_takes_a_loopback_call_to_the_proxy(given, host, proxy):
    os.environ |= {name: value.replace("PROXY", f"127.0.0.1:{proxy.port}") for name, value in given.items()}
    environment.keep_private()
    with refusing_server() as local:
        call_with_every_client(host, local.port)
    assert proxy.seen == []
    assert {line.split()[1] for line in local.seen} == {"/httpx", "/requests", "/websockets", "*"}  # `*` is HTTP/2's


def test_the_hub_is_still_reached_through_the_proxy(proxy):
    project(model="test/mini", methods=["flux"])
    hub = {"HF_ENDPOINT": "http://hub.invalid", "HF_HOME": str(Path("cache").resolve()), "HF_HUB_OFFLINE": "0"}
    occtext("check", status=None, http_proxy=proxy.url, HF_TOKEN="", **hub)
    assert proxy.seen
    assert all(" http://hub.invalid/" in line for line in proxy.seen)
