"""Whether this machine can hold the default model, asked before its download starts."""

import psutil

from .errors import SetupError
from .settings import DEFAULT_MODEL

# In bf16. The offloaded part is the text encoders and the modulation weights, which never stay on the GPU.
DEFAULT_MODEL_GB = 34
OFFLOADED_GB = 17


def check_host(model: str) -> None:
    memory = psutil.virtual_memory().total / 1e9
    if model != DEFAULT_MODEL or memory >= DEFAULT_MODEL_GB:
        return
    import torch

    card = torch.cuda.get_device_properties(0).total_memory / 1e9 if torch.cuda.is_available() else 0
    if memory + min(card, DEFAULT_MODEL_GB - OFFLOADED_GB) < DEFAULT_MODEL_GB:
        raise SetupError(
            f"{model} has {DEFAULT_MODEL_GB} GB of weights, and this machine has {memory:.0f} GB of memory and "
            f"{card:.0f} GB on a GPU: try the miniature with --model mini"
        )
