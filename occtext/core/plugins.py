"""Lazy tables of name -> object, which other packages extend by entry point or import path."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from .errors import InputError, unknown


@dataclass(frozen=True)
class Registry:
    kind: str
    built_in: Mapping[str, str]

    @cached_property
    def paths(self) -> dict[str, str]:
        return {point.name: point.value for point in entry_points(group=f"occtext.{self.kind}s")} | {**self.built_in}

    def __getitem__(self, name: str) -> Any:
        if name not in self.paths and ":" not in name:
            raise unknown(self.kind, name, self.paths)
        if name not in self.paths and os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())  # so that a module beside params.yaml can be named
        try:
            return resolve_name(self.paths.get(name, name))
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"cannot import the {self.kind} {name}: {error}") from error
