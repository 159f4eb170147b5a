"""An object's outline, from a box around it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from occtext.core.records import Box

from .boxes import grown, in_pixels
from .detectors import HubDetector
from .findings import Segment

if TYPE_CHECKING:
    from PIL.Image import Image

SURROUND = 0.25
"""What the model sees beyond each side of the box, as a share of the box."""


@dataclass(frozen=True, kw_only=True)
class Sam2(HubDetector):
    model: str = field(default="facebook/sam2.1-hiera-tiny", compare=False)
    side: Literal[256, 512, 1024] = 256
    """It sees only the box's surroundings, and so needs far less than the 1024 pixels that it was trained at."""

    def load(self, device: str) -> Segment:
        import numpy as np
        import torch
        from transformers import Sam2Config, Sam2ImageProcessor, Sam2Model, Sam2Processor
        from transformers.utils import logging

        logging.set_verbosity_error()  # the checkpoint is the video model's, which holds this one
        config = Sam2Config.from_pretrained(self.fetched())
        config.prompt_encoder_config.image_size = self.side
        config.vision_config.backbone_feature_sizes = [[self.side // stride] * 2 for stride in (4, 8, 16)]
        model = self.load_whole(Sam2Model, config=config).to(device)
        size = {"height": self.side, "width": self.side}
        processor = Sam2Processor(Sam2ImageProcessor.from_pretrained(self.fetched(), size=size))

        @torch.inference_mode()
        def segment(image: Image, box: Box) -> np.ndarray:
            left, top, right, bottom = in_pixels(grown(box, SURROUND), image.size)
            mask = np.zeros((image.height, image.width), bool)
            if right <= left or bottom <= top:
                return mask
            prompt = np.subtract(in_pixels(box, image.size), (left, top, left, top)).tolist()
            inputs = processor(image.crop((left, top, right, bottom)), input_boxes=[[prompt]], return_tensors="pt")
            out = model(**inputs.to(device), multimask_output=False)
            (found,) = processor.post_process_masks(out.pred_masks.cpu(), inputs["original_sizes"].cpu())
            mask[top:bottom, left:right] = found[0, 0]
            return mask

        return segment
