"""Cards, drivers and hosts that cannot do the work say so in one line."""

import warnings
from pathlib import Path

import pytest
import torch
from helpers import REQUEST, SMALL_AND_QUICK

from occtext import Renderer, Runtime
from occtext.core.errors import SetupError
from occtext.core.needs import Machine, Needs
from occtext.engine.flux1.backbone import Flux1
from occtext.engine.ops import device, page_locking

FLUX = {"title": "FLUX", "weight_bytes": 34e9, "least_gpu_bytes": 4e9, "resident_bytes": 17e9}
CPU = Machine(device="cpu", no_gpu="torch sees no GPU")


def card(capability=(9, 0), gigabytes=24, host=64):
    return Machine(device="card", capability=capability, gpu_bytes=gigabytes * 1e9, host_bytes=host * 1e9)


@pytest.mark.parametrize(
    ("machine", "precision", "message"),
    [
        (card(gigabytes=2), "bf16", r"needs 4\.0 GB.*2\.0 GB is free"),
        (card((8, 0)), "fp8", r"fp8 needs compute capability 8\.9.*precision=bf16"),
        (card((7, 5)), "bf16", r"bf16 needs compute capability 8\.0.*precision=fp32"),
        (card(gigabytes=12, host=16), "bf16", "keeps 22 GB of weights in host memory.*has 16 GB"),
        (CPU, "bf16", "on a CPU, and torch sees no GPU.*--model mini.*runtime.device=cpu"),
    ],
)
def test_a_machine_that_cannot_hold_the_model_is_refused_with_the_reason(machine, precision, message):
    with pytest.raises(SetupError, match=message):
        Needs(**FLUX, precision=precision).require(machine)


@pytest.mark.parametrize(
    ("machine", "precision"),
    [(card(), "fp8"), (card((8, 6), 12), "bf16"), (card((7, 5)), "fp32"), (Machine(device="cpu"), "bf16")],
)
def test_a_machine_that_can_is_not(machine, precision):
    assert Needs(**FLUX, precision=precision).problems(machine) == []


@pytest.fixture
def probes():
    """Each test may pretend another machine."""
    device.why_no_gpu.cache_clear()
    device.why_no_triton.cache_clear()
    yield
    device.why_no_gpu.cache_clear()
    device.why_no_triton.cache_clear()


def test_a_driver_that_is_too_old_is_named(probes, monkeypatch):
    def too_old():
        warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old", stacklevel=1)
        return False

    Path("version").write_text("NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.183.01  Sun May 12 2024\n")
    monkeypatch.setattr(device, "DRIVER_FILE", Path("version"))
    monkeypatch.setattr(torch.cuda, "is_available", too_old)
    monkeypatch.setattr(torch.version, "cuda", "13.2")
    with pytest.raises(SetupError, match=r"is cuda, but .* driver 580 or newer, and this machine has 535\.183\.01"):
        device.this_machine(Runtime(device="cuda"))
    assert str(device.this_machine(Runtime())).startswith("cpu, because torch")
    assert str(device.this_machine(Runtime(device="cpu"))) == "cpu"


@pytest.mark.parametrize("lacking", ["a C compiler", "Python.h"])
def test_what_triton_lacks_is_named_and_plain_pytorch_runs(lacking, probes, monkeypatch, capsys):
    pytest.importorskip("triton")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CC", "cc" if lacking == "Python.h" else "")
    monkeypatch.setattr(device.sysconfig, "get_config_var", lambda name: "empty")
    assert not device.should_compile(Runtime(), torch.device("cuda"))
    (line,) = capsys.readouterr().err.splitlines()
    assert f"plain PyTorch runs, which is slower, because Triton needs {lacking}" in line


@pytest.mark.parametrize("stage", ["load", "decode"])
def test_running_out_of_memory_is_an_error_for_the_user(stage, monkeypatch):
    def exhaust(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    monkeypatch.setattr(Flux1, stage, exhaust)
    with pytest.raises(SetupError, match=r"ran out of memory.*runtime\.memory_gb"):
        Renderer("mini", SMALL_AND_QUICK).render(**REQUEST)


def test_no_memory_is_locked_that_a_batch_job_could_not_hold(tmp_path, monkeypatch):
    for group, limit in {"job": 1000, "job/step": "max"}.items():
        (tmp_path / group).mkdir()
        (tmp_path / group / "memory.max").write_text(f"{limit}\n")
        (tmp_path / group / "memory.stat").write_text("anon 300\nfile 600\nshmem 80\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(page_locking, "CGROUPS", tmp_path)
    monkeypatch.setattr(page_locking, "OWN_CGROUP", tmp_path / "own")
    assert page_locking.spare_bytes() == pytest.approx(500)
    assert not page_locking.lock([torch.zeros(200)])
