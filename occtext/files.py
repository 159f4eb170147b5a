"""Writes that are whole or absent, and hashes of large files that are computed once."""

import hashlib
import os
import uuid
from pathlib import Path

from .spec import digest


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
    status = path.stat()
    note = cache_folder() / "hashes" / digest(str(path.resolve()), status.st_size, status.st_ctime_ns)
    if note.exists():
        return note.read_text()
    with path.open("rb") as file:
        value = hashlib.file_digest(file, "sha256").hexdigest()
    if status.st_size > 100_000_000:
        write_atomically(note, value)
    return value
