"""The bytes of a file or of standard input, up to a limit."""

import codecs
import contextlib
import sys
from pathlib import Path

from snugpack.core.errors import InputError

STDIN = "-"
_CHUNK_BYTES = 2**22


def place_of(path: str | Path) -> str:
    return "stdin" if str(path) == STDIN else str(path)


def read_bytes(path: str | Path, limit: int) -> bytearray:
    """Without any byte-order mark. Call it inside `at(place_of(path))`."""
    data = bytearray()
    with contextlib.nullcontext(sys.stdin.buffer) if str(path) == STDIN else Path(path).open("rb") as file:
        size = 0 if str(path) == STDIN else Path(path).stat().st_size
        while size <= limit and (chunk := file.read(_CHUNK_BYTES)):
            data += chunk
            size = max(size, len(data))
    if size > limit:
        raise InputError(f"larger than the limit of {limit // 2**20:,} MiB")
    if data.startswith(codecs.BOM_UTF8):
        del data[: len(codecs.BOM_UTF8)]
    return data
