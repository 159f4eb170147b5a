"""`occtext` with another kind of actor, which the first argument names."""

import os
import sys

from occtext.cli import main
from occtext.core.needs import Machine
from occtext.experiment.cluster.actors import Actor, Pool


class Sized(Actor):
    """The GPUs of `two_nodes` are pretended, so their sizes are too."""

    cards = {"large": 80e9, "small": 24e9}

    def machine(self):
        return Machine(device="card", gpu_bytes=self.cards[os.environ["NODE_NAME"]])


class WarmedUp(Actor):
    """On a busy machine, importing the model's classes would outlast a short `cluster.timeout`."""

    def __init__(self, runtime):
        super().__init__(runtime)
        from diffusers import AutoencoderKL, FluxPipeline, FluxTransformer2DModel  # noqa: F401


if __name__ == "__main__":
    Pool.actor = {"Sized": Sized, "WarmedUp": WarmedUp}[sys.argv[1]]
    sys.exit(main(sys.argv[2:]))
