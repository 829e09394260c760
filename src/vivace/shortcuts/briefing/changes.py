"""The uncommitted changes, without those in files that may not be attached."""

import asyncio

from msgspec import Struct

from vivace.core.tool import Access, Kind
from vivace.process.children import git
from vivace.shortcuts.outbox.bundle import Bundle
from vivace.workspace.folders import repository_root

MAX_CHANGED_FILES = 100
STATUS = ("status", "--porcelain", "-z", "--no-renames")
DIFF = ("--literal-pathspecs", "diff", "HEAD", "--no-renames", "--no-color", "--no-ext-diff", "--")


class Changes(Struct, frozen=True):
    status: str
    diff: str
    is_complete: bool


async def read_changes(bundle: Bundle) -> Changes | None:
    root = bundle.workspace.root
    top = repository_root(root)
    accesses = (
        Access("run_shell_command", Kind.READ, {"command": line}, root, line)
        for line in ("git status", "git diff HEAD")
    )
    if top is None or not all(map(bundle.filter.allows, accesses)):
        return None
    if (status := await git(bundle.tool_context.launcher, *STATUS)) is None:
        return None
    entries = status.split("\0")[:-1]
    shown = []
    for entry in entries[:MAX_CHANGED_FILES]:
        await asyncio.sleep(0)  # lets the deadline strike
        if bundle.filter.may_show(top / entry[3:]):
            shown.append(entry)
    tracked = [str(top / entry[3:]) for entry in shown if not entry.startswith("??")]
    diff = await git(bundle.tool_context.launcher, *DIFF, *tracked) if tracked else ""
    is_complete = len(shown) == len(entries) and diff is not None
    if entries and not shown:
        return None
    return Changes("\n".join(shown) or "Nothing has changed.", diff or "", is_complete)
