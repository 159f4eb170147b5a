"""Giving the owner a link that holds a password, and nobody else."""

import json
import os
import stat
import sys
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from occtext.core.environment import STATE
from occtext.core.errors import note

OTHERS_READ = stat.S_IRGRP | stat.S_IROTH


def hide_output_file() -> None:
    """As after `occtext ui > log`, which would show the link to everyone."""
    with suppress(OSError):
        mode = os.fstat(sys.stdout.fileno()).st_mode
        if stat.S_ISREG(mode) and mode & OTHERS_READ:
            os.fchmod(sys.stdout.fileno(), stat.S_IMODE(mode) & ~OTHERS_READ)
            note("this output holds a password, so only you may now read its file")


@contextmanager
def opened_in_browser(link: str, folder: Path = STATE) -> Iterator[None]:
    """Through a private page that leads on, because every user can read a browser's arguments."""
    folder.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile("w", prefix="open-", suffix=".html", dir=folder) as page:
        page.write(f"<!doctype html><script>location.replace({json.dumps(link)})</script>")
        page.flush()
        webbrowser.open(Path(page.name).resolve().as_uri())
        yield
