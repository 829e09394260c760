"""The built-in tools. Their order is part of the cached prefix, so add new ones at the end."""

from vivace.config.load import Config
from vivace.core.tool import Tool
from vivace.core.turn import Conversation
from vivace.permissions.policy import Policy
from vivace.tools.deferred import LazyTool
from vivace.tools.edit import Edit
from vivace.tools.grep_search import GrepSearch
from vivace.tools.listings import GlobFiles, ListDirectory
from vivace.tools.read_file import ReadFile
from vivace.tools.save_memory import SaveMemory
from vivace.tools.shell import RunShellCommand
from vivace.tools.tool_context import ToolContext
from vivace.tools.write_file import WriteFile

TOOLS = (
    ReadFile,
    Edit,
    WriteFile,
    RunShellCommand,
    GrepSearch,
    GlobFiles,
    ListDirectory,
    SaveMemory,
)


def builtin_tools(context: ToolContext) -> list[Tool]:
    return [tool_class(context) for tool_class in TOOLS]


def lazy_tools(
    context: ToolContext, config: Config, policy: Policy, conversation: Conversation
) -> list[Tool]:
    """The rare tools, whose modules are imported on first use."""
    fetch = "vivace.tools.web_fetch.tool:WebFetch"
    notebook, is_watched = "vivace.tools.notebook_edit:NotebookEdit", conversation.is_watched
    return [
        LazyTool("web_fetch", fetch, context, config, policy, is_watched, label="Fetch"),
        LazyTool("notebook_edit", notebook, context, rule_group="edit", label="Notebook"),
    ]
