"""Object detectors. Each returns corner boxes as fractions of the picture, clipped to it, best first."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from occtext.core.errors import InputError, SetupError
from occtext.core.records import Weights
from occtext.weights.pinning import fetch, folder, pin, small_file

from .findings import SCORE_FLOOR, Detect, Detection

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor

MAX_BOXES = 10


def detections(centre_boxes: Tensor, scores: Tensor) -> list[Detection]:
    found = []
    best = scores.topk(min(MAX_BOXES, len(scores)))
    for score, (x, y, width, height) in zip(best.values.tolist(), centre_boxes[best.indices].tolist(), strict=True):
        if score >= SCORE_FLOOR:
            box = (max(0, x - width / 2), max(0, y - height / 2), min(1, x + width / 2), min(1, y + height / 2))
            found.append(Detection(box, score))
    return found


def caption(name: str) -> str:
    """GroundingDINO was trained on lower-case phrases that end in a full stop."""
    return f"{name.lower().strip(' .')}."


@dataclass(frozen=True, kw_only=True)
class HubDetector:
    model: str = field(compare=False)
    revision: str | None = field(default=None, compare=False)

    @cached_property
    def weights(self) -> Weights:
        return pin(self.model, self.revision, marker="config.json")

    def identity(self) -> tuple[Weights, ...]:
        return (self.weights,)

    def fetch(self, download: bool = True) -> None:
        fetch(self.weights, download=download)

    def fetched(self) -> Path:
        self.fetch()
        return folder(self.weights)

    def load_whole(self, kind: Any, **options: Any) -> Any:
        """The model. transformers would only warn about missing weights, and score with random ones."""
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        model, report = kind.from_pretrained(self.fetched(), output_loading_info=True, **options)
        if missing := sorted(report["missing_keys"]):
            raise SetupError(f"{self.model} lacks {len(missing)} weights, such as {missing[0]}")
        return model


@dataclass(frozen=True, kw_only=True)
class Detr(HubDetector):
    """A closed-set detector: the occluder must be one of its classes."""

    model: str = field(default="facebook/detr-resnet-50", compare=False)
    side: int = 384

    @cached_property
    def classes(self) -> dict[str, int]:
        config = small_file(self.weights, "config.json")
        labels = json.loads(config.read_text())["id2label"] if config else {}
        return {label.casefold(): int(index) for index, label in labels.items() if label != "N/A"}

    def check(self, name: str) -> None:
        if name.casefold() not in self.classes:
            raise InputError(
                f"{self.model} cannot look for {name!r}: use detector.name=grounding-dino, "
                f"or one of {', '.join(sorted(self.classes))}"
            )

    def load(self, device: str) -> Detect:
        import torch
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        size = {"shortest_edge": self.side, "longest_edge": 1333}
        prepare = AutoImageProcessor.from_pretrained(self.fetched(), size=size)
        model = self.load_whole(AutoModelForObjectDetection).to(device, memory_format=torch.channels_last)

        @torch.inference_mode()
        def detect(images: Sequence[Image], name: str) -> list[list[Detection]]:
            out = model(**prepare(images=list(images), return_tensors="pt").to(device))
            return list(map(detections, out.pred_boxes, out.logits.softmax(-1)[..., self.classes[name.casefold()]]))

        return detect


@dataclass(frozen=True, kw_only=True)
class GroundingDino(HubDetector):
    model: str = field(default="IDEA-Research/grounding-dino-tiny", compare=False)

    def load(self, device: str) -> Detect:
        import torch
        from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

        prepare = AutoProcessor.from_pretrained(self.fetched())
        model = self.load_whole(AutoModelForZeroShotObjectDetection).to(device)

        @torch.inference_mode()
        def detect(images: Sequence[Image], name: str) -> list[list[Detection]]:
            inputs = prepare(images=list(images), text=[caption(name)] * len(images), return_tensors="pt")
            out = model(**inputs.to(device))
            return list(map(detections, out.pred_boxes, out.logits.sigmoid().amax(-1)))

        return detect
