"""GroundingDINO through its authors' code, for their `.pth` checkpoints. Needs the `original-dino` extra."""

from __future__ import annotations

import contextlib
import io
import runpy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from importlib.util import find_spec
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal
from unittest.mock import patch

from occtext.core.errors import InputError, SetupError
from occtext.core.records import Weights
from occtext.weights.pinning import TOP, fetch, local_path, pin, small_file

from .detectors import caption, detections
from .findings import Detect, Detection

if TYPE_CHECKING:
    from PIL.Image import Image

CONFIGS = {"swin-t": "GroundingDINO_SwinT_OGC.py", "swin-b": "GroundingDINO_SwinB_cfg.py"}


@dataclass(frozen=True, kw_only=True)
class OriginalGroundingDino:
    checkpoint: str = field(default="groundingdino_swint_ogc.pth", compare=False)
    backbone: Literal["swin-t", "swin-b"] = "swin-t"
    bert: str = field(default="google-bert/bert-base-uncased", compare=False)
    """Gives the tokenizer and the shape of the text encoder. Its weights are in the checkpoint."""
    side: int = 800

    @cached_property
    def weights(self) -> tuple[Weights, Weights]:
        if not local_path(self.checkpoint):
            raise InputError(f"detector.checkpoint must name a GroundingDINO .pth file, not {self.checkpoint}")
        return pin(self.checkpoint), pin(self.bert, marker="config.json")

    def identity(self) -> tuple[Weights, ...]:
        return self.weights

    def fetch(self, download: bool = True) -> None:
        if not find_spec("groundingdino"):
            raise SetupError("grounding-dino-original needs occtext's `original-dino` extra")
        fetch(self.weights[1], replaced=[TOP], download=download)

    def build(self) -> Any:
        """The model with random weights."""
        with warnings.catch_warnings(action="ignore"):
            from groundingdino.models.GroundingDINO import groundingdino as original
        from transformers import BertConfig, BertModel

        self.fetch()
        config = runpy.run_path(str(files("groundingdino.config") / CONFIGS[self.backbone]))
        bert = small_file(self.weights[1], "config.json")
        assert bert, "`pin` has seen it"
        config |= {"text_encoder_type": str(bert.parent), "use_checkpoint": False, "use_transformer_ckpt": False}
        encoder = BertModel(BertConfig.from_json_file(bert))
        with (
            patch.object(original.get_tokenlizer, "get_pretrained_language_model", lambda name: encoder),
            patch.object(original, "BertModelWarper", with_phrase_masks),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            return original.build_groundingdino(SimpleNamespace(**config)).eval()

    def load(self, device: str) -> Detect:
        import torch
        from groundingdino.util.misc import nested_tensor_from_tensor_list
        from torchvision.transforms import functional as pictures

        model = self.build()
        stored = torch.load(self.weights[0].source, "cpu", weights_only=True)
        state = {name.removeprefix("module."): value for name, value in stored.get("model", stored).items()}
        # Its own loader ignores what does not fit, and would score with random weights.
        if misfits := [n for n, value in model.state_dict().items() if n not in state or state[n].shape != value.shape]:
            raise SetupError(f"{self.checkpoint} does not fit {self.backbone}: {len(misfits)} weights, as {misfits[0]}")
        model.load_state_dict(state, strict=False)  # the released files also hold tensors used only in training
        model.to(device)

        @torch.inference_mode()
        def detect(images: Sequence[Image], name: str) -> list[list[Detection]]:
            resized = (pictures.to_tensor(pictures.resize(image, [self.side], max_size=1333)) for image in images)
            batch = [pictures.normalize(t, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)).to(device) for t in resized]
            with warnings.catch_warnings(action="ignore"):
                out = model(nested_tensor_from_tensor_list(batch), captions=[caption(name)] * len(batch))
            return list(map(detections, out["pred_boxes"], out["pred_logits"].sigmoid().amax(-1)))

        return detect


def with_phrase_masks(bert_model: Any) -> Any:
    """BERT under a mask for each pair of tokens. The package's own wrapper needs transformers 4."""

    def forward(input_ids: Any, attention_mask: Any, **positions: Any) -> Any:
        embedded = bert_model.embeddings(input_ids=input_ids, **positions)
        blocked = embedded.new_zeros(attention_mask.shape).masked_fill(~attention_mask, float("-inf"))
        return bert_model.encoder(embedded, attention_mask=blocked[:, None])

    bert_model.forward = forward
    return bert_model
