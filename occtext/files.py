"""Writes that are whole or absent, and hashes of large files that are computed once."""

import hashlib
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from mmap import ACCESS_READ, mmap
from pathlib import Path

from tqdm import tqdm

from .spec import digest

PIECE = 100_000_000


def write_atomically(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "occtext"


def file_hash(path: Path) -> str:
    """A large file is hashed in pieces, on every core: on one, FLUX takes longer to hash than to draw with."""
    status = path.stat()
    if status.st_size <= PIECE:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    note = cache_folder() / "hashes" / digest(str(path.resolve()), status.st_size, status.st_ctime_ns, PIECE)
    if not note.exists():
        with (
            path.open("rb") as file,
            mmap(file.fileno(), 0, access=ACCESS_READ) as content,
            memoryview(content) as view,
            ThreadPoolExecutor() as pool,
        ):
            starts = range(0, len(view), PIECE)
            pieces = pool.map(lambda at: hashlib.sha256(view[at : at + PIECE]).digest(), starts)
            hashes = b"".join(tqdm(pieces, f"hashing {path.name}", len(starts), leave=False, delay=1, disable=None))
        write_atomically(note, hashlib.sha256(hashes).hexdigest())
    return note.read_text()
