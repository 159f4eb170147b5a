"""scores.csv read back, with each column's type."""

from __future__ import annotations

from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, get_args, get_type_hints

from occtext.core.errors import InputError, SetupError

if TYPE_CHECKING:
    from pandas import DataFrame

DTYPES = {int: "int64", float: "float64", bool: "boolean", str: "str"}
REQUIRED = ("method", "scenario", "seed", "status", "image", "read")


def read_scores(folder: str | PathLike[str] = "results") -> DataFrame:
    """A run's scores, a row a sample, from its folder or its scores.csv. `path` says where each picture now is."""
    try:
        import pandas as pd

        from occtext.evaluation.scores import Score

        from .formats import TEXT_MARK
    except ModuleNotFoundError as error:
        raise SetupError(f"read_scores needs {error.name}: install occtext[pipeline]") from error

    given = Path(folder).expanduser().absolute()
    file = given if given.is_file() else given / "scores.csv"
    if not file.is_file():
        raise InputError(f"there is no {file}: name the folder that a finished `occtext run` or `occtext score` wrote")

    hints = get_type_hints(Score)
    kinds = {name: (get_args(hint) or [hint])[0] for name, hint in hints.items()}
    dtypes = defaultdict(lambda: "str", {name: DTYPES[kind] for name, kind in kinds.items() if kind in DTYPES})
    try:
        scores = pd.read_csv(file, dtype=dtypes, keep_default_na=False, na_values=[""])
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{file} is not as occtext wrote it: {error}") from error
    if lacking := [name for name in REQUIRED if name not in scores]:
        raise InputError(f"{file} is not as occtext wrote it: it has no column {', '.join(lacking)}")

    for name in scores.select_dtypes("str"):
        scores[name] = scores[name].map(lambda text: TEXT_MARK.sub("", text), na_action="ignore").astype("str")
        if hints.get(name) is str:
            scores[name] = scores[name].fillna("")
    scores.loc[(scores["status"] == "ok") & scores["read"].isna(), "read"] = ""  # the reader looked, and found no text
    scores["path"] = scores["image"].map(lambda image: str(file.parent / image), na_action="ignore").astype("str")
    return scores
