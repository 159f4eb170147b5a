"""Z-Image's prompts: a chat message, as the last layer but one of a language model sees it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from occtext.core.records import Runtime
from occtext.core.settings import FluxSettings
from occtext.core.token_spans import Locator
from occtext.engine.backbone.autoencoder import Grid
from occtext.engine.backbone.backbone import Backbone
from occtext.engine.backbone.text_encoder import encode_together
from occtext.engine.backbone.transformer import Conditioning

from .family import Z_IMAGE
from .transformer import ZImageTransformer

PLACEHOLDER = "\0"


class ZImage(Backbone):
    family = Z_IMAGE
    transformer_type = ZImageTransformer
    transformer: ZImageTransformer
    latent_type = torch.float32

    def __init__(self, pipeline: Any, precision: str, runtime: Runtime) -> None:
        super().__init__(pipeline, precision, runtime)
        self.qwen = pipeline.text_encoder.base_model
        self.chat = pipeline.tokenizer

    def as_message(self, prompt: str) -> str:
        messages = [{"role": "user", "content": prompt}]
        return self.chat.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, enable_thinking=True)

    def locator(self, settings: FluxSettings) -> Locator:
        preamble, _, _ = self.as_message(PLACEHOLDER).partition(PLACEHOLDER)
        return replace(super().locator(settings), preamble=preamble)

    def encode(
        self, asked: Sequence[tuple[str, float]], settings: FluxSettings, sigmas: list[float], grid: Grid
    ) -> list[Conditioning]:
        messages = [self.as_message(prompt) for prompt, _ in asked]
        limit = settings.text_tokens
        padding = {"padding": "max_length", "padding_side": "right"}  # no token attends to later ones, so no mask
        encoded = self.chat(messages, max_length=limit, truncation=True, return_tensors="pt", **padding)
        ids = encoded.input_ids.to(self.device).split(1)
        states = encode_together(self.qwen, [*self.qwen.layers, self.qwen.norm], len(self.qwen.layers) - 1, ids)
        lengths = encoded.attention_mask.sum(1).tolist()
        texts = [each[:length].to(self.autoencoder.stock.dtype) for each, length in zip(states, lengths, strict=True)]
        return self.transformer.condition(texts, sigmas, grid, limit)

    def encoding_layers(self) -> list[nn.Module]:
        transformer = self.transformer
        return [*self.qwen.layers, self.qwen.embed_tokens, *transformer.text_layers, *transformer.modulation.layers]
