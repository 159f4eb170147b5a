"""A rerun with nothing new leaves the report as it is, and so does not import pandas."""

from functools import cache
from pathlib import Path

from occtext.core.files import cache_folder, write_atomically
from occtext.core.keys import digest
from occtext.core.records import ASSETS

from .report import FILES, printed, write_report
from .results import RunScores


def update_report(results: RunScores) -> str:
    """Write the report's files unless they are current, and give the text for the terminal."""
    last = cache_folder() / "reports" / digest(str(results.store.root.resolve()))
    if last.exists():
        key, _, text = last.read_text(encoding="utf-8").partition("\n")
        if key == report_key(results):
            return text
    write_report(results)
    text = printed(results)
    write_atomically(last, f"{report_key(results)}\n{text}")
    return text


def report_key(results: RunScores) -> str:
    """Of the scores and settings, of the files as they now are, and of the code that writes them."""
    outputs = [results.store.root / name for name in FILES]
    times = [path.exists() and path.stat().st_ctime_ns for path in outputs]
    return digest(results.key, repr(results.plan.experiment), times, scoring_hash())


@cache
def scoring_hash() -> str:
    """Of the code that turns findings into scores and reports, so that an upgrade has them written again."""
    sources = [*ASSETS.parent.glob("evaluation/*.py"), *Path(__file__).parent.glob("*.py"), *ASSETS.glob("report/*")]
    return digest([path.read_bytes() for path in sorted(sources)])
