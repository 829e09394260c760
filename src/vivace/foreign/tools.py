"""Translates Claude Code's names for tools, without ever allowing more than they did."""

from pathlib import Path

from vivace.core.errors import ConfigError
from vivace.permissions.rules import EXACT, Rule

# Names that the rules' own aliases lack.
RENAMED = {"ls": "list_directory", "multiedit": "edit", "notebookread": "read_file"}
# Vivace has further tools that do the work of these, so refusing one refuses those too.
ALSO_REFUSED = {
    "bash": ("monitor",),
    "edit": ("notebook_edit",),
    "glob": ("list_directory",),
    "read": ("zoom_image", "lsp"),
}


def own_name(tool: str) -> str:
    return RENAMED.get(tool.lower(), tool)


def refused_tools(entry: str) -> tuple[str, ...]:
    """The tools that an entry of `disallowedTools` takes away. A specifier spares none of one."""
    name = entry.partition("(")[0]
    return own_name(name), *ALSO_REFUSED.get(name.lower(), ())


def allow_rule(entry: str, root: Path) -> str | None:
    """The rule for an entry of `allowed-tools`, or None if any rule would allow more."""
    name, bracket, rest = entry.partition("(")
    specifier = rest[:-1].strip()
    if name.lower() == "bash" and specifier and "*" not in specifier:
        specifier = EXACT + specifier  # here, a command with no star is a prefix
    elif name == "WebFetch" and specifier:
        return None  # here, a domain takes in its subdomains
    elif "*" in name and not name.startswith("mcp__"):
        return None
    text = own_name(name) + (f"({specifier})" if bracket else "")
    try:
        return Rule(text, root, is_restriction=False).text
    except ConfigError:
        return None
