"""The path patterns of rules."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from vivace.workspace.folders import real

MAX_ALTERNATIVES = 256  # that one pattern's braces may stand for

Parts = tuple[str, ...]


class PathPattern:
    """`//x` is absolute and `~/x` is in the home folder; anything else starts at `root`.

    A wide pattern, as deny and ask rules have, errs on the side of matching: it ignores letter
    case, covers what is below a match, and covers the place that a link in it leads to.
    """

    def __init__(self, text: str, root: Path, *, is_restriction: bool) -> None:
        self.is_restriction = is_restriction
        self.forms: set[tuple[Parts, Parts]] = set()  # a literal base, and the globs after it
        for alternative in _alternatives(text):
            base, globs = _anchor(alternative, root)
            for form in {base, real(base)} if is_restriction else {base}:
                self.forms.add((self._fold(form.parts), self._fold(globs)))

    def matches(self, path: Path) -> bool:
        parts = self._fold(path.parts)
        return any(
            parts[: len(base)] == base and len(globs) in self._advance(globs, parts[len(base) :])
            for base, globs in self.forms
        )

    def may_match_below(self, folder: Path) -> bool:
        parts = self._fold(folder.parts)
        return any(
            parts[: len(base)] == base[: len(parts)] and self._advance(globs, parts[len(base) :])
            for base, globs in self.forms
        )

    def _fold(self, parts: Iterable[str]) -> Parts:
        return tuple(map(str.casefold, parts) if self.is_restriction else parts)

    def _advance(self, globs: Parts, names: Parts) -> set[int]:
        """How many of the globs these names can use up."""
        reached = _skip_stars(globs, {0})
        for name in names:
            if self.is_restriction and len(globs) in reached:
                break
            matched = (at for at in reached if at < len(globs) and fnmatchcase(name, globs[at]))
            reached = _skip_stars(globs, {at + (globs[at] != "**") for at in matched})
        return reached


def _skip_stars(globs: Parts, reached: set[int]) -> set[int]:
    for position, glob in enumerate(globs):
        if glob == "**" and position in reached:
            reached.add(position + 1)
    return reached


def _anchor(text: str, root: Path) -> tuple[Path, Parts]:
    if text.startswith("//"):
        root = Path("/")
    elif text == "~" or text.startswith("~/"):
        root, text = real(Path.home()), text[1:]
    parts = [part for part in text.split("/") if part] + ["**"] * text.endswith("/")
    fixed = list(takewhile(lambda part: not any(mark in part for mark in "*?["), parts))
    return Path(os.path.normpath(root.joinpath(*fixed))), tuple(parts[len(fixed) :])


def _alternatives(text: str) -> list[str]:
    """Spells out braces: `*.{pem,key}` is two patterns."""
    first, *groups = text.split("{")
    found = [first]
    for group in groups:
        choices, brace, rest = group.partition("}")
        is_choice = brace and "," in choices
        endings = [choice + rest for choice in choices.split(",")] if is_choice else ["{" + group]
        found = [start + ending for start in found for ending in endings]
        if len(found) > MAX_ALTERNATIVES:
            raise ValueError(f"its braces stand for over {MAX_ALTERNATIVES} patterns")
    return found
