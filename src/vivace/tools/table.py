"""The tools that every conversation has."""

from vivace.core.tool import Tool
from vivace.features.skills.tool import UseSkill
from vivace.tools.edit import Edit
from vivace.tools.grep_search import GrepSearch
from vivace.tools.listings import GlobFiles, ListDirectory
from vivace.tools.read_file import ReadFile
from vivace.tools.shell import RunShellCommand
from vivace.tools.tool_context import ToolContext
from vivace.tools.write_file import WriteFile


def builtin_tools(tool_context: ToolContext) -> list[Tool]:
    """Always in this order, since it is part of the cached prefix."""
    kinds = (
        ReadFile,
        Edit,
        WriteFile,
        RunShellCommand,
        GrepSearch,
        GlobFiles,
        ListDirectory,
        UseSkill,
    )
    return [kind(tool_context) for kind in kinds]
