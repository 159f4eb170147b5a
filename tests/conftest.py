import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from occtext.environment import keep_private

keep_private()
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["PYTHONPATH"] = str(Path(__file__).parent)  # so that subprocesses and actors find the stand-ins
for name in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)
if not shutil.which("nvidia-smi"):
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None,
 suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def narrow(tmp_path_factory):
    """A random FLUX with the real 19 + 38 blocks and no settings file, so that FLUX.1-dev's sites apply."""
    from occtext.bench import checkpoints

    folder = tmp_path_factory.mktemp("narrow")
    pipeline = checkpoints.flux(full=False)
    for name, weight in pipeline.transformer.named_parameters():
        if ".attn.norm_" in name:
            weight.uniform_(1, 3)  # sharp attention, or a wrong K or V would change next to nothing
    pipeline.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def quick():
    """The miniature at ten steps."""
    from helpers import QUICK

    from occtext import Renderer

    return Renderer("mini", QUICK)
