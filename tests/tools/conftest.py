import json
import os
import shutil

import pytest

from vivace.config.workspace import Workspace
from vivace.core.arguments import parse_arguments
from vivace.core.history import History
from vivace.core.messages import ToolMessage
from vivace.core.tool import ToolError, ToolResult
from vivace.tools.builtin import builtin_tools
from vivace.tools.toolbox import Toolbox


@pytest.fixture
def granted():
    return []


@pytest.fixture
def toolbox(project, tmp_path, granted):
    return Toolbox(
        Workspace(project),
        History(),
        dict(os.environ),
        lambda path: False,
        granted.extend,
        {},
        tmp_path / "output",
    )


@pytest.fixture
def prepare(toolbox):
    tools = {tool.name: tool for tool in builtin_tools(toolbox)}
    return lambda name, **arguments: tools[name].prepare(
        parse_arguments(tools[name], json.dumps(arguments))
    )


@pytest.fixture
def call(toolbox, prepare):
    """Runs a call and stores its result, as the scheduler does."""

    async def call(name, **arguments):
        try:
            result = await prepare(name, **arguments).run(lambda text: None)
        except ToolError as error:
            result = ToolResult.failed(error)
        (result.content + result.shown).encode()  # a surrogate would fail here
        toolbox.history.append(ToolMessage("id", result.content, seen=result.seen))
        return result

    return call


@pytest.fixture(params=["rg", "git", "neither"])
def engine(request, toolbox, tmp_path):
    """Leaves only this program on the PATH of the tools."""
    folder = tmp_path / "bin"
    folder.mkdir()
    if request.param != "neither":
        program = shutil.which(request.param) or pytest.skip(f"no {request.param}")
        (folder / request.param).symlink_to(program)
    toolbox.env = {**toolbox.env, "PATH": str(folder)}
    return request.param
