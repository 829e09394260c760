"""Lists a folder from the top down, at a cost that does not grow with its size."""

import os
from collections import deque
from itertools import islice

from vivace.tools.tool_context import ToolContext
from vivace.workspace.file_filter import FileFilter


def walk(context: ToolContext, start: str, most: int) -> tuple[list[str], bool]:
    """Returns the paths that are not links or ignored, and whether those are all.

    It stops after `most` entries. A folder that holds more is listed itself, with a slash.
    """
    rules = FileFilter(context.workspace, context.hides, context.workspace.root)
    names: list[str] = []
    unread, folders = [], deque([start])
    while folders and most > 0:
        folder = folders.popleft()
        try:
            with os.scandir(rules.prefix + folder) as found:
                entries = list(islice(found, most + 1))
        except OSError:
            unread.append(folder)
            continue
        if (most := most - len(entries)) < 0 or any(entry.is_symlink() for entry in entries):
            unread.append(folder)
        for entry in sorted(entries, key=lambda entry: (entry.name.startswith("."), entry.name)):
            name = folder + entry.name + "/" * entry.is_dir(follow_symlinks=False)
            if not (entry.is_symlink() or rules.is_git_ignored(name)):
                (folders if name.endswith("/") else names).append(name)
    return [*names, *unread, *folders], not (unread or folders)
