"""The reader and the detector that an experiment names."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from ..errors import InputError
from ..plugins import Table
from ..schema import Between, build, convert
from ..spec import digest
from .findings import SCORE_FLOOR, Judge

DEFAULT_THRESHOLD = 0.35

READERS = Table(
    "reader", {"rapidocr": "occtext.evaluation.readers:RapidOcr", "easyocr": "occtext.evaluation.readers:EasyOcr"}
)
DETECTORS = Table(
    "detector",
    {
        "detr": "occtext.evaluation.detectors:Detr",
        "grounding-dino": "occtext.evaluation.detectors:GroundingDino",
        "grounding-dino-original": "occtext.evaluation.original_dino:OriginalGroundingDino",
    },
)


@dataclass(frozen=True)
class Seat:
    """A judge with its name."""

    name: str
    judge: Judge

    @classmethod
    def fill(cls, table: Table, options: Mapping[str, Any]) -> "Seat":
        if not isinstance(options, Mapping) or "name" not in options:
            raise InputError(f"{table.kind} must be a section with a name, as {table.kind}.name={min(table.paths)}")
        settings = {key: value for key, value in options.items() if key not in ("name", "threshold")}
        return cls(options["name"], build(table[str(options["name"])], settings, f"{table.kind}."))

    @cached_property
    def key(self) -> str:
        return digest(self.name, self.judge, self.judge.identity())

    @cached_property
    def title(self) -> str:
        return ", ".join(map(str, self.judge.identity())) or self.name


@dataclass(frozen=True)
class Judges:
    reader: Seat
    detector: Seat

    @classmethod
    def named(cls, reader: Mapping[str, Any], detector: Mapping[str, Any]) -> "Judges":
        return cls(Seat.fill(READERS, reader), Seat.fill(DETECTORS, detector))

    def check(self, occluder: str) -> None:
        """A closed-set detector refuses names outside its classes, rather than score them 0."""
        if check := getattr(self.detector.judge, "check", None):
            check(occluder)


def parse_threshold(value: Any) -> float:
    hint = Annotated[float, Between(SCORE_FLOOR, 1)]
    return DEFAULT_THRESHOLD if value is None else convert(hint, value, "detector.threshold")
