"""Follows the file to which another program appends its commands."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

POLL_S = 0.1
MAX_LINE_BYTES = 8 << 20


class Submit(Struct, tag="submit"):
    text: str


class Confirmation(Struct, tag="confirmation_response"):
    request_id: str
    allowed: bool


class CommandReader:
    """Yields the commands appended to a file. It skips those left by an earlier run."""

    def __init__(self, path: Path) -> None:
        self._path, self._unfinished = path, b""
        self._offset = path.stat().st_size if path.is_file() else 0

    async def commands(self) -> AsyncIterator[Submit | Confirmation]:
        decoder = msgspec.json.Decoder(Submit | Confirmation)
        while True:
            await asyncio.sleep(POLL_S)
            *lines, rest = self._read().split(b"\n")
            self._unfinished = rest if len(rest) <= MAX_LINE_BYTES else b""
            for line in lines:
                with suppress(ValueError, RecursionError, msgspec.DecodeError):
                    yield decoder.decode(line.decode("utf-8-sig"))

    def _read(self) -> bytes:
        new = b""
        with suppress(OSError):
            if self._path.is_file():
                if self._path.stat().st_size < self._offset:  # it has been emptied
                    self._offset, self._unfinished = 0, b""
                with self._path.open("rb") as file:
                    file.seek(self._offset)
                    new = file.read(MAX_LINE_BYTES)
        self._offset += len(new)
        return self._unfinished + new
