"""The frequency-filtered glyph prior (III-C)."""

import math
from typing import get_args

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from occtext.core.records import Box
from occtext.core.settings import GlyphSettings, Polarity
from occtext.engine.backbone.autoencoder import Autoencoder, pack, unpack
from occtext.engine.ops.threads import one_thread

from .mask import unit_range

PREVIEW_SIDE = 32  # latent pixels: enough to tell a light scene from a dark one
LUMA = (0.299, 0.587, 0.114)


def log_gabor(planes: Tensor, frequency: float, bandwidth: float) -> Tensor:
    """FreeText's band-pass. It drops the flat background and keeps structure at the scale of strokes."""
    height, width = planes.shape[-2:]
    radius = torch.hypot(torch.fft.fftfreq(height)[:, None], torch.fft.rfftfreq(width))
    gain = torch.exp(-((radius / frequency).log() ** 2) / (2 * math.log(bandwidth) ** 2))
    return torch.fft.irfft2(torch.fft.rfft2(planes.cpu()) * gain, (height, width)).to(planes.device)


def luma_of(picture: Tensor) -> Tensor:
    return torch.tensordot(torch.tensor(LUMA), picture.float().cpu(), dims=1)


class GlyphPrior:
    def __init__(self, ink: Tensor, region: Box, autoencoder: Autoencoder, settings: GlyphSettings) -> None:
        """`ink` is the glyph mask, a boolean for each pixel."""
        self.region = region
        self.autoencoder = autoencoder
        self.settings = settings
        self.grid = autoencoder.grid((ink.shape[1], ink.shape[0]))
        height, width = (tokens * autoencoder.token_side for tokens in self.grid)
        self.ink = F.pad(ink.float(), (0, width - ink.shape[1], 0, height - ink.shape[0]))
        self.gate = F.max_pool2d(self.ink[None], autoencoder.token_side)[0]
        """G of Eq. 1: the tokens that hold any ink."""
        self._pushes: dict[Polarity, Tensor] = {}

    @one_thread()
    def push(self, polarity: Polarity) -> Tensor:
        """λ (P ⊙ G) of Eq. 3. P has unit RMS inside the gate, so that λ carries over between autoencoders."""
        if polarity not in self._pushes:
            picture = (2 * self.ink - 1) * (1 if polarity == "light" else -1)
            planes = self.autoencoder.encode(picture.expand(3, -1, -1))
            if self.settings.filter == "log-gabor":
                planes = log_gabor(planes, self.settings.frequency, self.settings.bandwidth)
            gate = self.gate.view(-1, 1).to(planes.device)
            prior = pack(planes) * gate
            rms = (prior.square().mean(1).sum() / gate.sum()).sqrt()
            self._pushes[polarity] = (self.settings.strength / rms * prior).to(self.autoencoder.latent_type)
        return self._pushes[polarity]

    def prepare(self) -> None:
        """Encode now whatever may be pushed, while the device has room for it."""
        for polarity in get_args(Polarity):
            if self.settings.polarity in ("auto", polarity):
                self.push(polarity)

    @torch.inference_mode()
    def magnitude(self, polarity: Polarity) -> np.ndarray:
        """Of the push at each latent pixel, in [0, 1], for a figure."""
        return unit_range(unpack(self.push(polarity), self.grid).float().norm(dim=0).cpu().numpy())

    def polarity(self, predicted: Tensor) -> Polarity:
        """The lettering that the scene will get: dark where it is light. The opposite prior corrupts the spelling."""
        if self.settings.polarity != "auto":
            return self.settings.polarity
        planes = unpack(predicted, self.grid)
        preview = self.autoencoder.decode(F.avg_pool2d(planes, max(1, min(planes.shape[1:]) // PREVIEW_SIDE)))
        luma = luma_of(preview)
        (x0, y0, x1, y1) = self.region
        (height, width) = luma.shape
        margin = (y1 - y0) / 2  # with the surround, the background outweighs any ink
        rows = slice(max(0, int((y0 - margin) * height)), math.ceil((y1 + margin) * height))
        return "dark" if luma[rows, int(x0 * width) : math.ceil(x1 * width)].median() > 0 else "light"
