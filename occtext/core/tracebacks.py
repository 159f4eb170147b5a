"""What is kept and said of an exception in a method or a judge."""

import sysconfig
import traceback
from pathlib import Path

from .records import ASSETS

LIBRARIES = (ASSETS.parent, Path(sysconfig.get_path("stdlib")), Path(sysconfig.get_path("purelib")))


def describe(error: BaseException) -> str:
    """The error and where it came from: the last line of the user's own code, or else the last of all."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not is_library(frame.filename)]
    place = (own or frames)[-1]
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"


def is_library(file: str) -> bool:
    return file.startswith("<") or any(Path(file).is_relative_to(folder) for folder in LIBRARIES)


def failure_facts(error: BaseException) -> dict[str, str]:
    """For the record of a sample or a finding."""
    return {"error": describe(error), "traceback": "".join(traceback.format_exception(error))}
