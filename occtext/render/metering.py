"""The transformer as one request sees it: its passes are counted and reported, and can be cancelled."""

from collections.abc import Sequence

from occtext.core.errors import CancelledError
from occtext.engine.backbone.transformer import Call
from occtext.engine.ops.attention import Pass
from occtext.engine.sampling.sampler import Model

from .request import Request
from .variants import VARIANTS


class MeteredModel:
    def __init__(self, model: Model, request: Request) -> None:
        self.model = model
        self.layers = model.layers
        self.request = request
        self.planned = VARIANTS[request.sample.method].passes(
            request.sample.recipe.settings, has_mask=request.mask is not None, preview=request.preview
        )
        self.passes = 0
        self.spared = 0
        """Of those planned, the passes that an earlier picture made."""

    def together(self, calls: Sequence[Call]) -> list[Pass]:
        if self.request.cancel and self.request.cancel.is_set():
            raise CancelledError
        out = self.model.together(calls)
        for _ in calls:
            self.passes += 1
            if self.request.progress:
                self.request.progress(self.passes, self.planned - self.spared)
        return out
