"""`occtext bench` for FLUX.1-dev."""

from typing import Any

from torch import Tensor, nn

from occtext.core.settings import FluxSettings, MaskSettings
from occtext.engine.ops.linear import Fp8Linear, Linear, quantise

from . import checkpoints
from .speed import NEW_TEXT, Bench


class StockFp8(nn.Module):
    """Row-wise FP8 for a stock layer, left to the compiler."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.quantised = Fp8Linear(Linear(layer.weight, layer.bias))

    def forward(self, x: Tensor) -> Tensor:
        return self.quantised.product(quantise(x.flatten(0, -2))).unflatten(0, x.shape[:-1])


def quantise_stock(model: Any) -> None:
    for block in (*model.transformer_blocks, *model.single_transformer_blocks):
        for name, layer in list(block.named_modules()):
            if isinstance(layer, nn.Linear) and "norm" not in name:
                block.set_submodule(name, StockFp8(layer))


class Flux1Bench(Bench):
    title = "FLUX.1-dev"
    needed_gb = 45
    build = staticmethod(checkpoints.flux)
    full_size = FluxSettings()
    tiny = FluxSettings(size=(96, 96), text_tokens=32, steps=5, mask=MaskSettings(cutoff=1))

    def run(self) -> dict[str, Any]:
        time_literal = self.time_literal_and_ours()
        self.pipeline.transformer.fuse_qkv_projections()
        quantise_stock(self.pipeline.transformer)
        time_literal("literal-fp8")
        return self.figures

    def time_ours(self) -> None:
        with self.capped("bf16", 22) as model:
            whole = self.time_dual_stream(model, "bf16")
            layered = self.time_layered(model, "bf16")
        with self.capped("fp8", 14.5) as model:
            self.time_dual_stream(model, "fp8")
            self.time_layered(model, "fp8")
            self.time_picture(model, "again-fp8", self.layered("fp8", place="left"), share=True)
            self.time_dual_stream(model, "fast")
            self.time_layered(model, "fast")
        with self.capped("bf16", 11) as model:
            self.warm_up(model, self.settings)
            offloaded = self.time_picture(model, "bf16-11gb", self.sample(self.settings, text=NEW_TEXT))
            self.note("same_picture", "bf16-11gb", offloaded.image == whole.image)
            offloaded = self.time_layered(model, "bf16", suffix="-11gb")
            self.note("same_picture", "layered-bf16-11gb", offloaded.image == layered.image)
