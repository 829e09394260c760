"""The uncommitted changes: the diff, and the text of small new files."""

import asyncio
import json
import re

from msgspec import Struct

from vivace.core.text import CHARS_PER_TOKEN, estimate_tokens
from vivace.process.children import git
from vivace.shortcuts.briefing.part import FRAME_TOKENS, add_if_new, shortened, visible
from vivace.shortcuts.briefing.repository import NOT_SHOWN, Status, may_run
from vivace.shortcuts.outbox.bundle import NAMED, SMALL_FILE_TOKENS, Bundle
from vivace.shortcuts.outbox.filter import Filter
from vivace.tools.tool_context import ToolContext

MAX_NEW_FILES = 10
MAX_MISSING_CHARS = 400
DIFF = ("--literal-pathspecs", "-c", "core.quotePath=false", "diff")
PLAIN = ("--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short", "--relative")
PREFIXES = ("--src-prefix=a/", "--dst-prefix=b/")


class Changes(Struct, frozen=True):
    diffs: dict[str, str]  # by the command that prints each
    names: list[str]  # of the files in them
    new_files: list[str]
    is_complete: bool

    def attach(self, bundle: Bundle, tokens: int) -> None:
        floor = bundle.room(NAMED) - tokens
        if visible(bundle, self.names).issuperset(self.names):  # the user may have spoken since
            for label, diff in self.diffs.items():
                self._add_diff(bundle, label, diff, bundle.room(NAMED) - floor)
        for name in self.new_files[:MAX_NEW_FILES]:
            most = min(2 * SMALL_FILE_TOKENS, bundle.room(NAMED) - floor - FRAME_TOKENS)
            file = bundle.open(bundle.workspace.root / name)
            if file and file.text.strip() and len(file.data) <= most * CHARS_PER_TOKEN:
                bundle.add_whole(file, NAMED)

    def _add_diff(self, bundle: Bundle, label: str, diff: str, tokens: int) -> None:
        """Adds each file's diff whole or not at all. The smallest go first, so that most fit."""
        files = re.split(r"(?m)^(?=diff --(?:git|cc) )", diff)
        files = [file for file in files if file]
        left = tokens - FRAME_TOKENS
        if estimate_tokens(diff) > left:
            left -= min(MAX_MISSING_CHARS // CHARS_PER_TOKEN, 10 * len(files))
        kept, missing, is_complete = set(), [], self.is_complete
        for file in sorted(files, key=len):
            if not self._was_asked_for(file):
                is_complete = False
            elif (size := estimate_tokens(file) + 1) > left:
                missing.append(_name_in(file))
            elif bundle.filter.may_send(file):
                left -= size
                kept.add(file)
            else:
                bundle.filter.hold_back(_name_in(file))
                is_complete = False
        lines = [file.removesuffix("\n") for file in files if file in kept]
        if missing:
            lines.append(f"Too long to attach: {shortened(', '.join(missing), MAX_MISSING_CHARS)}")
        if not is_complete and files:
            lines.append(NOT_SHOWN)
        add_if_new(bundle, label, lines, is_complete=is_complete and not missing)

    def _was_asked_for(self, diff: str) -> bool:
        """To git, a file's name also means all that is in a folder which had, or has, that name."""
        head = diff.partition("\n")[0]
        forms = (f"{start}{name}" for name in self.names for start in ("b/", ""))
        ends = (f" {end}" for form in forms for end in (form, json.dumps(form, ensure_ascii=False)))
        return not head.startswith("diff --") or head.endswith(tuple(ends))


async def read_changes(context: ToolContext, filter: Filter, status: Status) -> Changes:
    root = context.workspace.root
    tracked, shown = [entry for entry in status.entries if not entry.is_untracked], []
    for entry in tracked:
        await asyncio.sleep(0)  # lets the deadline strike
        # A name that is not UTF-8 has been mangled, and git would find nothing by it.
        is_in_reach = not any(name.startswith("../") or "\ufffd" in name for name in entry.names)
        if is_in_reach and all(filter.may_diff(root / name) for name in entry.names):
            shown.append(entry)
    names = [name for entry in shown for name in entry.names]
    if names and not await may_run(context, filter, "git diff HEAD"):
        names = []
    # One diff is shorter, and the status tells which files are staged, unless one is so in part.
    is_split = not status.has_commits or any(e.is_staged and e.code[1] != " " for e in shown)
    forms = [["--cached"], []] if is_split else [["HEAD"]]
    commands = ((*DIFF, *form, *PLAIN, *PREFIXES, "--", *names) for form in forms if names)
    outputs = await asyncio.gather(*(git(context.launcher, *words) for words in commands))
    return Changes(
        {" ".join(["git diff", *f]): out for f, out in zip(forms, outputs, strict=False) if out},
        names,
        [e.names[0] for e in status.entries if e.is_untracked and not e.names[0].endswith("/")],
        is_complete=status.is_complete and shown == tracked and None not in outputs,
    )


def _name_in(diff: str) -> str:
    return re.split(r' "?b/|^diff --cc ', diff.partition("\n")[0])[-1].removesuffix('"')
