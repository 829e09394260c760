import json
import os
import shutil

import pytest

from vivace.core.arguments import parse_arguments
from vivace.core.history import History
from vivace.core.messages import ToolMessage
from vivace.core.tool import ToolError, ToolResult
from vivace.features.skills.tool import UseSkill
from vivace.process.tasks import Tasks
from vivace.tools.table import builtin_tools
from vivace.tools.tool_context import ToolContext
from vivace.workspace.folders import Workspace


@pytest.fixture
def granted():
    return []


@pytest.fixture
def tool_context(project, tmp_path, granted):
    return ToolContext(
        Workspace(project),
        History(),
        dict(os.environ),
        lambda path: False,
        granted.extend,
        {},
        tmp_path / "output",
        Tasks(tmp_path / "output"),
    )


@pytest.fixture
def prepare(tool_context):
    tools = {tool.name: tool for tool in (*builtin_tools(tool_context), UseSkill(tool_context))}
    return lambda name, **arguments: tools[name].prepare(
        parse_arguments(tools[name], json.dumps(arguments))
    )


@pytest.fixture
def call(tool_context, prepare):
    """Runs a call and stores its result, as the scheduler does."""

    async def call(name, **arguments):
        try:
            result = await prepare(name, **arguments).run(lambda text: None)
        except ToolError as error:
            result = ToolResult.failed(error)
        (result.content + result.shown).encode()  # a surrogate would fail here
        tool_context.history.append(ToolMessage("id", result.content, seen=result.seen))
        return result

    return call


@pytest.fixture(params=["rg", "git", "neither"])
def engine(request, tool_context, tmp_path):
    """Leaves only rg and git, only git, or neither on the PATH of the tools."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in {"rg": ["rg", "git"], "git": ["git"], "neither": []}[request.param]:
        (folder / name).symlink_to(shutil.which(name) or pytest.skip(f"no {name}"))
    tool_context.env = {**tool_context.env, "PATH": str(folder)}
    return request.param
