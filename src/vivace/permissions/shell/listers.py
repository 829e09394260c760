"""Works out which paths a command such as `find` may print, for the command that it feeds."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from vivace.permissions.shell import programs
from vivace.permissions.shell.effects import effects_of
from vivace.permissions.shell.git import git_is_inert, run_git
from vivace.permissions.shell.options import Arguments
from vivace.permissions.shell.walking import entries_below
from vivace.permissions.shell.words import Word

# With these arguments, each passes on some of its lines unchanged.
FILTERS = (
    r"(?:head|tail)(?: -n)?(?: [-+]?n?\d+)?|sort(?: -[ruV]+)*|uniq|grep(?: -[EFivw]+)* [^- ]\S*"
)
GIT_LISTER = (
    r"git (?:ls-files|diff(?=(?:(?! -- ).)* --name-only))"
    r"(?: --(?:cached|staged|name-only)?| [^- ]\S*)*"
)
GREP_OPTIONS = "-EFilrw -eg= -t= --exclude= --exclude-dir= --files --include= --type="
SPLITS = r"""[\s'"\\]"""  # xargs and the shell do not keep a name with one of these whole


class Listing(Struct, frozen=True):
    """All the paths that a command may print, and perhaps more."""

    paths: list[str]
    starts: list[str]  # they are all in these folders
    is_spelled_alike: bool = True  # it prints them in this very form
    ends_with_null: bool = False

    @property
    def survives_splitting(self) -> bool:
        return not any(re.search(SPLITS, path) for path in self.paths)


def is_filter(words: Sequence[Word]) -> bool:
    is_literal = all(word.is_literal and word.text for word in words)
    line = " ".join(word.text.replace(" ", "_") for word in words)
    return is_literal and bool(re.fullmatch(FILTERS, line))


def listing_of(words: Sequence[Word], folder: Path) -> Listing | None:
    """Returns what an expanded command may print, or None if it prints more than paths."""
    texts = [word.text for word in words]
    if not effects_of(words).is_read_only:
        return None
    if texts[0] == "find":
        listing = _found(texts[1:], folder)
    elif texts[0] in ("grep", "rg"):
        listing = _searched(words, folder)
    elif re.fullmatch(GIT_LISTER, " ".join(texts)) and git_is_inert(folder):
        output = run_git(folder, "--no-optional-locks", *texts[1:])
        listing = None if output is None else Listing(output.split("\n")[:-1], ["."])
    else:
        return None
    is_odd = listing and any(path.startswith("-") or "\n" in path for path in listing.paths)
    return None if is_odd else listing


def _found(texts: list[str], folder: Path) -> Listing | None:
    starts = list(takewhile(lambda text: not text.startswith(("-", "(", "!")), texts))
    tests = texts[len(starts) :]
    paths = _walk(starts or ["."], folder, _names_required(tests))
    if paths is None or {"-printf", "-ls"} & set(tests) or {"-print", "-print0"} <= set(tests):
        return None
    return Listing(paths, starts or ["."], ends_with_null="-print0" in tests)


def _names_required(tests: list[str]) -> list[str]:
    """Returns globs of which every name that `find` prints matches one."""
    alternatives: list[list[str]] = [[]]
    rest, is_negated, prunes = iter(tests), False, False
    for text in rest:
        if text in ("-o", "-or"):
            # What is pruned is not printed, if the line says what is.
            if prunes and tests[-1] in ("-print", "-print0") and "(" not in tests:
                alternatives.pop()
            alternatives.append([])
        elif (text in ("(", "-prune") and is_negated) or (
            text in ("-print", "-print0") and next(rest, None) is not None
        ):
            return ["*"]
        elif text in programs.FIND_TESTS.split():
            value = next(rest, "")
            if text in ("-name", "-iname") and not is_negated:
                alternatives[-1].append(value)
        is_negated, prunes = text in ("!", "-not"), text == "-prune"
    return [names[0] if names else "*" for names in alternatives]


def _searched(words: Sequence[Word], folder: Path) -> Listing | None:
    arguments = Arguments(words[1:], GREP_OPTIONS)
    is_recursive = words[0].text == "rg" or arguments.has("-r")
    is_odd = words[0].text == "rg" and arguments.has("-r -E")  # for rg, these take a value
    if is_odd or not (arguments.is_understood and arguments.has("-l --files") and is_recursive):
        return None
    starts = [word.text for word in arguments.operands[0 if arguments.has("-e --files") else 1 :]]
    globs = [word.text for word in arguments.values("--include")]
    is_chosen = globs and not arguments.has("--exclude")  # which may let other names in
    paths = _walk(starts or ["."], folder, globs if is_chosen else ["*"])
    return None if paths is None else Listing(paths, starts or ["."], is_spelled_alike=False)


def _walk(starts: list[str], folder: Path, globs: list[str]) -> list[str] | None:
    """Lists the starts and what is below them, as far as their names may match a glob."""
    # Programs disagree with Python on brackets and backslashes.
    globs = ["*" if set(glob) & set("[\\") else glob.lower().replace("?", "*") for glob in globs]
    paths = []
    for start in starts:
        if (entries := entries_below(top := folder / start)) is None:
            return None
        below = (os.path.join(start, entry[len(str(top)) :].lstrip("/")) for entry in entries)
        paths += [start, *below]
    names = ((path, os.path.basename(path.rstrip("/")).lower()) for path in paths)
    return [path for path, name in names if any(fnmatchcase(name, glob) for glob in globs)]
