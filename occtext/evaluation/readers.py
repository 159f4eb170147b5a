"""OCR engines. Each takes RGB pictures and returns fragments in no particular order."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from occtext.core.errors import SetupError
from occtext.core.files import cache_folder, machine_lock
from occtext.core.records import Weights
from occtext.weights.pinning import NotCachedError

from .alphabets import check_alphabet, easyocr_alphabet, rapidocr_alphabet
from .findings import Fragment, Read
from .text import normalise

if TYPE_CHECKING:
    from PIL.Image import Image

EASYOCR_BYTES = 98_000_000
"""Its detector and its English recogniser."""


def bgr(image: Image) -> Any:
    import numpy as np

    return np.ascontiguousarray(np.asarray(image)[..., ::-1])


def fragment(corners: Any, text: str, confidence: float) -> Fragment:
    return Fragment(text, [(float(x), float(y)) for x, y in corners], float(confidence))


@dataclass(frozen=True, kw_only=True)
class RapidOcr:
    min_side: int = 256
    """Smaller pictures are enlarged to this before text is looked for."""

    def identity(self) -> tuple[Weights, ...]:
        return (Weights("rapidocr", version("rapidocr")),)

    def fetch(self, download: bool = True) -> None:
        """Its models are in its wheel."""

    def check(self, text: str) -> None:
        """Refuse lettering in a script that it cannot read, rather than score it 0."""
        if not normalise(text).isascii():  # it has all of ASCII, and opening its model takes half a second
            check_alphabet("rapidocr", rapidocr_alphabet(), text)

    def load(self, device: str) -> Read:
        from rapidocr import RapidOCR

        engine = RapidOCR(
            params={
                "Global.log_level": "error",
                "Global.use_cls": False,  # it turns short upright words upside down
                "Det.limit_side_len": self.min_side,
                "EngineConfig.onnxruntime.intra_op_num_threads": int(os.environ.get("OMP_NUM_THREADS", -1)),
            }
        )

        def read(images: Sequence[Image]) -> list[list[Fragment]]:
            results: list[Any] = [engine(bgr(image)) for image in images]
            return [list(map(fragment, r.boxes, r.txts, r.scores)) if getattr(r, "txts", None) else [] for r in results]

        return read


@dataclass(frozen=True, kw_only=True)
class EasyOcr:
    languages: tuple[str, ...] = ("en",)
    folder: str | None = field(default=None, compare=False)
    """Where its weights are kept. EasyOCR checks them against its own hashes."""

    def identity(self) -> tuple[Weights, ...]:
        return (Weights("easyocr", version("easyocr")),)

    def fetch(self, download: bool = True) -> None:
        self.engine("cpu", download)

    def check(self, text: str) -> None:
        """Refuse lettering in a script that it cannot read, rather than score it 0."""
        name = f"easyocr with reader.languages=[{', '.join(self.languages)}]"
        check_alphabet(name, easyocr_alphabet(*self.languages), text)

    def engine(self, device: str, download: bool) -> Any:
        with machine_lock("easyocr"):  # every download of its goes through one temp.zip
            return self.reader(device, download)

    def reader(self, device: str, download: bool) -> Any:
        from easyocr import Reader

        folder = Path(self.folder or cache_folder() / "easyocr").expanduser()
        try:
            reader = Reader(
                list(self.languages),
                gpu=device != "cpu" and device,
                model_storage_directory=str(folder),
                user_network_directory=str(cache_folder() / "easyocr"),
                download_enabled=download,
                quantize=False,  # it would quantise on a CPU only, and the scores would depend on the device
                detector=False,
                verbose=False,
            )
            reader.quantize = False  # it stores that argument in a tuple, which is true
            reader.setDetector("craft")
            return reader
        except OSError as error:
            if not download:
                raise NotCachedError({"easyocr": EASYOCR_BYTES}) from None
            raise SetupError(
                f"EasyOCR's weights (craft_mlt_25k.pth and, for English, english_g2.pth) are not in {folder}: "
                f"run `occtext check --fetch` on a machine that reaches GitHub and copy that folder ({error})"
            ) from None

    def load(self, device: str) -> Read:
        engine = self.engine(device, download=True)
        warnings.filterwarnings("ignore", ".*pin_memory")  # it asks for that on a CPU too

        def read(images: Sequence[Image]) -> list[list[Fragment]]:
            found = []
            for _, same_size in groupby(images, key=lambda image: image.size):
                found += engine.readtext_batched(list(map(bgr, same_size)))
            return [[fragment(*entry) for entry in entries] for entries in found]

        return read
