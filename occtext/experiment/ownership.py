"""A command writes only over what the same kind of command wrote."""

from pathlib import Path

from occtext.core.errors import InputError
from occtext.core.records import EXTERNAL

from .reporting import latex
from .reporting.report import LATEX_FILES

SIGNATURES = {
    "scores.csv": b"occ_align_found",
    "metrics.json": b'"planned":',
    "plan/recipes.json": b'"methods":',
    **dict.fromkeys(("tables.md", "tables.csv", "tables.tex", "report.html"), b"Weights and judges"),
    **dict.fromkeys(LATEX_FILES.values(), latex.SIGNATURE.encode()),
    "plots.json": b'"weights_and_judges":',
}
"""What each file has held in every release that wrote it."""


def check_out(folder: Path, for_score: bool) -> None:
    paths = {name: folder / name for name in SIGNATURES}
    present = {name: path.read_bytes() if path.is_file() else b"" for name, path in paths.items() if path.exists()}
    foreign = [str(paths[name]) for name, content in present.items() if SIGNATURES[name] not in content]
    foreign += sorted({str(path.parent) for path in paths.values() if path.parent.is_file()})
    if foreign:
        raise InputError(f"{', '.join(foreign)} would be overwritten, and is not occtext's: move it, or change --out")
    if not present.keys() & {"metrics.json", "plan/recipes.json"}:
        return
    is_scored = "plan/recipes.json" not in present and f"@{EXTERNAL}".encode() in present["metrics.json"]
    if is_scored != for_score:
        command = "score" if is_scored else "run"
        raise InputError(f"{folder} holds the results of `occtext {command}`, which would be overwritten: change --out")
