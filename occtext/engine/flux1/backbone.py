"""FLUX.1's prompts: T5's tokens, and CLIP's summary of them, which joins the timestep."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from occtext.core.records import Runtime
from occtext.core.settings import FluxSettings
from occtext.engine.backbone.autoencoder import Grid
from occtext.engine.backbone.backbone import Backbone
from occtext.engine.backbone.text_encoder import encode_together
from occtext.engine.backbone.transformer import Conditioning
from occtext.engine.ops.offload import visiting

from .family import FLUX1
from .transformer import Flux1Transformer


class Flux1(Backbone):
    family = FLUX1
    transformer_type = Flux1Transformer
    transformer: Flux1Transformer

    def __init__(self, pipeline: Any, precision: str, runtime: Runtime) -> None:
        super().__init__(pipeline, precision, runtime)
        self.clip = pipeline.text_encoder
        self.clip_tokenizer = pipeline.tokenizer
        self.t5 = pipeline.text_encoder_2.encoder
        self.t5_tokenizer = pipeline.tokenizer_2

    def encode(
        self, asked: Sequence[tuple[str, float]], settings: FluxSettings, sigmas: list[float], grid: Grid
    ) -> list[Conditioning]:
        def ids(tokenizer: Any, length: int) -> list[Tensor]:
            prompts = [prompt for prompt, _ in asked]
            encoded = tokenizer(prompts, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
            return list(encoded.input_ids.to(self.device).split(1))

        dtype = self.autoencoder.stock.dtype
        clip_ids = ids(self.clip_tokenizer, self.clip_tokenizer.model_max_length)
        t5_ids = ids(self.t5_tokenizer, settings.text_tokens)
        with visiting(self.clip, self.device):
            pooled = [self.clip(each).pooler_output[0].to(dtype) for each in clip_ids]
        layers = [*self.t5.block, self.t5.final_layer_norm]
        texts = [text.to(dtype) for text in encode_together(self.t5, layers, len(layers), t5_ids)]
        return self.transformer.condition(texts, pooled, sigmas, [guidance for _, guidance in asked], grid)

    def encoding_layers(self) -> list[nn.Module]:
        return [*self.transformer.modulation.layers, *self.t5.block, self.t5.embed_tokens, self.clip]
