"""The prompts that were typed in one project, for Up and Ctrl+R."""

from contextlib import suppress
from pathlib import Path

import msgspec

from vivace.store.files import append_line, project_home, tail_lines

MAX_PROMPT_CHARS = 20_000
READ_BYTES = 500_000


class _Entry(msgspec.Struct):
    text: str
    version: int = 1


class PromptLog:
    """The prompt history's file. It is only a convenience, so read and write errors are ignored."""

    def __init__(self, folder: Path) -> None:
        self.file = project_home(folder) / "prompts.jsonl"

    def read(self) -> list[str]:
        prompts = []
        with suppress(OSError):
            for line in tail_lines(self.file, READ_BYTES):
                with suppress(msgspec.DecodeError, UnicodeError):
                    prompts.append(msgspec.json.decode(line, type=_Entry).text)
        return prompts

    def add(self, text: str) -> None:
        if len(text) <= MAX_PROMPT_CHARS:
            with suppress(OSError):
                append_line(self.file, msgspec.json.encode(_Entry(text)))
