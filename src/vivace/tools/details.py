"""Facts that tools leave in `ToolResult.details` and `ToolError.details`, for shortcuts."""

from pathlib import Path

from msgspec import Struct

from vivace.core.spans import Span
from vivace.core.tool import ToolResult


class CommandDetails(Struct, frozen=True):
    line: str
    folder: Path
    exit_code: int | None  # None if it timed out
    output: str  # more than the model gets, but only the head and tail of a very long one
    excerpt: str  # the output as it stands in the result's content
    whereabouts: str = ""  # where the output is saved, if it was too long for the model
    size: int = 0  # of the whole output, in characters
    statuses: tuple[int, ...] = ()  # of all the line's parts, if a shortcut wanted them


class Match(Struct, frozen=True, order=True):
    path: Path  # absolute, with links resolved
    line: int  # from 1
    text: str


class SearchDetails(Struct, frozen=True):
    matches: tuple[Match, ...]
    is_complete: bool
    pattern: str = ""
    withheld: tuple[Path, ...] = ()  # private and secret-like files that match too
    secret_files: tuple[Path, ...] = ()  # the secret-like files in its scope, matching or not
    notes: tuple[str, ...] = ()  # on what was cut, skipped or guessed


class GlobDetails(Struct, frozen=True):
    paths: tuple[Path, ...]  # those that the result names


class EditDetails(Struct, frozen=True):
    path: Path
    spans: tuple[tuple[int, int], ...]  # first and last changed lines of the new text, from 1
    old_text: str | None = None  # of the whole file; None if it is new
    new_text: str = ""
    loose_spans: tuple[Span, ...] = ()  # the new lines where the old text did not match exactly


class EditMiss(Struct, frozen=True):
    """An edit that failed for want of the file's text. An error's details are a tuple of these."""

    path: Path
    old_string: str
    spans: tuple[Span, ...] = ()  # the lines that it needs, where those are known
    needs_whole: bool = False


class ReadDetails(Struct, frozen=True):
    paths: tuple[Path, ...]  # those that could be read, with links resolved


def files_found(result: ToolResult) -> set[Path]:
    """The files that the result of a search or a glob names."""
    if isinstance(result.details, SearchDetails):
        return {match.path for match in result.details.matches}
    return set(result.details.paths) if isinstance(result.details, GlobDetails) else set()
