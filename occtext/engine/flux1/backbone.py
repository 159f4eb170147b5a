"""A loaded FLUX.1: its prompt encoders, its schedule, its transformer and its autoencoder, placed on a device."""

import copy
from collections.abc import Sequence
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
from occtext.engine.backbone.autoencoder import Autoencoder, pack, unpack
from occtext.engine.backbone.checkpoint import Checkpoint
from occtext.engine.ops.conveyor import away_for
from occtext.engine.ops.cuda_graphs import CudaGraphs
from occtext.engine.ops.device import choose_device, memory_budget, should_compile, this_machine
from occtext.engine.ops.offload import tensors_of, visiting
from occtext.engine.ops.page_locking import lock
from occtext.engine.ops.threads import one_thread
from occtext.engine.ops.torch_ops import TorchOps, finite

from . import memory
from .loading import load_flux
from .text_encoder import encode_together
from .transformer import Conditioning, Transformer

PROMPTS_KEPT = 3
"""A scenario's: samples arrive by scenario."""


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
        self.encodings = 0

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

    def make_room(self, settings: FluxSettings, base_only: bool = False) -> None:
        """Keep on the device as many blocks as leave room for such a picture."""
        configs = self.transformer.config, self.autoencoder.config
        room = self.budget - memory.working_bytes(settings, *configs, base_only=base_only)
        self.transformer.place(away_for(self.transformer.block_bytes, room))

    def offload_plan(self) -> str:
        if self.device.type == "cpu":
            return "none"
        offloaded = len(self.transformer.away or ())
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

    def condition(
        self, prompts: Sequence[str], settings: FluxSettings, guidances: Sequence[float] | None = None
    ) -> list[Conditioning]:
        """Each prompt has its guidance, by default that of the settings."""
        sigmas = self.sigmas(settings)
        shared = (settings.text_tokens, tuple(sigmas), self.autoencoder.grid(settings.size))
        asked = list(zip(prompts, guidances or [settings.guidance] * len(prompts), strict=True))
        found = {each: kept for each in asked if (kept := self.prompts.values.get((each, shared)))}
        if new := [each for each in dict.fromkeys(asked) if each not in found]:
            found |= zip(new, self.encode(new, settings, sigmas), strict=True)
        for each, conditioning in found.items():
            self.prompts.put((each, shared), conditioning)
        return [found[each] for each in asked]

    @one_thread()
    def encode(
        self, asked: Sequence[tuple[str, float]], settings: FluxSettings, sigmas: list[float]
    ) -> list[Conditioning]:
        def ids(tokenizer: Any, length: int) -> list[Tensor]:
            prompts = [prompt for prompt, _ in asked]
            encoded = tokenizer(prompts, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
            return list(encoded.input_ids.to(self.device).split(1))

        self.encodings += 1
        if self.encodings == 2:  # for a single picture it would cost more than it saves
            self.lock_encoders()
        dtype = self.autoencoder.stock.dtype
        with visiting(self.clip, self.device):
            clip_ids = ids(self.clip_tokenizer, self.clip_tokenizer.model_max_length)
            pooled = [self.clip(each).pooler_output[0].to(dtype) for each in clip_ids]
        texts = [text.to(dtype) for text in encode_together(self.t5, ids(self.t5_tokenizer, settings.text_tokens))]
        grid = self.autoencoder.grid(settings.size)
        return self.transformer.condition(texts, pooled, sigmas, [guidance for _, guidance in asked], grid)

    def lock_encoders(self) -> None:
        """As many of their layers as the host has room for."""
        modulation = self.transformer.modulation
        for part in (*modulation.layers, *self.t5.encoder.block, self.t5.encoder.embed_tokens, self.clip):
            tensors = tensors_of(part)
            if self.device.type == "cuda" and tensors[0].is_cpu:
                lock(tensors)

    def encode_picture(self, image: Image.Image) -> Tensor:
        """Its edges are repeated to fill the last tokens."""
        side = self.autoencoder.token_side
        pixels = np.pad(np.asarray(image), ((0, -image.height % side), (0, -image.width % side), (0, 0)), mode="edge")
        planes = self.autoencoder.encode(torch.from_numpy(pixels).permute(2, 0, 1) / 127.5 - 1)
        return pack(planes).to(self.autoencoder.stock.dtype)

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
