"""The options of `occtext render`, as a command, a sheet's row or the studio's form gives them."""

import json
import shlex
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from occtext.core.trees import Tree, flatten, merge

from .artwork import Artwork

FLAGS = {"source": "from", "seeds": "seed"}
"""Where a field's name is not its option's."""
SETTING_OF = {
    "model": "model",
    "size": "size",
    "font": "glyph.font",
    "place": "object.place",
    "overlap": "object.overlap",
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """None is "not given"."""

    source: Path | None = None
    model: str | None = None
    image: Path | Artwork | None = None
    text: str | None = None
    scene: str | None = None
    occluder: str | None = None
    base_prompt: str | None = None
    edit_prompt: str | None = None
    method: str | None = None
    seeds: str | None = None
    size: str | None = None
    region: str | None = None
    font: str | None = None
    at: str | None = None
    place: str | None = None
    overlap: str | None = None
    mask: Path | None = None
    layers: bool | None = None
    base: bool | None = None
    explain: bool | None = None
    preview: bool | None = None
    settings: Tree = field(default_factory=dict)

    def given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @property
    def all_settings(self) -> Tree:
        """With those that have options of their own."""
        return merge(self.settings, {SETTING_OF[name]: value for name, value in self.given(*SETTING_OF).items()})

    def command(self, out: str) -> str:
        """For a POSIX shell."""
        words = ["occtext", "render"]
        for name, value in self.given(*NAMES).items():
            flag = "--" + FLAGS.get(name, name).replace("_", "-")
            if isinstance(value, bool):
                words += [flag] * value
                continue
            spelled = value.name if isinstance(value, Artwork) else str(value).replace("\n", "\\n")
            words += [f"{flag}={spelled}"] if spelled.startswith("-") else [flag, spelled]
        for name, value in flatten(self.settings).items():
            words += ["--set", f"{name}={json.dumps(value, ensure_ascii=False)}"]
        return shlex.join([*words, "-o", out])


NAMES = [entry.name for entry in fields(Options) if entry.name != "settings"]
