"""Matches paths against globs, for permission rules, the `paths` of skills and the search tools.

A glob has `*`, `?` and `[abc]` within a name, `**` across folders, and braces, which may nest.
Brackets and braces also match themselves, because names such as `app/[id]` are common.
"""

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile
from pathlib import Path

from vivace.core.tool import ToolError
from vivace.workspace.folders import real

MAX_ALTERNATIVES = 256  # that one pattern's braces may stand for
ESCAPES = ("[[]", "[*]", "[?]", "[{]")

Segments = tuple[str, ...]


class Glob:
    """A search tool's glob, matched against relative paths in any letter case.

    One with no slash matches a file's name at any depth. A leading `!` negates it.
    """

    def __init__(self, pattern: str) -> None:
        self.is_negated = pattern.startswith("!")
        try:
            alternatives = expand_braces(pattern.removeprefix("!").lower())
        except ValueError:
            message = f"The glob has over {MAX_ALTERNATIVES} alternatives."
            raise ToolError("invalid_arguments", message) from None
        self._alternatives = [
            (_split(text) if "/" in text else ()) or ("**", text) for text in alternatives
        ]

    def matches(self, path: str) -> bool:
        names = path.lower().split("/")
        return self.is_negated != any(
            # Testing the file's name first rules out most paths quickly.
            _name_matches(names[-1], segments[-1]) and len(segments) in _advance(segments, names)
            for segments in self._alternatives
        )


class PathPattern:
    """A rule's glob, matched against absolute paths.

    `//x` is absolute and `~/x` is in the home folder; anything else starts at `root`.
    A restriction (a deny or ask rule) errs on the side of matching: it ignores letter case,
    covers what is below a match, and covers the target of a link that it names. In any other
    pattern, `[id]` means only itself in a folder that has an entry of that very name.
    """

    def __init__(self, text: str, root: Path, *, is_restriction: bool) -> None:
        self.is_restriction = is_restriction
        if text.startswith("/{"):  # or else an empty alternative would make `//`
            text = f".{text}"
        forms = set()  # each is a literal base, and the segments after it
        for alternative in expand_braces(text):
            forms.add(_anchor(alternative, root, wildcards="*?["))
            if is_restriction:  # a link may be called [id]
                forms.add(_anchor(alternative, root, wildcards="*?"))
        if is_restriction:
            forms |= {(real(base), segments) for base, segments in forms}
        self._forms = {(self._fold(base.parts), self._fold(segments)) for base, segments in forms}

    def matches(self, path: Path) -> bool:
        names = self._fold(path.parts)
        return any(
            names[: len(base)] == base
            and len(segments) in _advance(segments, names[len(base) :], self.is_restriction)
            and (self.is_restriction or not _is_beside_literal(path, segments))
            for base, segments in self._forms
        )

    def may_match_below(self, folder: Path) -> bool:
        names = self._fold(folder.parts)
        return any(
            names[: len(base)] == base[: len(names)]
            and _advance(segments, names[len(base) :], self.is_restriction)
            for base, segments in self._forms
        )

    def _fold(self, names: Iterable[str]) -> Segments:
        return tuple(map(str.casefold, names) if self.is_restriction else names)


def escape(path: str) -> str:
    """Returns a glob that matches this path and no other."""
    return re.sub(r"[*?[{]", r"[\g<0>]", path)


def expand_braces(pattern: str) -> set[str]:
    """Returns the pattern itself, and each one that its braces stand for. Raises ValueError."""
    done: list[str] = []
    pending = [pattern]
    while pending:
        text = pending.pop()
        if marks := _first_brace_group(text):
            before, after = text[: marks[0]], text[marks[-1] + 1 :]
            pending += (before + text[start + 1 : end] + after for start, end in pairwise(marks))
        else:
            done.append(text)
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            raise ValueError(f"its braces stand for over {MAX_ALTERNATIVES} patterns")
    return {pattern, *done}


def _first_brace_group(text: str) -> list[int]:
    """Returns the positions of the braces and commas of the first group that has a comma."""
    unclosed: list[list[int]] = []
    closed = []
    for mark in re.finditer(r"\[\{\]|[{,}]", text):
        if mark[0] == "{":
            unclosed.append([mark.start()])
        elif unclosed and mark[0] == ",":
            unclosed[-1].append(mark.start())
        elif unclosed and mark[0] == "}":
            closed.append([*unclosed.pop(), mark.start()])
    return min((group for group in closed if len(group) > 2), default=[])


def _split(text: str) -> Segments:
    """Splits at slashes. A final slash means everything in that folder."""
    segments = tuple(segment for segment in text.split("/") if segment not in ("", "."))
    return segments + ("**",) * text.endswith("/")


def _anchor(text: str, root: Path, wildcards: str) -> tuple[Path, Segments]:
    """Splits a rule's glob into an absolute base without wildcards, and the segments after it."""
    if text.startswith("//"):
        root = Path("/")
    elif text == "~" or text.startswith("~/"):
        root, text = real(Path.home()), text[1:]
    segments = _split(text)
    literal = list(takewhile(frozenset(wildcards).isdisjoint, segments))
    return Path(os.path.normpath(root.joinpath(*literal))), segments[len(literal) :]


def _advance(segments: Segments, names: Sequence[str], stops_at_match: bool = False) -> set[int]:
    """Returns each number of segments that the names can consume. All of them is a match."""
    reached = _skip_stars(segments, {0})
    for name in names:
        if not reached or (stops_at_match and len(segments) in reached):
            break
        matched = (at for at in reached if at < len(segments) and _name_matches(name, segments[at]))
        reached = _skip_stars(segments, {at + (segments[at] != "**") for at in matched})
    return reached


def _skip_stars(segments: Segments, reached: set[int]) -> set[int]:
    """Adds the position after each `**` that was reached, since it may match no name."""
    for position, segment in enumerate(segments):
        if segment == "**" and position in reached:
            reached.add(position + 1)
    return reached


def _is_beside_literal(path: Path, segments: Segments) -> bool:
    """Whether the path matches a segment as a set, where the segment is also an entry's name."""
    return any(
        up.name != segment
        and fnmatchcase(up.name, segment)
        and os.path.lexists(up.parent / segment)
        for segment in segments
        if "[" in segment and not any(mark in segment for mark in ESCAPES)
        for up in (path, *path.parents)
    )


def _name_matches(name: str, segment: str) -> bool:
    if fnmatchcase(name, segment):
        return True
    # An escaped segment has one reading, so that the rule offered for a file covers no other.
    may_be_literal = "[" in segment and not any(mark in segment for mark in ESCAPES)
    return may_be_literal and fnmatchcase(name, segment.replace("[", "[[]"))
