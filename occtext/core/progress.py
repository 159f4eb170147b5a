"""Progress of long work: a bar on a terminal, and whole lines elsewhere, which are all that Ray and logs pass on."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock, Thread
from typing import Any

from tqdm import tqdm

from .errors import CLEAR_LINE, say

SECONDS_A_LINE = 10
QUIET_SECONDS = 1
TICK_SECONDS = 0.25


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


@contextmanager
def activity(title: str, unit: str = "") -> Iterator[Callable[[int, int], None]]:
    """Shows within a tick, and its clock runs while nothing else moves. It yields a function of done and total."""
    state = {"n": 0, "total": 0}
    ended = Event()
    start = time.monotonic()

    def line() -> str:
        seconds = time.monotonic() - start
        if not state["total"]:
            return f"{title} [{tqdm.format_interval(seconds)}]"
        return tqdm.format_meter(state["n"], state["total"], seconds, ncols=0, prefix=title, unit=f" {unit}")

    def in_lines() -> None:
        pause = TICK_SECONDS
        while not ended.wait(pause):
            say(line())
            pause = SECONDS_A_LINE

    def in_place() -> None:
        width = shutil.get_terminal_size().columns - 1
        while not ended.wait(TICK_SECONDS):
            print(f"{CLEAR_LINE}{line()[:width]}", end="", file=sys.stderr, flush=True)
        print(CLEAR_LINE, end="", file=sys.stderr, flush=True)

    clock = Thread(target=in_place if sys.stderr.isatty() else in_lines, daemon=True)
    clock.start()
    try:
        yield lambda done, total: state.update(n=done, total=total)
    finally:
        ended.set()
        clock.join()
