"""Reads ignore files and applies them with git's precedence.

The nearest file with a matching pattern decides, and nothing below an ignored folder comes back.
"""

import os
import re
import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from vivace.workspace.reading import MAX_FILE_BYTES, read_text

GIT_IGNORE = ".gitignore"
ALWAYS_IGNORES = (".qwenignore", ".vivaceignore")
CUSTOM_IGNORES = (".agentignore", ".aiignore")  # a setting replaces these
AGENT_IGNORES = ALWAYS_IGNORES + CUSTOM_IGNORES
EXCLUDES_SETTING = r'(?im)^[ \t]*excludesfile[ \t]*=[ \t]*(?:"(.*)"|([^#;\n]*))'
# Git knows these within brackets, as in `[[:digit:]]`, and pathspec does not.
CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "blank": " \t",
    "space": " \t\r",
    "xdigit": "0-9a-fA-F",
    "cntrl": "\x01-\x1f\x7f",
    "punct": '"-.:-@[-`{-~!',
    "graph": '"-.0-~!',
    "print": " -.0-~",
}

Patterns = tuple[Any, ...]  # pathspec's, from one file, last line first
# The ignore files that apply in a folder, strongest first, each with the length of its base path.
Chain = tuple[tuple[int, Patterns], ...]


class IgnoreMatcher:
    """Applies the ignore files of one name that are in `top` or below it.

    It reads each folder once, so make a new one for each listing or check to see changes.
    """

    def __init__(self, top: Path, name: str) -> None:
        self._top, self._name = str(top).rstrip("/"), name
        self._chains: dict[str, Chain | None] = {}  # None for a folder that is ignored

    def matches(self, path: str) -> bool:
        """Whether this absolute path is ignored. A folder's path must end in a slash."""
        if len(name := path.rstrip("/")) <= len(self._top):
            return False
        return _is_ignored(self._chain(name.rpartition("/")[0]), path)

    def _chain(self, folder: str) -> Chain | None:
        unread: list[str] = []
        while folder not in self._chains and self._top not in unread[-1:]:
            unread.append(folder)
            folder = folder.rpartition("/")[0]
        chain = self._chains.get(folder, ())
        for folder in reversed(unread):
            if chain is None or _is_ignored(chain, f"{folder}/"):
                chain = None
            else:
                chain = self._extend(chain, folder)
            self._chains[folder] = chain
        return chain

    def _extend(self, chain: Chain, folder: str) -> Chain:
        patterns = read_ignore_file(Path(f"{folder}/{self._name}"))
        return ((len(folder) + 1, patterns), *chain) if patterns else chain


class GitIgnoreMatcher(IgnoreMatcher):
    """Applies `.gitignore` files, then `.git/info/exclude`, then the user's excludes file."""

    def __init__(self, top: Path, *, only_excludes: bool = False) -> None:
        super().__init__(top, GIT_IGNORE)
        self._only_excludes = only_excludes
        self._is_repository = os.path.exists(top / ".git")

    def _extend(self, chain: Chain, folder: str) -> Chain:
        files: list[Path | str] = [] if self._only_excludes else [f"{folder}/{self._name}"]
        if folder == self._top or os.path.exists(f"{folder}/.git"):
            files += excludes_files(Path(f"{folder}/"))
            if self._is_repository:
                chain = ()  # a nested repository does not inherit the outer one's patterns
        found = (_parse(_read_leniently(file)) for file in files)
        return (*((len(folder) + 1, patterns) for patterns in found if patterns), *chain)


def excludes_files(checkout: Path) -> tuple[Path, Path]:
    """Returns the repository's `info/exclude` and the user's excludes file. Neither need exist."""
    git = checkout / ".git"
    if link := _read_leniently(git).strip():  # in a linked worktree or a submodule, it is a file
        git = checkout / link.removeprefix("gitdir: ")
        git /= _read_leniently(git / "commondir").strip()
    xdg = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    given = os.environ.get("GIT_CONFIG_GLOBAL")
    own = [given] if given else [f"{xdg}/config", f"{Path.home()}/.gitconfig"]
    settings = "\n".join(map(_read_leniently, ["/etc/gitconfig", *own, f"{git}/config"]))
    names = [quoted or bare.strip() for quoted, bare in re.findall(EXCLUDES_SETTING, settings)]
    user = checkout / os.path.expanduser(names[-1]) if names else xdg / "ignore"
    return git / "info" / "exclude", user


def read_ignore_file(file: Path) -> Patterns:
    """Reads an agent ignore file. If unreadable, it raises ConfigError rather than hide nothing."""
    # A wrongly guessed name would hide nothing.
    return _parse(read_text(file, may_guess=False)) if os.path.isfile(file) else ()


def _read_leniently(file: Path | str) -> str:
    """Reads one of git's own files. As in git, an unreadable one counts as empty."""
    if os.path.isfile(file):
        with suppress(OSError), open(file, encoding="utf-8-sig", errors="replace") as opened:
            return opened.read(MAX_FILE_BYTES)
    return ""


@lru_cache(maxsize=256)
def _parse(text: str) -> Patterns:
    patterns: list[Any] = []
    for line in text.split("\n"):
        if line and not line.startswith("#"):  # a file of comments need not load pathspec
            from pathspec import GitIgnoreSpec

            # `re` warns of sets such as `[[]`, which are fine here.
            warnings.filterwarnings("ignore", category=FutureWarning, module="pathspec")
            line = re.sub(r"\[[!^]?(?:\[:\w+:\]|[^\]])+\]", _without_classes, line)
            with suppress(ValueError, re.error):  # git skips a line that means nothing
                patterns += GitIgnoreSpec.from_lines([line.partition("\0")[0]]).patterns
    return tuple(pattern for pattern in reversed(patterns) if pattern.regex)


def _without_classes(brackets: re.Match[str]) -> str:
    inside = re.sub(r"\[:(\w+):\]", lambda name: CLASSES.get(name[1], name[0]), brackets[0][1:])
    return f"[{inside}"


def _is_ignored(chain: Chain | None, path: str) -> bool:
    """Applies the strongest pattern that matches this very entry.

    pathspec's own check also counts patterns for the folders above, so `!src` would uncover all
    that is in it. Its regexes capture the slash after such a folder.
    """
    for start, patterns in chain or ():
        name = path[start:]
        for pattern in patterns:
            for found in pattern.regex.finditer(name):
                is_at_end = found.end() == len(name)
                if is_at_end if found.lastgroup else not (is_at_end and found[0].endswith("/")):
                    return bool(pattern.include)
    return chain is None
