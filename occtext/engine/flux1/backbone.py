"""A loaded FLUX.1: its prompt encoders, its schedule, its transformer and its autoencoder, placed on a device."""

import copy
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from occtext.core.needs import Needs
from occtext.core.recent import Recent
from occtext.core.records import Runtime
from occtext.core.settings import FP8_PRECISIONS, FluxSettings
from occtext.core.token_spans import Locator, without_length_limit
from occtext.engine.ops.cuda_graphs import CudaGraphs
from occtext.engine.ops.device import choose_device, memory_budget, should_compile, this_machine
from occtext.engine.ops.offload import streamed
from occtext.engine.ops.threads import one_thread
from occtext.engine.ops.torch_ops import TorchOps, finite

from . import memory
from .autoencoder import Autoencoder, unpack
from .checkpoint import Checkpoint
from .loading import load_flux
from .transformer import Conditioning, Transformer

PROMPTS_KEPT = 2
"""A scenario's two: samples arrive by scenario."""


class Flux1:
    """Serves any settings but the precision. The stock `pipeline` is left as it was."""

    def __init__(self, pipeline: Any, precision: str, runtime: Runtime) -> None:
        Needs(title="FLUX", precision=precision).require(this_machine(runtime))
        self.device = choose_device(runtime)
        self.budget = memory_budget(runtime, self.device)
        self.compiled = should_compile(runtime, self.device)

        self.scheduler = pipeline.scheduler
        self.clip = pipeline.text_encoder
        self.clip_tokenizer = pipeline.tokenizer
        self.t5 = pipeline.text_encoder_2
        self.t5_tokenizer = pipeline.tokenizer_2
        self.tokenizer = without_length_limit(self.t5_tokenizer.backend_tokenizer.to_str())
        self.prompts: Recent[Conditioning] = Recent(PROMPTS_KEPT)

        self.autoencoder = Autoencoder(copy.deepcopy(pipeline.vae).to(self.device))
        fp8 = precision in FP8_PRECISIONS
        graphs = CudaGraphs(self.device) if self.compiled else None
        self.transformer = Transformer(pipeline.transformer, self.device, choose_ops(fp8, self.compiled), graphs)
        if not fp8 and pipeline.transformer.device.type == "cuda":
            self.budget += sum(self.transformer.block_bytes)  # the caller's own copy of the blocks serves

    @classmethod
    def load(cls, checkpoint: Checkpoint, settings: FluxSettings, runtime: Runtime) -> "Flux1":
        checkpoint.needs(settings).require(this_machine(runtime))
        return cls(load_flux(checkpoint, settings.precision), settings.precision, runtime)

    def make_room(self, settings: FluxSettings) -> None:
        """Keep on the device as many blocks as leave room for such a picture."""
        room = self.budget - memory.working_bytes(settings, self.transformer.config, self.autoencoder.config)
        self.transformer.place(memory.resident_blocks(self.transformer.block_bytes, room))

    def offload_plan(self) -> str:
        if self.device.type == "cpu":
            return "none"
        offloaded = len(self.transformer.blocks) - self.transformer.resident
        return "text encoders, modulation" + (f", {offloaded} blocks" if offloaded else "")

    def sigmas(self, settings: FluxSettings) -> list[float]:
        """The stock pipeline's σ for each step, and a final 0. A larger picture dwells longer on the noisy ones."""
        config = self.scheduler.config
        rows, columns = self.autoencoder.grid(settings.size)
        slope = (config.max_shift - config.base_shift) / (config.max_image_seq_len - config.base_image_seq_len)
        shift = config.base_shift + slope * (rows * columns - config.base_image_seq_len)
        scheduler = self.scheduler.from_config(config)
        scheduler.set_timesteps(sigmas=np.linspace(1, 1 / settings.steps, settings.steps), mu=shift)
        return scheduler.sigmas.tolist()

    def locator(self, settings: FluxSettings) -> Locator:
        return Locator(self.tokenizer, settings.text_tokens)

    def condition(self, prompt: str, settings: FluxSettings) -> Conditioning:
        sigmas = self.sigmas(settings)
        grid = self.autoencoder.grid(settings.size)
        inputs = (prompt, settings.text_tokens, tuple(sigmas), settings.guidance, grid)
        return self.prompts.get(inputs, lambda: self.encode(*inputs))

    @one_thread()
    def encode(
        self, prompt: str, text_tokens: int, sigmas: tuple[float, ...], guidance: float, grid: tuple[int, int]
    ) -> Conditioning:
        def ids(tokenizer: Any, length: int) -> Tensor:
            encoded = tokenizer(prompt, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
            return encoded.input_ids.to(self.device)

        with streamed(self.clip, self.device), streamed(self.t5, self.device):
            pooled = self.clip(ids(self.clip_tokenizer, self.clip_tokenizer.model_max_length)).pooler_output[0]
            text = self.t5(ids(self.t5_tokenizer, text_tokens)).last_hidden_state[0]
        dtype = self.autoencoder.stock.dtype
        return self.transformer.condition(text.to(dtype), pooled.to(dtype), list(sigmas), guidance, grid)

    @torch.inference_mode()
    def decode(self, latents: Tensor, size: tuple[int, int]) -> Image.Image:
        """Cropped to the size, which the tokens may exceed."""
        width, height = size
        with self.autoencoder.releasing_cache():
            picture = finite(self.autoencoder.decode(unpack(latents, self.autoencoder.grid(size))))
        pixels = ((picture / 2 + 0.5).clamp(0, 1).float() * 255).round().byte()
        return Image.fromarray(pixels[:, :height, :width].permute(1, 2, 0).contiguous().cpu().numpy())


def choose_ops(fp8: bool, compiled: bool) -> TorchOps:
    if not compiled:
        return TorchOps(fp8)
    from occtext.engine.ops.triton_ops import TritonOps

    return TritonOps(fp8)
