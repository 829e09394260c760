import shutil

import pytest

from vivace.features.mcp.servers import McpServers

from support.server import call, say

pytestmark = pytest.mark.differential


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not on PATH")


async def use(chat, name, /, **arguments):
    await chat.turn("Go on", call(name, **arguments), say("Done."))
    return chat.results[-1]


async def test_server_everything(talk):
    chat = talk(mcp_servers={"all": {"command": installed("mcp-server-everything")}})
    assert "mcp__all__get-sum" in (await use(chat, "tool_search", query="sum numbers")).content
    assert "5" in (await use(chat, "mcp__all__get-sum", a=2, b="3")).content
    assert (await use(chat, "mcp__all__get-tiny-image")).images[0].media_type == "image/png"
    uri = (await use(chat, "read_mcp_resource", server_name="all")).content.partition(": ")[0]
    read = await use(chat, "read_mcp_resource", server_name="all", uri=uri)
    assert read.content and not read.error
    assert chat.session.registry.require(McpServers).servers["all"].manifest.prompts


async def test_server_filesystem(talk, project):
    declared = {"command": installed("mcp-server-filesystem"), "args": [str(project)]}
    chat, path = talk(mcp_servers={"fs": declared}), project / "a.txt"
    await use(chat, "mcp__fs__write_file", path=str(path), content="héllo")
    assert path.read_text() == "héllo"
    assert (await use(chat, "mcp__fs__read_text_file", path=str(path))).content == "héllo"
    assert (await use(chat, "mcp__fs__read_text_file", path=str(project / "none"))).error
