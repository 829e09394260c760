"""Cuts a long text to its head and tail, saves it to a file, and says what is where."""

import codecs
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from vivace.core.messages import Addendum, AssistantMessage, Message
from vivace.core.tool import MAX_RESULT_CHARS, Progress
from vivace.store.files import home, replace_file
from vivace.store.pruning import prune_output

KEPT_CHARS = 200_000  # of the head, and again of the tail
HEAD_SHARE = 0.2  # of what is shown; a status or a conclusion comes last
MAX_SAVED_CHARS = 100_000_000
MAX_LOG_CHARS = 4_000_000  # then a background log starts again from its latest part
PREVIEW_CHARS, PREVIEW_SECONDS = 2_000, 0.1  # how much of a long output is streamed, how often
END_OF_SAVED = "\n[Cut here: the rest was not saved.]\n"


def cut(
    folder: Path, text: str, max_chars: int = MAX_RESULT_CHARS, head_share: float = HEAD_SHARE
) -> str:
    """Returns the text if it fits. Otherwise saves it in `folder`, and returns its two ends."""
    if len(text) <= max_chars:
        return text
    output = Output(folder, save_over=0)
    output.add_text(text)
    return output.text(max_chars, head_share)


def save(folder: Path, text: str) -> str:
    """Saves a text that is about to be left out. Returns a sentence that says where it is."""
    output = Output(folder, save_over=0)
    output.add_text(text)
    return output.whereabouts


def saved_files_in(messages: Iterable[Message]) -> list[Path]:
    """The saved files that the model was pointed to. Those that only it has named do not count."""
    root = home() / "output"
    pattern = re.compile(re.escape(f"{root}/") + r"([0-9a-f]{12}/[0-9a-f]+\.\w+)")
    told = (
        message.text if isinstance(message, Addendum) else message.content
        for message in messages
        if not isinstance(message, AssistantMessage)
    )
    return [root.resolve() / name for name in {n for text in told for n in pattern.findall(text)}]


class Output:
    """A text that arrives in pieces: the head and tail in memory, and a long one in a file."""

    def __init__(
        self, folder: Path, progress: Progress = lambda _: None, save_over: int = MAX_RESULT_CHARS
    ) -> None:
        self._folder, self._progress, self._save_over = folder, progress, save_over
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._head = self._tail = ""
        self.size = self._newlines = 0
        self._next_preview = 0.0
        self._logged: int | None = None  # the size of the file, once it is a log
        self._is_whole = True  # whether the log still has its beginning
        self.saved: Path | None = None

    def keep_log(self) -> Path | None:
        """Stops reporting progress, and keeps the latest output in a file, however short."""
        if self._logged is None:
            self._progress, self._logged = lambda _: None, self.size
            if not self.saved and self.size <= KEPT_CHARS:
                with suppress(OSError):
                    self.saved = self._new_file(self._head)
        return self.saved

    @property
    def is_long(self) -> bool:
        return self.size > MAX_RESULT_CHARS

    @property
    def line_count(self) -> int:
        return self._newlines + (self._tail[-1:] not in ("", "\n"))

    @property
    def whereabouts(self) -> str:
        """A sentence that says how much of the text is saved, and where."""
        if not self.saved:
            return "It could not be saved; ask for less at a time."
        if not self._is_whole:
            return f"Only the latest part is in {self.saved}"
        if self.size > MAX_SAVED_CHARS:
            return (
                f"The saved copy is cut too; for more, send the output to a file. "
                f"Its first {MAX_SAVED_CHARS:,} characters are in {self.saved}"
            )
        return f"The whole output is in {self.saved}"

    def add(self, chunk: bytes) -> None:
        """Adds a chunk. An empty chunk marks the end."""
        self.add_text(self._decoder.decode(chunk, final=not chunk))

    def add_text(self, text: str) -> None:
        if not text:
            return
        try:
            self._save(text)
        except OSError:  # a full disk must not cost the command its result
            if self.saved and self._logged is None:  # the model knows the path of a log
                with suppress(OSError):
                    self.saved.unlink()
            self.saved = None
        self.size += len(text)
        self._newlines += text.count("\n")
        self._head += text[: KEPT_CHARS - len(self._head)]
        self._tail = (self._tail + text)[-KEPT_CHARS:]
        if self.size <= KEPT_CHARS:
            self._progress(text)
        elif (now := time.monotonic()) >= self._next_preview:
            self._next_preview = now + PREVIEW_SECONDS
            self._progress("\n...\n" + text[-PREVIEW_CHARS:])

    def text(self, max_chars: int = KEPT_CHARS, head_share: float = HEAD_SHARE) -> str:
        """Returns the whole text if it fits, or else its head, a note and its tail.

        The note counts towards `max_chars`, so that the result is never cut a second time.
        """
        if self.size <= min(max_chars, KEPT_CHARS):
            return self._head
        room = max(max_chars - len(self._note(self.size)), 0)
        head = self._head[: int(room * head_share)]
        tail = self._tail[max(len(self._tail) - (room - len(head)), 0) :]
        return head + self._note(self.size - len(head) - len(tail)) + tail

    def _note(self, left_out: int) -> str:
        return f"\n[{left_out:,} characters left out. {self.whereabouts}]\n"

    def _save(self, text: str) -> None:
        if self._logged is not None:
            self._log(text, self._logged)
            return
        if self.size <= self._save_over < self.size + len(text):
            self.saved = self._new_file(self._head)
        if self.saved and (room := MAX_SAVED_CHARS - self.size) >= 0:
            self._write("ab", text[:room] + END_OF_SAVED * (len(text) > room))

    def _log(self, text: str, size: int) -> None:
        if size + len(text) > MAX_LOG_CHARS:
            size, text, self._is_whole = 0, f"[Earlier output is gone.]\n{self._tail}{text}", False
        self._write("ab" if size else "wb", text)
        self._logged = size + len(text)

    def _new_file(self, text: str) -> Path:
        path = self._folder / f"{os.urandom(4).hex()}.txt"
        replace_file(path, text.encode(errors="replace"), private=True)
        prune_output()
        return path

    def _write(self, mode: str, text: str) -> None:
        if self.saved:
            with self.saved.open(mode) as file:
                file.write(text.encode(errors="replace"))
