"""`occtext bench` for Z-Image-Turbo."""

from occtext.core import schema
from occtext.core.settings import FluxSettings
from occtext.core.trees import merge
from occtext.engine.z_image.family import TURBO

from . import checkpoints
from .speed import Bench

# For the paper's method: as many as it has on FLUX.1-dev. Which they are changes no time.
LAYERS = {
    "sites": [2, 3, 5, 16, 18, 29, 30],
    "mask.text_layers": [22, 23, 24, 25],
    "mask.object_layers": [22, 23, 24, 25],
}
TINY = {"size": "96x96", "sites": [2, 5], "mask.text_layers": [4], "mask.object_layers": [4]}


class ZImageBench(Bench):
    title = "Z-Image-Turbo"
    needed_gb = 30
    build = staticmethod(checkpoints.z_image)
    full_size = schema.build(FluxSettings, merge(TURBO, LAYERS))
    tiny = schema.build(FluxSettings, merge(TURBO, TINY))

    def time_ours(self) -> None:
        with self.capped("bf16", 15) as model:
            self.time_dual_stream(model, "bf16")
            self.time_layered(model, "bf16")
            self.time_picture(model, "again-bf16", self.layered("bf16", place="left"), share=True)
        with self.capped("fp8", 11) as model:
            self.warm_up(model, self.settings)
            self.time_layered(model, "fp8")
