"""Collects a command's output in bounded memory, and saves a long one to a file."""

import codecs
import os
import time
from contextlib import suppress
from pathlib import Path

from vivace.core.tool import Progress
from vivace.store.files import replace_file
from vivace.store.pruning import prune_output

MAX_SHOWN_CHARS = 25_000
KEPT_CHARS = 200_000  # of the head, and again of the tail
MAX_SAVED_CHARS = 100_000_000
MAX_LOG_CHARS = 4_000_000  # then a background log starts again from its latest part
PREVIEW_CHARS, PREVIEW_SECONDS = 2_000, 0.1  # how much of a long output is streamed, how often


def save_output(folder: Path, text: str) -> Path:
    """Stores text in a new file that only the user can read."""
    path = folder / f"{os.urandom(4).hex()}.txt"
    replace_file(path, text.encode(), private=True)
    prune_output()
    return path


class Output:
    """One command's output: the head and tail in memory, and a long one in a file."""

    def __init__(self, folder: Path, progress: Progress) -> None:
        self._folder, self._progress = folder, progress
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._head = self._tail = ""
        self._size = 0
        self._next_preview = 0.0
        self._logged: int | None = None  # the size of the file, once it is a log
        self._is_whole = True  # whether the log still has its beginning
        self.saved: Path | None = None

    def keep_log(self) -> Path | None:
        """Stops reporting progress, and keeps the latest output in a file, however short."""
        self._progress, self._logged = lambda _: None, self._size
        with suppress(OSError):
            self.saved = self.saved or save_output(self._folder, self._head)
        return self.saved

    @property
    def is_long(self) -> bool:
        return self._size > MAX_SHOWN_CHARS

    def add(self, chunk: bytes) -> None:
        """Adds a chunk. An empty chunk marks the end."""
        if not (text := self._decoder.decode(chunk, final=not chunk)):
            return
        self._save(text)
        self._size += len(text)
        self._head += text[: KEPT_CHARS - len(self._head)]
        self._tail = (self._tail + text)[-KEPT_CHARS:]
        if self._size <= KEPT_CHARS:
            self._progress(text)
        elif (now := time.monotonic()) >= self._next_preview:
            self._next_preview = now + PREVIEW_SECONDS
            self._progress("\n...\n" + text[-PREVIEW_CHARS:])

    def text(self, max_chars: int = KEPT_CHARS) -> str:
        """Returns the whole output if it fits, or else its head and tail."""
        if self._size <= max_chars:
            return self._head
        head, tail = self._head[: max_chars // 5], self._tail[-max_chars * 4 // 5 :]
        note = f"{self._size - len(head) - len(tail):,} characters left out."
        if self.saved:
            which = "whole output is" if self._size <= MAX_SAVED_CHARS else "first part is"
            if not self._is_whole:
                which = "latest part is"
            note += f" The {which} in {self.saved}"
        return f"{head}\n[{note}]\n{tail}"

    def _save(self, text: str) -> None:
        try:
            if self._logged is not None:
                self._log(text, self._logged)
            elif self._size <= MAX_SHOWN_CHARS < self._size + len(text):
                self.saved = save_output(self._folder, self._head + text)
            elif self.saved and self._size < MAX_SAVED_CHARS:
                with self.saved.open("ab") as file:
                    file.write(text[: MAX_SAVED_CHARS - self._size].encode())
        except OSError:  # a full disk must not cost the command its result
            self.saved = None

    def _log(self, text: str, size: int) -> None:
        if size + len(text) > MAX_LOG_CHARS:
            size, text, self._is_whole = 0, f"[Earlier output is gone.]\n{self._tail}{text}", False
        if self.saved:
            with self.saved.open("ab" if size else "wb") as file:
                file.write(text.encode())
        self._logged = size + len(text)
