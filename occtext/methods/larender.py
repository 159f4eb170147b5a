"""LaRender (Zhan and Liu, 2025) on SDXL GLIGEN, from its formulas and on the stock SDXL pipeline.

Each object has its own prompt and box. Every cross-attention layer renders their outputs as a stack of translucent
planes, so that those in front hide those behind.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import diffusers
import torch
import transformers
from diffusers.models.attention import GatedSelfAttentionDense
from torch import Tensor

from occtext.core.errors import InputError
from occtext.core.prompts import Span, find_text
from occtext.core.records import Box, Recipe, Scenario
from occtext.weights.pinning import fetch, folder
from occtext.weights.pipelines import dtype_of

from .larender_settings import LaRenderSettings

GLIGEN_SLOTS = 30


@dataclass(frozen=True)
class Layer:
    prompt: str
    subject: Span
    box: Box


def layers_of(scenario: Scenario, settings: LaRenderSettings) -> list[Layer]:
    """Back to front: the scene, the lettered carrier, the occluder."""

    def around_region(scale: tuple[float, float]) -> Box:
        x0, y0, x1, y1 = scenario.region
        dx = (x1 - x0) * (scale[0] - 1) / 2
        dy = (y1 - y0) * (scale[1] - 1) / 2
        return max(0, x0 - dx), max(0, y0 - dy), min(1, x1 + dx), min(1, y1 + dy)

    carrier = scenario.base_prompt
    scene = scenario.scene or scenario.base_prompt
    occluder = f"{'an' if scenario.occluder[0].lower() in 'aeiou' else 'a'} {scenario.occluder}"
    return [
        Layer(scene, (0, len(scene)), (0, 0, 1, 1)),
        Layer(carrier, find_text(carrier, scenario.text) or (0, len(carrier)), around_region(settings.carrier_box)),
        Layer(occluder, (occluder.index(" ") + 1, len(occluder)), around_region(settings.occluder_box)),
    ]


def composite(outputs: Tensor, masks: Tensor, density: float) -> Tensor:
    """Σ wᵢRᵢ / Σ wᵢ, for outputs R (object, batch, pixel, channel) and masks M (object, pixel), back to front."""
    in_front = masks.flip(0).cumsum(0).flip(0) - masks
    weights = torch.exp(-density * in_front) * (1 - math.exp(-density)) * masks
    weights = weights / weights.sum(0).clamp_min(1e-6)
    return (weights[:, None, :, None].to(outputs.dtype) * outputs).sum(0)


class LatentRenderer:
    """The processor of every cross-attention layer, for one picture."""

    def __init__(self, boxes: list[Box], subjects: list[list[int]], settings: LaRenderSettings) -> None:
        self.boxes = boxes
        self.subjects = subjects
        self.settings = settings
        self.step = 0

    def __call__(self, attn: Any, hidden_states: Tensor, encoder_hidden_states: Tensor, **unused: Any) -> Tensor:
        query = attn.head_to_batch_dim(attn.to_q(hidden_states))
        outputs = []
        masks = []
        contexts = encoder_hidden_states.chunk(len(self.boxes), dim=1)
        for context, subject, box in zip(contexts, self.subjects, self.boxes, strict=True):
            key, value = (attn.head_to_batch_dim(project(context)) for project in (attn.to_k, attn.to_v))
            attention = attn.get_attention_scores(query, key)
            outputs.append(attn.to_out[0](attn.batch_to_head_dim(attention @ value)))
            on_subject = sum(attention[..., token].float() for token in subject).mean(0)  # type: ignore[union-attr]
            low, high = on_subject.aminmax()
            masks.append(self.inside(box, (on_subject - low) / (high - low).clamp_min(1e-12)))
        density = -math.log(max(1 - self.settings.opacity, 1e-6)) * self.settings.steps / (self.step + 1)
        return composite(torch.stack(outputs), torch.stack(masks), density)

    def inside(self, box: Box, values: Tensor) -> Tensor:
        width, height = self.settings.size
        rows = round(math.sqrt(len(values) * height / width))
        plane = values.view(rows, -1)
        columns = len(values) // rows
        x0, y0, x1, y1 = (int(edge * side) for edge, side in zip(box, (columns, rows) * 2, strict=True))
        within = (slice(y0, max(y1, y0 + 1)), slice(x0, max(x1, x0 + 1)))
        kept = torch.zeros_like(plane)
        kept[within] = plane[within]
        return kept.flatten()


def prepare(pipeline: Any, layers: Sequence[Layer], settings: LaRenderSettings) -> dict[str, Any]:
    """Set the UNet up for a new picture, and return the pipeline's arguments."""
    subjects = [subject_tokens(pipeline.tokenizer, layer) for layer in layers]
    renderer = LatentRenderer([layer.box for layer in layers], subjects, settings)
    for name, module in pipeline.unet.named_modules():
        if name.endswith("attn2"):
            module.set_processor(renderer)
    gates = [module for module in pipeline.unet.modules() if isinstance(module, GatedSelfAttentionDense)]

    def begin(step: int) -> None:
        renderer.step = step
        for gate in gates:
            gate.enabled = step < int(settings.grounding * settings.steps)

    def after_step(pipeline: Any, step: int, timestep: Tensor, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        begin(step + 1)
        return tensors

    begin(0)
    prompts = [layer.prompt for layer in layers]
    positive, negative, pooled, negative_pooled = pipeline.encode_prompt(
        [*prompts, ", ".join(prompts)], negative_prompt=""
    )
    return {
        "prompt_embeds": positive[:-1].flatten(0, 1)[None],
        "negative_prompt_embeds": negative[:-1].flatten(0, 1)[None],
        "pooled_prompt_embeds": pooled[-1:],
        "negative_pooled_prompt_embeds": negative_pooled[-1:],
        "guidance_scale": settings.guidance,
        "cross_attention_kwargs": {"gligen": grounding(pipeline, layers, pooled[:-1], settings.guidance > 1)},
        "callback_on_step_end": after_step,
    }


def subject_tokens(tokenizer: Any, layer: Layer) -> list[int]:
    (start, end) = layer.subject
    offsets = tokenizer(layer.prompt, truncation=True, return_offsets_mapping=True)
    return [index for index, (first, last) in enumerate(offsets["offset_mapping"]) if first < end and last > start]


def grounding(pipeline: Any, layers: Sequence[Layer], projected: Tensor, guided: bool) -> dict[str, Tensor]:
    """GLIGEN's slots: each phrase as CLIP-L's pooled and CLIP-G's projected embedding, with its box."""
    ids = pipeline.tokenizer([layer.prompt for layer in layers], padding=True, truncation=True, return_tensors="pt")
    phrases = torch.cat([pipeline.text_encoder(**ids.to(projected.device)).pooler_output, projected], dim=-1)

    def slots(values: Tensor) -> Tensor:
        filled = values.new_zeros(1 + guided, GLIGEN_SLOTS, *values.shape[1:])
        filled[:, : len(values)] = values
        return filled

    masks = slots(phrases.new_ones(len(layers)))
    masks[:-1] = 0  # the unconditional half is not grounded
    boxes = slots(phrases.new_tensor([layer.box for layer in layers]))
    return {"boxes": boxes, "positive_embeddings": slots(phrases), "masks": masks}


def load_grounded_sdxl(recipe: Recipe) -> Any:
    """Part by part: the repository's index names a pipeline of its own, which is remote code."""
    fetch(*recipe.weights)
    root = folder(recipe.weights[0])
    dtype = dtype_of(recipe.precision)
    models: dict[str, Any] = {
        "vae": diffusers.AutoencoderKL,
        "unet": diffusers.UNet2DConditionModel,
        "text_encoder": transformers.CLIPTextModel,
        "text_encoder_2": transformers.CLIPTextModelWithProjection,
    }
    parts = {name: kind.from_pretrained(root / name, dtype=dtype) for name, kind in models.items()}
    if parts["unet"].config.attention_type != "gated":
        raise InputError(f"{recipe.weights[0].source} has no GLIGEN layers")
    parts |= {name: transformers.CLIPTokenizer.from_pretrained(root / name) for name in ("tokenizer", "tokenizer_2")}
    scheduler = diffusers.DPMSolverMultistepScheduler.from_pretrained(root / "scheduler", use_karras_sigmas=True)
    return diffusers.StableDiffusionXLPipeline(**parts, scheduler=scheduler, add_watermarker=False)
