"""A PNG's metadata, read and added without decoding its pixels."""

import io
import struct
from collections.abc import Collection, Mapping

from PIL import PngImagePlugin

SIGNATURE = b"\x89PNG\r\n\x1a\n"
HEADER_END = 33

Chunks = Mapping[bytes, bytes]
"""Contents by kind, such as `gAMA`."""


def leading_chunks(content: bytes, kinds: Collection[bytes]) -> dict[bytes, bytes]:
    """Those of these kinds that stand before the pixels. A file of another format has none."""
    found: dict[bytes, bytes] = {}
    position = len(SIGNATURE)
    while content.startswith(SIGNATURE):
        length, kind = struct.unpack_from(">I4s", content, position)
        if kind == b"IDAT":
            break
        if kind in kinds:
            found[kind] = content[position + 8 : position + 8 + length]
        position += length + 12
    return found


def with_chunks(content: bytes, chunks: Chunks) -> bytes:
    added = io.BytesIO()
    for kind, data in chunks.items():
        PngImagePlugin.putchunk(added, kind, data)
    return content[:HEADER_END] + added.getvalue() + content[HEADER_END:]


def with_text(content: bytes, key: str, text: str) -> bytes:
    uncompressed_in_no_language = bytes(5)
    return with_chunks(content, {b"iTXt": key.encode() + uncompressed_in_no_language + text.encode()})
