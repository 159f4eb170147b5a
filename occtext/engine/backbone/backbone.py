"""A loaded model: its prompt encoders, its schedule, its transformer and its autoencoder, placed on a device."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from occtext.core.needs import Needs
from occtext.core.recent import Recent
from occtext.core.records import Runtime
from occtext.core.settings import FP8_PRECISIONS, FluxSettings
from occtext.core.token_spans import Locator, without_length_limit
from occtext.engine.ops.conveyor import away_for
from occtext.engine.ops.cuda_graphs import CudaGraphs
from occtext.engine.ops.device import choose_device, memory_budget, should_compile, this_machine
from occtext.engine.ops.offload import tensors_of
from occtext.engine.ops.page_locking import lock
from occtext.engine.ops.threads import one_thread
from occtext.engine.ops.torch_ops import TorchOps, finite

from .autoencoder import Autoencoder, Grid, pack, unpack
from .checkpoint import Checkpoint
from .family import Family
from .loading import load_stock
from .memory import Costs
from .transformer import Conditioning, Transformer

PROMPTS_KEPT = 3
"""A scenario's: samples arrive by scenario."""


class Backbone(ABC):
    """Serves any settings but the precision. The stock `pipeline` is left as it was."""

    family: ClassVar[Family]
    transformer_type: ClassVar[type[Transformer]]
    latent_type: ClassVar[torch.dtype | None] = None
    """If it is not that of the weights."""

    def __init__(self, pipeline: Any, precision: str, runtime: Runtime) -> None:
        Needs(title=self.family.name, precision=precision).require(this_machine(runtime))
        self.device = choose_device(runtime)
        self.budget = memory_budget(runtime, self.device)
        self.compiled = should_compile(runtime, self.device)

        self.scheduler = pipeline.scheduler
        self.tokenizer = without_length_limit(getattr(pipeline, self.family.tokenizer).backend_tokenizer.to_str())
        self.prompts: Recent[Conditioning] = Recent(PROMPTS_KEPT)
        self.encodings = 0

        self.autoencoder = Autoencoder(copy.deepcopy(pipeline.vae).to(self.device), self.latent_type)
        self.shape = self.family.shape(pipeline.transformer.config)
        fp8 = precision in FP8_PRECISIONS
        ops = choose_ops(fp8, self.compiled)
        graphs = CudaGraphs(self.device) if self.compiled else None
        self.transformer = self.transformer_type(pipeline.transformer, self.device, ops, graphs)
        if not fp8 and pipeline.transformer.device.type == "cuda":
            self.budget += sum(self.transformer.block_bytes)  # the caller's own copy of the blocks serves

    @abstractmethod
    def encode(
        self, asked: Sequence[tuple[str, float]], settings: FluxSettings, sigmas: list[float], grid: Grid
    ) -> list[Conditioning]:
        """For each prompt and its guidance."""

    @abstractmethod
    def encoding_layers(self) -> list[nn.Module]:
        """Those that live in host memory, and visit the device during `encode`."""

    @classmethod
    def load(cls, checkpoint: Checkpoint, settings: FluxSettings, runtime: Runtime) -> Self:
        checkpoint.needs(settings).require(this_machine(runtime))
        return cls(load_stock(checkpoint, settings.precision), settings.precision, runtime)

    def make_room(self, settings: FluxSettings, base_only: bool = False) -> None:
        """Keep on the device as many blocks as leave room for such a picture."""
        costs = Costs(settings, self.shape, self.autoencoder.config.block_out_channels)
        self.transformer.place(away_for(self.transformer.block_bytes, self.budget - costs.working_bytes(base_only)))

    @property
    def waits_for_bus(self) -> bool:
        """A few visiting blocks arrive while the others compute."""
        return len(self.transformer.away or ()) > self.transformer.layers / 4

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
        grid = self.autoencoder.grid(settings.size)
        shared = (settings.text_tokens, tuple(sigmas), grid)
        asked = list(zip(prompts, guidances or [settings.guidance] * len(prompts), strict=True))
        found = {each: kept for each in asked if (kept := self.prompts.values.get((each, shared)))}
        if new := [each for each in dict.fromkeys(asked) if each not in found]:
            self.encodings += 1
            if self.encodings == 2:  # for a single picture it would cost more than it saves
                self.lock_encoders()
            with one_thread():
                found |= zip(new, self.encode(new, settings, sigmas, grid), strict=True)
        for each, conditioning in found.items():
            self.prompts.put((each, shared), conditioning)
        return [found[each] for each in asked]

    def lock_encoders(self) -> None:
        """As many of their layers as the host has room for."""
        for tensors in map(tensors_of, self.encoding_layers()):
            if self.device.type == "cuda" and tensors[0].is_cpu and not tensors[0].is_pinned():
                lock(tensors)

    def encode_picture(self, image: Image.Image) -> Tensor:
        """Its edges are repeated to fill the last tokens."""
        side = self.autoencoder.token_side
        pixels = np.pad(np.asarray(image), ((0, -image.height % side), (0, -image.width % side), (0, 0)), mode="edge")
        planes = self.autoencoder.encode(torch.from_numpy(pixels).permute(2, 0, 1) / 127.5 - 1)
        return pack(planes).to(self.autoencoder.latent_type)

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
