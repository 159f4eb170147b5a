"""Progress of long work: a bar on a terminal, and whole lines elsewhere, which are all that Ray and logs pass on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

from tqdm import tqdm

SECONDS_A_LINE = 10
QUIET_SECONDS = 1


@contextmanager
def progress(title: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Yields a function that any thread may call with what it has just done. Work that is soon over shows nothing."""
    lines: dict[str, Any] = {"mininterval": SECONDS_A_LINE, "bar_format": "{l_bar} {r_bar}\n", "ncols": 200}
    style = {} if sys.stderr.isatty() else lines
    lock = Lock()
    with tqdm(desc=title, total=total, unit=unit, unit_scale=True, delay=QUIET_SECONDS, **style) as bar:

        def advance(count: int) -> None:
            with lock:
                bar.update(count)

        yield advance
