"""Other models, each called as its authors recommend. docs/baselines.md gives the sources."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from occtext.core.records import Recipe, Sample, Scenario
from occtext.engine.z_image.family import Z_IMAGE
from occtext.weights.pinning import fetch, folder, pin

from .larender_settings import LaRenderSettings
from .protocol import PipelineMethod, PipelineSettings


class Sdxl(PipelineMethod):
    backbone_name = "SDXL"
    defaults = {"model": "stabilityai/stable-diffusion-xl-base-1.0", "precision": "fp16"}
    token_limit = ("tokenizer", 77)
    working_gb = 8.0  # it decodes in fp32
    stored_bytes = 4
    h100_seconds_a_step = 0.061

    def parts(self, recipe: Recipe) -> dict[str, Any]:
        return {"add_watermarker": False}


@dataclass(frozen=True, kw_only=True)
class HiDreamSettings(PipelineSettings):
    llama: str = field(default="meta-llama/Llama-3.1-8B-Instruct", compare=False)
    """The fourth text encoder, which HiDream's repository does not hold."""
    llama_revision: str | None = field(default=None, compare=False)


class HiDream(PipelineMethod):
    backbone_name = "HiDream-I1"
    settings = HiDreamSettings
    defaults = {"model": "HiDream-ai/HiDream-I1-Full"}
    token_limit = ("tokenizer_3", 128)
    h100_seconds_a_step = 0.373

    def recipe(self, options: Mapping[str, Any]) -> Recipe:
        recipe = super().recipe(options)
        llama = pin(recipe.settings.llama, recipe.settings.llama_revision, "llama", marker="config.json")
        return replace(recipe, weights=(*recipe.weights, llama))

    def parts(self, recipe: Recipe) -> dict[str, Any]:
        from transformers import AutoTokenizer, LlamaForCausalLM

        from occtext.weights.pipelines import dtype_of

        fetch(llama := recipe.weights[1])
        return {
            "tokenizer_4": AutoTokenizer.from_pretrained(folder(llama)),
            "text_encoder_4": LlamaForCausalLM.from_pretrained(folder(llama), dtype=dtype_of(recipe.precision)),
        }


@dataclass(frozen=True, kw_only=True)
class QwenSettings(PipelineSettings):
    negative_prompt: str = "低分辨率，低画质，肢体畸形，手指畸形，画面过饱和，蜡像感，人脸无细节，过度光滑，画面具有AI感。构图混乱。文字模糊，扭曲。"  # noqa: E501
    """The model card's. Without any, the pipeline switches guidance off."""


class QwenImage(PipelineMethod):
    backbone_name = "Qwen-Image"
    settings = QwenSettings
    defaults = {"model": "Qwen/Qwen-Image-2512", "guidance": 4}
    token_limit = ("tokenizer", 512)
    working_gb = 6.0
    h100_seconds_a_step = 0.389

    def arguments(self, pipeline: Any, sample: Sample) -> dict[str, Any]:
        settings = sample.recipe.settings
        return {
            "prompt": sample.scenario.edit_prompt,
            "negative_prompt": settings.negative_prompt or " ",
            "true_cfg_scale": settings.guidance,
        }


class ZImage(PipelineMethod):
    backbone_name = "Z-Image"
    defaults = {"model": "Tongyi-MAI/Z-Image-Turbo", "steps": 8, "guidance": 0}
    token_limit = ("tokenizer", 504)  # the chat template takes the rest of 512
    stored_bytes = Z_IMAGE.stored_bytes
    h100_seconds_a_step = 0.147


class LaRenderGligen(Sdxl):
    settings = LaRenderSettings
    defaults = {"model": "jiuntian/gligen-xl-1024", "precision": "fp16", "guidance": 7}
    reads = ("scene", "base_prompt", "text", "occluder", "region")
    h100_seconds_a_step = 0.167

    def check(self, scenario: Scenario, recipe: Recipe) -> None:
        self.check_within_limit(scenario.base_prompt, scenario, recipe)

    def pipeline(self, recipe: Recipe) -> Any:
        from .larender import load_grounded_sdxl

        return load_grounded_sdxl(recipe)

    def arguments(self, pipeline: Any, sample: Sample) -> dict[str, Any]:
        from .larender import layers_of, prepare

        settings = sample.recipe.settings
        return prepare(pipeline, layers_of(sample.scenario, settings), settings)
