"""A stock diffusers pipeline, placed by the memory that is free. It is never quantised."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from occtext.core.needs import Needs
from occtext.core.records import Rendering, Runtime, Sample
from occtext.engine.ops.device import choose_device, this_machine
from occtext.engine.ops.offload import size_of
from occtext.engine.ops.torch_ops import finite


def part_bytes(pipeline: Any) -> list[int]:
    return [size_of(part) for part in pipeline.components.values() if isinstance(part, torch.nn.Module)]


def offload_plan(parts: list[int], room: float) -> str:
    if sum(parts) <= room:
        return "none"
    return "idle models" if max(parts) <= room else "every layer"


class Fp32Noise(TorchFunctionMode):
    """What a seed gives in bf16 or fp16 depends on the version of PyTorch, so noise is drawn in fp32 and rounded."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = kwargs or {}
        if function is torch.randn and (dtype := options.get("dtype")):
            return function(*args, **options | {"dtype": torch.float32}).to(dtype)
        return function(*args, **options)


def draw_noise_in_fp32(pipeline: Any) -> None:
    """Only where the first latents are made: the mode would slow every other operation."""
    if not (stock := getattr(pipeline, "prepare_latents", None)):
        return

    def prepare_latents(*arguments: Any, **options: Any) -> Any:
        with Fp32Noise():
            return stock(*arguments, **options)

    pipeline.prepare_latents = prepare_latents


class StockPipeline:
    def __init__(self, make: Callable[[], Any], needs: Needs, runtime: Runtime) -> None:
        device = choose_device(runtime)
        machine = this_machine(runtime)
        needs.require(machine)
        self.pipeline = make()
        self.pipeline.set_progress_bar_config(disable=True)
        draw_noise_in_fp32(self.pipeline)
        self.offload = offload_plan(part_bytes(self.pipeline), machine.gpu_bytes - needs.least_gpu_bytes)
        if self.offload == "none":
            self.pipeline.to(device)
        elif self.offload == "idle models":
            self.pipeline.enable_model_cpu_offload(device=device)
        else:
            self.pipeline.enable_sequential_cpu_offload(device=device)

    @torch.no_grad()
    def render(self, sample: Sample, arguments: Callable[[Any, Sample], dict[str, Any]]) -> Rendering:
        settings = sample.recipe.settings
        generator = torch.Generator().manual_seed(sample.seed)
        pictures = self.pipeline(
            width=settings.size[0],
            height=settings.size[1],
            num_inference_steps=settings.steps,
            generator=generator,
            output_type="pt",  # as a picture, NaN would pass for black
            **arguments(self.pipeline, sample),
        ).images
        processor = self.pipeline.image_processor
        (image,) = processor.numpy_to_pil(processor.pt_to_numpy(finite(pictures)))
        return Rendering(image, details={"offload": self.offload})
