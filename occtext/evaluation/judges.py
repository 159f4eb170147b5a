"""The reader, the detector and the segmenter that an experiment names."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from functools import cache, cached_property
from typing import Annotated, Any, NamedTuple

from occtext.core.errors import InputError
from occtext.core.keys import digest, plain
from occtext.core.plugins import Registry
from occtext.core.records import Scenario, Weights
from occtext.core.schema import Between, build, convert

from .findings import SCORE_FLOOR, Judge

DEFAULT_THRESHOLD = 0.35
DEFAULT_SEGMENTER = {"name": "sam2"}
OCCLUSION_VERSION = 1
"""Raised whenever `OcclusionJudge` would find something else."""

READERS = Registry(
    "reader", {"rapidocr": "occtext.evaluation.readers:RapidOcr", "easyocr": "occtext.evaluation.readers:EasyOcr"}
)
DETECTORS = Registry(
    "detector",
    {
        "detr": "occtext.evaluation.detectors:Detr",
        "grounding-dino": "occtext.evaluation.detectors:GroundingDino",
        "grounding-dino-original": "occtext.evaluation.original_dino:OriginalGroundingDino",
    },
)
SEGMENTERS = Registry("segmenter", {"sam2": "occtext.evaluation.segmenter:Sam2"})


@dataclass(frozen=True)
class NamedJudge:
    """A judge with its name. Of a judge's methods only `load` is required."""

    name: str
    judge: Judge
    code: str = ""
    """The hash of a plug-in's code, where it is part of the key."""

    @classmethod
    def of(cls, registry: Registry, options: Mapping[str, Any], shared: Collection[str] = ()) -> "NamedJudge":
        """The `shared` settings are not the judge's own."""
        if not isinstance(options, Mapping) or "name" not in options:
            raise InputError(
                f"{registry.kind} must be a section with a name, as {registry.kind}.name={min(registry.paths)}"
            )
        name = str(options["name"])
        if not is_dataclass(kind := registry[name]) or not hasattr(kind, "load"):
            raise InputError(f"the {registry.kind} {name} must be a dataclass with a method `load`")
        settings = {key: value for key, value in options.items() if key != "name" and key not in shared}
        return cls(name, build(registry[name], settings, f"{registry.kind}."))

    @cached_property
    def weights(self) -> tuple[Weights, ...]:
        return self.judge.identity() if hasattr(self.judge, "identity") else ()

    @cached_property
    def key(self) -> str:
        since_format_1 = []
        version = getattr(self.judge, "version", 1)
        if version != 1 and "version" not in plain(self.judge):
            since_format_1.append(str(version))
        if self.code:
            since_format_1.append(self.code)
        return digest(self.name, self.judge, self.weights, *since_format_1)

    @cached_property
    def title(self) -> str:
        return ", ".join(map(str, self.weights)) or self.name

    def fetch(self, download: bool = True) -> None:
        if hasattr(self.judge, "fetch"):
            self.judge.fetch(download)

    def check(self, subjects: Iterable[str]) -> None:
        """A judge refuses a name or a script that it does not know, rather than score it 0."""
        for subject in dict.fromkeys(subjects) if hasattr(self.judge, "check") else []:
            self.judge.check(subject)  # type: ignore[attr-defined]


class Judges(NamedTuple):
    reader: NamedJudge
    detector: NamedJudge
    segmenter: NamedJudge

    @classmethod
    def named(
        cls, reader: Mapping[str, Any], detector: Mapping[str, Any], segmenter: Mapping[str, Any] = DEFAULT_SEGMENTER
    ) -> "Judges":
        return cls(
            NamedJudge.of(READERS, reader),
            NamedJudge.of(DETECTORS, detector, shared=["threshold"]),
            NamedJudge.of(SEGMENTERS, segmenter),
        )

    @property
    def key(self) -> str:
        """Of what they find together: how the object stands to the lettering."""
        return joint_key(*(named.key for named in self))

    def fetch(self, download: bool = True) -> None:
        for named in self:
            named.fetch(download)

    def check(self, scenarios: Sequence[Scenario]) -> None:
        self.reader.check(scenario.text for scenario in scenarios)
        self.detector.check(scenario.occluder for scenario in scenarios)


@cache
def joint_key(*keys: str) -> str:
    return digest(keys, OCCLUSION_VERSION)


def parse_threshold(value: Any) -> float:
    hint = Annotated[float, Between(SCORE_FLOOR, 1)]
    return DEFAULT_THRESHOLD if value is None else convert(hint, value, "detector.threshold")
