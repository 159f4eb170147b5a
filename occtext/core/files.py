"""The disk: writes that are whole or absent, room for them, locks, and hashes that are computed once."""

import hashlib
import os
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from tqdm import tqdm

from .errors import SetupError
from .keys import digest

PIECE = 100_000_000
CLOCK_TICK = 2
"""Seconds within which a second write may leave a file's time as it was."""


def write_atomically(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def cache_folder() -> Path:
    return user_cache_path("occtext")


def machine_lock(name: str) -> FileLock:
    """Shared by all of this user's processes that share the cache."""
    return FileLock(cache_folder() / "locks" / digest(name))


def existing(folder: Path) -> Path:
    """The folder, or the one that it would be made in."""
    return next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(existing(folder)).free


def require_disk(sizes: Mapping[Path, float]) -> None:
    """Room for so many more bytes in each folder. Folders on one disk share its room."""
    disks = {folder: existing(folder).stat().st_dev for folder, size in sizes.items() if size}
    totals: Counter[int] = Counter()
    for folder, disk in disks.items():
        totals[disk] += int(sizes[folder])
        if totals[disk] > (free := free_bytes(folder)):
            raise SetupError(
                f"the disk of {folder} has {free / 1e9:.1f} GB free, and {totals[disk] / 1e9:.1f} GB are to be "
                "written: make room, or put the weights elsewhere with HF_HOME, and the results with --out"
            )


def file_hash(path: Path) -> str:
    """A large file is hashed in pieces, on every core: on one, FLUX takes longer to hash than to draw with."""
    status = path.stat()
    if status.st_size <= PIECE:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    remembered = cache_folder() / "hashes" / digest(str(path.resolve()), status.st_size, status.st_ctime_ns, PIECE)
    if not remembered.exists():
        with (
            path.open("rb") as file,
            mmap(file.fileno(), 0, access=ACCESS_READ) as content,
            memoryview(content) as view,
            ThreadPoolExecutor() as pool,
        ):
            starts = range(0, len(view), PIECE)
            pieces = pool.map(lambda at: hashlib.sha256(view[at : at + PIECE]).digest(), starts)
            hashes = b"".join(tqdm(pieces, f"hashing {path.name}", len(starts), leave=False, delay=1, disable=None))
        write_atomically(remembered, hashlib.sha256(hashes).hexdigest())
    return remembered.read_text()


class IntactFiles:
    """Checks a folder's files against their hashes. One that passed is read again only once it has been written to."""

    def __init__(self, folder: Path) -> None:
        self.notes = cache_folder() / "intact" / digest(str(folder.resolve()))
        self.noted = set(self.notes.read_text().split()) if self.notes.exists() else set()
        self.passed: set[str] = set()

    def holds(self, path: str, expected: str) -> bool:
        status = os.stat(path)
        state = f"{expected[:16]}:{status.st_ino}:{status.st_ctime_ns}"
        if state not in self.noted and state not in self.passed:
            with open(path, "rb") as file:
                if hashlib.sha256(file.read()).hexdigest() != expected:
                    return False
        if time.time() - status.st_ctime > CLOCK_TICK:
            self.passed.add(state)
        return True

    def save(self) -> None:
        if not self.passed <= self.noted:
            with suppress(OSError):  # without the notes, the next run is only slower
                write_atomically(self.notes, "\n".join(self.noted | self.passed))
