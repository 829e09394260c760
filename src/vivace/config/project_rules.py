"""Lets the rules that a user saved for a repository hold in each of its folders."""

import re
from pathlib import Path

from msgspec.structs import replace

from vivace.config.layers import Layer, personal_layer
from vivace.config.places import project_root
from vivace.workspace.globs import escape

# The names and aliases of the tools whose rules hold a path, and then a path that is relative.
FILE_TOOLS = (
    r"read|edit|write|replace|grep|glob|search_?file|find_?files|list_?(?:dir|files)|zoom|notebook"
)
RELATIVE_RULE = rf"(?is)\s*((?:{FILE_TOOLS})\w*)\s*\((?!\s*(?://|~/|~\s*\)))(.+)\)\s*"


def inherited_layers(folder: Path, warnings: list[str]) -> list[Layer]:
    """Returns the personal rules of the repository's root, if the folder is below that."""
    if (root := project_root(folder)) == folder:
        return []
    layer = personal_layer(root, warnings)
    layer.entries = [
        replace(entry, written=[anchored(rule, root) for rule in entry.value({})])
        for entry in layer.entries
        if entry.key.name in ("permissions.allow", "permissions.ask", "permissions.deny")
    ]
    return [layer]


def anchored(rule: str, folder: Path) -> str:
    """Spells out a path that starts at this folder, so that the rule means the same in any."""
    if not (match := re.fullmatch(RELATIVE_RULE, rule)):
        return rule
    return f"{match[1]}(/{escape(str(folder))}/{match[2].strip().removeprefix('/')})"
