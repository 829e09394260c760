"""Works out which changes the words after `/review` mean."""

import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from msgspec import Struct

from vivace.commands.review.repository import DIFF, Repository
from vivace.core.errors import InputError
from vivace.core.text import ellipsized

TRUNKS = ("main", "master", "trunk", "develop")
LIKE_A_REVISION = r"-.*|.*(?:\w[/~^_-]|\.\.\w|\d).*"
RAW = ("--raw", "-z", "--no-abbrev", "--find-renames", "--ignore-submodules=dirty")
MAX_COMMITS, MAX_LOG_CHARS = 20, 3_000
STAGED = ("--staged", "--cached")
ON_DISK = "on disk"  # in place of a blob's id


class Change(Struct, frozen=True):
    """One changed file. Names start at the repository's root. A side that is absent has no id."""

    name: str
    old_name: str
    old_id: str
    new_id: str
    old_mode: str = ""
    new_mode: str = ""


class Target(Struct, frozen=True):
    title: str
    changes: list[Change]
    log: str = ""  # the messages of its commits
    remark: str = ""  # for the user


def split_argument(repository: Repository, argument: str) -> tuple[str, str]:
    """Returns the revision or range, if the first word is one, and the words to focus on."""
    first, *others = argument.split(maxsplit=1) or [""]
    if first in ("", "--"):
        return "", "".join(others)
    ends = [end or "HEAD" for end in re.split(r"\.{2,3}", first, maxsplit=1)]
    unknown = next((end for end in ends if not repository.commit(end)), None)
    if unknown is None or first in STAGED:
        return first, "".join(others).removeprefix("-- ")
    branches = repository.branches()
    nearest = [one for one in branches if one == f"origin/{unknown}"]
    nearest += get_close_matches(unknown, branches, 1, 0.75)
    is_path = first.startswith("@") or os.path.lexists(repository.folder / first)
    is_like_name = nearest or not others or re.fullmatch(LIKE_A_REVISION, first)
    # A sentence in Chinese or Japanese is one word.
    if is_path or not is_like_name or not (first.isascii() or nearest):
        return "", argument
    guess = f" Did you mean {nearest[0]}?" if nearest else ""
    raise InputError(
        f"There is no branch or commit {unknown}.{guess} "
        f"To review uncommitted work with that focus, write /review -- {argument}"
    )


def named_paths(folder: Path, focus: str) -> list[Path]:
    """The files and folders in the focus, if it names nothing else."""
    words = [word.removeprefix("@") for word in focus.split()]
    # A bare word, such as "security", stays a focus even if a folder has that name.
    are_paths = all(re.search("[./]", word) and os.path.lexists(folder / word) for word in words)
    return [Path(os.path.normpath(folder / word)) for word in words] if are_paths else []


def find_target(repository: Repository, name: str) -> Target:
    if not name:
        return Target("the uncommitted changes", _uncommitted(repository))
    if name in STAGED:
        return Target("the staged changes", list(_changes(repository, "--cached")))
    if len(ends := re.split(r"\.{2,3}", name, maxsplit=1)) == 2:
        return _since_fork(repository, ends[0] or "HEAD", ends[1] or "HEAD", name)
    if name in repository.branches():
        return _branch(repository, name)
    return _commit(repository, repository.commit(name))


def _uncommitted(repository: Repository) -> list[Change]:
    base = repository.commit("HEAD") or _empty_tree(repository)
    changes = list(_changes(repository, base, is_on_disk=True))
    names = {name for change in changes for name in (change.name, change.old_name)}
    # What is staged will be committed, even if the file on disk has been put back since.
    changes += (one for one in _changes(repository, "--cached") if one.name not in names)
    untracked = repository.git("ls-files", "-z", "--others", "--exclude-standard").split("\0")
    return changes + [Change(name, name, "", ON_DISK) for name in untracked if name]


def _branch(repository: Repository, name: str) -> Target:
    """Takes the branch as the base, unless it is plain that the work is on it."""
    git = repository.git
    here = git("branch", "--show-current").strip() or "HEAD"
    default = git("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD").strip()
    known = {*TRUNKS, default.removeprefix("origin/")} - {""}
    every = repository.branches()
    trunks = [one for one in (default, *TRUNKS) if one in every]
    trunks += [one for one in every if one.partition("/")[2] in known or one in known]
    base, tip = name, here
    if name == here:
        base = next((one for one in trunks if one != here), name)
    elif name not in trunks:
        fork = git("merge-base", "HEAD", repository.commit(name)).strip()
        if fork != repository.commit(name) and (here in trunks or fork == repository.commit(here)):
            base, tip = here, name
    remark = ""
    if tip == here and _uncommitted(repository):
        remark = "Uncommitted changes are not part of it. /review alone takes those."
    return _since_fork(repository, base, tip, f"{tip} against {base}", remark)


def _since_fork(
    repository: Repository, base: str, tip: str, title: str, remark: str = ""
) -> Target:
    last = repository.commit(tip)
    if not (fork := repository.git("merge-base", repository.commit(base), last).strip()):
        raise InputError(f"{base} and {tip} share no commit. A shallow clone may have left it out.")
    log = _log(repository, MAX_COMMITS, "%h %s", f"{fork}..{last}")
    return Target(title, list(_changes(repository, fork, last)), log, remark)


def _commit(repository: Repository, commit: str) -> Target:
    # Only the commit's own text names a parent that a shallow clone lacks.
    heading = repository.git("cat-file", "commit", commit).partition("\n\n")[0]
    parents = re.findall(r"(?m)^parent (\w+)", heading)
    if parents and not repository.commit(parents[0]):
        raise InputError(f"This shallow clone lacks the parent of {commit[:7]}.")
    base = parents[0] if parents else _empty_tree(repository)
    title = f"commit {commit[:7]}" + " against its first parent" * (len(parents) > 1)
    log = _log(repository, 1, "%h %B", commit)
    return Target(title, list(_changes(repository, base, commit)), log)


def _empty_tree(repository: Repository) -> str:
    return repository.git("hash-object", "-t", "tree", "--stdin").strip()


def _log(repository: Repository, count: int, format: str, commits: str) -> str:
    words = ("log", "--no-show-signature", f"-{count}", f"--format={format}", commits, "--")
    return ellipsized(repository.git(*words).strip(), MAX_LOG_CHARS)


def _changes(repository: Repository, *sides: str, is_on_disk: bool = False) -> Iterator[Change]:
    fields = iter(repository.git(*DIFF, *RAW, *sides, "--").split("\0")[:-1])
    for field in fields:
        old_mode, new_mode, old_id, new_id, status = field.removeprefix(":").split()
        old_name = next(fields)
        name = next(fields) if status[0] in "RC" else old_name
        old_id = "" if status == "A" else old_id
        new_id = "" if status == "D" else ON_DISK if is_on_disk else new_id
        if status != "U":  # a conflict, which shows in the file on disk
            yield Change(name, old_name, old_id, new_id, old_mode, new_mode)
