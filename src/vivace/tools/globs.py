"""Globs as people write them, with `**` and braces, in any letter case."""

import re
from fnmatch import fnmatchcase

from vivace.core.tool import ToolError
from vivace.workspace.globs import MAX_ALTERNATIVES


class Glob:
    """One with no slash matches a file's name at any depth. A leading `!` turns it round."""

    def __init__(self, pattern: str) -> None:
        self.is_negated = pattern.startswith("!")
        self._choices = [_segments(choice) for choice in _expand(pattern.removeprefix("!").lower())]

    def matches(self, path: str) -> bool:
        names = path.lower().split("/")
        return any(_matches(segments, names) for segments in self._choices) != self.is_negated


def _expand(pattern: str) -> list[str]:
    done: list[str] = []
    pending = [pattern]
    while pending:
        text = pending.pop()
        if group := re.search(r"\{([^{},]*,[^{}]*)\}", text):
            before, after = text[: group.start()], text[group.end() :]
            pending += (before + choice + after for choice in group[1].split(","))
        else:
            done.append(text)
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            message = f"The glob has over {MAX_ALTERNATIVES} alternatives."
            raise ToolError("invalid_arguments", message)
    return done


def _segments(pattern: str) -> list[str]:
    if pattern.endswith("/"):
        pattern += "**"
    segments = [segment for segment in pattern.split("/") if segment not in ("", ".")]
    return segments if "/" in pattern and segments else ["**", pattern]


def _matches(segments: list[str], names: list[str]) -> bool:
    if not _fits(names[-1], segments[-1]):  # settles most paths at once
        return False
    reached = {0}  # how many names the segments so far can account for
    for segment in segments:
        if segment == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and _fits(names[n], segment)}
        if not reached:
            return False
    return len(names) in reached


def _fits(name: str, segment: str) -> bool:
    return name == segment or fnmatchcase(name, segment)  # a folder may be called [id]
