"""The three judges at work on pictures, each loaded when it is first needed."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from occtext.core.readers.picture_reader import read_picture
from occtext.core.tracebacks import failure_facts

from .findings import Detection, Fragment, finding_record
from .judges import Judges, NamedJudge

Finding = dict[str, Any]
Findings = dict[str, Finding]
"""By the role of the judge."""


@dataclass(frozen=True)
class Case:
    """A picture for the judges."""

    image: bytes
    text: str
    occluder: str
    wanted: Sequence[str]
    """The roles whose findings are lacking."""
    known: Mapping[str, Finding]


class Panel:
    def __init__(self, judges: Judges, load: Callable[[NamedJudge], Any]) -> None:
        self.judges = judges
        self.load = load
        self.loaded: dict[str, Any] = {}

    def __getitem__(self, role: str) -> Any:
        if role not in self.loaded:
            self.loaded[role] = self.load(getattr(self.judges, role))
        return self.loaded[role]

    def findings(self, cases: Sequence[Case]) -> list[Findings]:
        """The wanted ones, for cases that have one occluder."""
        found: list[Findings] = [{} for _ in cases]
        for role, query in (("reader", []), ("detector", [cases[0].occluder])):
            if asking := [index for index, case in enumerate(cases) if role in case.wanted]:
                contents = [cases[index].image for index in asking]
                for index, finding in zip(asking, in_whole_pictures(self[role], contents, query, role), strict=True):
                    found[index][role] = finding
        for case, new in zip(cases, found, strict=True):
            first_looks = {**case.known, **new}
            if "segmenter" in case.wanted and all(each["status"] == "ok" for each in first_looks.values()):
                new["segmenter"] = self.occlusions(case, first_looks)
        return found

    def occlusions(self, case: Case, first_looks: Findings) -> Finding:
        from .occlusion import OcclusionJudge

        judge = OcclusionJudge(self["reader"], self["detector"], self["segmenter"])
        fragments = [Fragment(**each) for each in first_looks["reader"]["found"]]
        detections = [Detection(**each) for each in first_looks["detector"]["found"]]
        try:
            found = judge(read_picture(io.BytesIO(case.image)), case.text, case.occluder, fragments, detections)
        except Exception as error:
            return {"status": "segmenter-error", **failure_facts(error)}
        return {"status": "ok", "found": list(map(asdict, found))}


def in_whole_pictures(look: Any, contents: Sequence[bytes], query: list[str], role: str) -> list[Finding]:
    try:
        images = [read_picture(io.BytesIO(content)) for content in contents]
        return [
            {"status": "ok", "size": image.size, "found": list(map(finding_record, found))}
            for image, found in zip(images, look(images, *query), strict=True)
        ]
    except Exception as error:
        if len(contents) > 1:  # only the picture at fault fails
            return [finding for content in contents for finding in in_whole_pictures(look, [content], query, role)]
        return [{"status": f"{role}-error", **failure_facts(error)}]
