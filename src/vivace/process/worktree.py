"""Git worktrees, in which a run or a subagent can work without touching the user's checkout."""

import asyncio
import os
import re
from pathlib import Path
from subprocess import DEVNULL, PIPE

from vivace.config.environment import with_fixed_path
from vivace.core.errors import VivaceError
from vivace.permissions.shell.git import git_is_inert
from vivace.process import watcher
from vivace.workspace.folders import real

SLUG = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}"


def branch_of(path: Path) -> str:
    return f"worktree-{path.name}"


async def add_worktree(root: Path, slug: str, *, is_trusted: bool) -> Path:
    """Makes a worktree of the repository that holds `root`, or finds the one of that name."""
    if not re.fullmatch(SLUG, slug) or ".." in slug:
        raise VivaceError(
            f"{slug!r} cannot name a worktree. Use up to 64 letters, digits, dots and dashes."
        )
    options = await _options_for(root, is_trusted)
    checkout = await _main_checkout(root)
    folder = checkout / ".vivace" / "worktrees"
    for path in (folder / slug, checkout / ".qwen" / "worktrees" / slug):
        if not is_trusted and real(path) != real(checkout) / path.relative_to(checkout):
            raise VivaceError(f"{path} leads through a link, in a folder that is not trusted.")
        if (path / ".git").is_file():
            return path
    path = folder / slug
    await _git(
        root, *options, "worktree", "add", "--quiet", "-b", branch_of(path), str(path), "HEAD"
    )
    if not os.path.lexists(ignore := folder / ".gitignore"):
        ignore.write_text("*\n")
    return path


async def remove_if_unchanged(path: Path, *, is_trusted: bool) -> bool:
    """Removes a worktree and its branch, unless it holds a change or a commit of its own."""
    branch = branch_of(path)
    try:
        options = await _options_for(path, is_trusted)
        others = ["--not", f"--exclude={branch}", "--branches", "--remotes", "--tags"]
        has_commits = await _git(path, "rev-list", "-1", "HEAD", branch, *others, "--")
        if has_commits or await _git(path, *options, "status", "--porcelain", "-unormal"):
            return False
        checkout = await _main_checkout(path)
        await _git(checkout, *options, "worktree", "remove", str(path))
        await _git(checkout, *options, "branch", "-D", branch)
    except VivaceError:
        return not path.exists()
    return True


async def _options_for(folder: Path, is_trusted: bool) -> tuple[str, ...]:
    """Returns the options that keep git from running what an untrusted repository names."""
    if is_trusted:
        return ()
    if not await asyncio.to_thread(git_is_inert, folder):
        raise VivaceError(
            f"Cannot use a worktree in {folder}: its git settings may run other programs. "
            "That needs a trusted folder (--trust) and, for a subagent, no sandbox."
        )
    return "-c", f"core.hooksPath={os.devnull}"


async def _main_checkout(folder: Path) -> Path:
    listing = await _git(folder, "worktree", "list", "--porcelain")
    return Path(listing.splitlines()[0].removeprefix("worktree "))


async def _git(folder: Path, *words: str) -> str:
    env = with_fixed_path(os.environ)
    try:
        git = await asyncio.create_subprocess_exec(
            *("git", *words),
            cwd=folder,
            env=env,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise VivaceError(f"A worktree needs git: {error}") from error
    with watcher.guarding(git.pid):
        output, errors = await git.communicate()
    if git.returncode:
        reason = errors.decode(errors="replace").strip()
        raise VivaceError(f"Cannot use a worktree in {folder}. Git says: {reason}")
    return output.decode(errors="surrogateescape").strip()
