"""`read_mcp_resource`: a server's resources."""

from collections.abc import Mapping
from pathlib import Path

from vivace.core.messages import Json
from vivace.core.tool import Access, Action, Kind, Tool, ToolError, ToolResult
from vivace.features.mcp.loose import listed, text_of
from vivace.features.mcp.results import result_of
from vivace.features.mcp.server import Server
from vivace.tools.tool_context import STRING, schema


class ReadMcpResource(Tool):
    name = "read_mcp_resource"
    kind = Kind.FETCH
    description = "Read a resource of an MCP server. With no uri, list its resources."
    parameters = schema({"server_name": STRING}, uri=STRING)

    def __init__(self, servers: Mapping[str, Server], output_folder: Path) -> None:
        self._servers, self._folder = servers, output_folder

    def prepare(self, arguments: Json) -> Action:
        name, uri = arguments["server_name"], arguments.get("uri", "")
        if name not in self._servers:
            message = f"There is no MCP server {name}. The servers are: {', '.join(self._servers)}."
            raise ToolError("not_found", message)
        access = Access(self.name, self.kind, {"server_name": name, "uri": uri}, subject=name)
        return Action(f"{name} {uri}".rstrip(), [access], lambda _: self._read(name, uri))

    async def _read(self, name: str, uri: str) -> ToolResult:
        session = await self._servers[name].session()
        if uri:
            return result_of(listed((await session.read(uri)).get("contents")), self._folder)
        lines = [*map(_line, await session.resources())]
        return result_of(lines or ["It has no resources."], self._folder)


def _line(item: object) -> str:
    match item:
        case {"uri": str(uri), **rest} | {"uriTemplate": str(uri), **rest}:
            return f"{uri}: {text_of(rest.get('description') or rest.get('name'))}"
    return text_of(item)
