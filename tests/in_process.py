"""`occtext` in the test's own process, which spares its imports, with a model hub of the test's choice."""

import io
import os
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from huggingface_hub import constants, hf_api

from occtext.cli import main
from occtext.methods import flux, protocol
from occtext.weights import hub, pinning

HUBS_ANSWERS = (hub.listing, pinning.commit_of, pinning.loads_alike, protocol.tokenizer_of, flux.checkpoint_of)


def occtext_here(*arguments, status=0, **environment):
    """What the command printed. `environment` has at least HF_HOME and HF_HUB_OFFLINE."""
    printed = io.StringIO()
    with patch.dict(os.environ, environment), new_hub_client(), redirect_stdout(printed), redirect_stderr(printed):
        assert main(arguments) == status, printed.getvalue()
    return printed.getvalue()


@contextmanager
def new_hub_client():
    """The client reads its variables only when it is imported."""
    endpoint = os.environ.get("HF_ENDPOINT", constants.ENDPOINT)
    settings = {
        "ENDPOINT": endpoint,
        "HUGGINGFACE_CO_URL_TEMPLATE": constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint),
        "HF_HUB_CACHE": str(Path(os.environ["HF_HOME"], "hub")),
        "HF_TOKEN_PATH": str(Path(os.environ["HF_HOME"], "token")),
        "HF_HUB_OFFLINE": os.environ["HF_HUB_OFFLINE"] == "1",
    }
    forget_answers()
    try:
        with patch.multiple(constants, **settings), patch.object(hf_api.api, "endpoint", endpoint):
            yield
    finally:
        forget_answers()


def forget_answers():
    for remembered in HUBS_ANSWERS:
        remembered.cache_clear()
