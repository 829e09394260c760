"""Reads the files that people write, with errors that name the file and the line."""

import os
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.workspace.encoding import UTF_8, encoding_of, is_guess

MAX_FILE_BYTES = 1_000_000


class Guessing:
    """The encodings to choose from for a file that is not UTF-8, and where a guess is reported."""

    def __init__(self) -> None:
        self.encodings: Sequence[str] = ()
        self.warnings: list[str] = []


guessing = Guessing()  # of the configuration that was loaded last


def read_text(path: Path, *, to_change: bool = False, may_guess: bool = True) -> str:
    """Returns a file's text with LF endings. One that Vivace is going to change must be UTF-8."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: is larger than {MAX_FILE_BYTES:,} bytes.")
        data = path.read_bytes()
        encoding = UTF_8 if to_change else encoding_of(data, guessing.encodings)
        text = data.decode(UTF_8 if is_guess(encoding) and not may_guess else encoding)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise ConfigError(f"{path}: is not UTF-8 text. Save it as UTF-8.")
    warning = (
        f"{path}: is not UTF-8, and was read as {encoding}. If that is wrong, save it as UTF-8."
    )
    if is_guess(encoding) and warning not in guessing.warnings:
        guessing.warnings.append(warning)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_object(path: Path, *, allows_comments: bool = True) -> Json:
    """Reads the object in a JSON file. A missing or empty file gives an empty one."""
    text = read_text(path, to_change=not allows_comments) if os.path.isfile(path) else ""
    try:
        try:
            value = msgspec.json.decode(text.strip() or "{}")
        except msgspec.DecodeError:
            value = _parse_commented(path, text)
            if not allows_comments and _has_comments(text):
                raise ConfigError(f"{path}: saving would lose its comments.") from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{path}: has a value that is too long or too deeply nested.") from None
    if not isinstance(value, dict):
        raise ConfigError(f"{path}:1: must hold a JSON object, in braces.")
    return value


def _loads(text: str) -> Any:
    import jsonc  # type: ignore[import-untyped]

    # The tail ends any open comment or string. The library is quadratic on those.
    return jsonc.loads(text + '\n/*"*/')


def _has_comments(text: str) -> bool:
    """Whether JSON text has comments. Outside a string, a slash can only begin one."""
    unescaped = text.replace("\\\\", "").replace('\\"', "")
    return any("/" in outside for outside in unescaped.split('"')[::2])


def _parse_commented(path: Path, text: str) -> Any:
    from json import JSONDecodeError

    try:
        return _loads(text)
    except JSONDecodeError as error:
        if not error.doc.strip():
            return {}
        line = _line_of(error.doc[: error.pos + 1], text.rstrip().split("\n"))
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise ConfigError(f"{path}:{line}: is not valid JSON. {cause}.") from None


def _line_of(head: str, lines: list[str]) -> int:
    """Returns the line on which `head` ends.

    The library's own line number is wrong, because it counts after removing comments.
    """

    def reaches_fault(count: int) -> bool:
        try:
            _loads("\n".join(lines[:count]))
        except ValueError as error:
            return getattr(error, "doc", "").startswith(head)
        return False

    return bisect_left(range(len(lines)), True, lo=1, key=reaches_fault)
