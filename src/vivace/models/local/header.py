"""Reads a GGUF file's context length.

The `gguf` package's reader parses the whole vocabulary first, which takes seconds at every start.
"""

import os
import struct
from pathlib import Path
from typing import BinaryIO

from vivace.core.errors import VivaceError

MAX_KEY_BYTES = 65_535
STRING, ARRAY = 8, 9
NUMBER_FORMATS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))


def context_length(path: Path) -> int:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise VivaceError(f"{path} is not a GGUF file.")
        try:
            return _find_context_length(file)
        except (struct.error, LookupError, ValueError, OverflowError, OSError) as error:
            raise VivaceError(
                f"{path} is damaged or is not a language model: it gives no context length."
            ) from error


def _find_context_length(file: BinaryIO) -> int:
    _version, _tensors, entries = (_number(file, code) for code in "IQQ")
    for _ in range(entries):
        key = file.read(min(_number(file, "Q"), MAX_KEY_BYTES))
        kind = _number(file, "I")
        if key.partition(b".")[2] == b"context_length":
            return _number(file, NUMBER_FORMATS[kind])
        _skip(file, kind)
    raise LookupError


def _skip(file: BinaryIO, kind: int, count: int = 1) -> None:
    if kind in NUMBER_FORMATS:
        file.seek(count * struct.calcsize(NUMBER_FORMATS[kind]), os.SEEK_CUR)
        return
    for _ in range(count):
        if kind == STRING:
            file.seek(_number(file, "Q"), os.SEEK_CUR)
        elif kind == ARRAY:
            _skip(file, _number(file, "I"), _number(file, "Q"))
        else:
            raise LookupError


def _number(file: BinaryIO, code: str) -> int:
    return int(struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0])
