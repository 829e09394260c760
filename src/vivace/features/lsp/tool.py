"""Asks a language server about the code."""

import asyncio
from collections.abc import Iterable
from itertools import chain, islice

from vivace.core.messages import Json
from vivace.core.text import counted
from vivace.core.tool import Access, Action, Kind, ToolError, ToolResult
from vivace.features.lsp.replies import Wording, hover_text
from vivace.features.lsp.servers import LanguageServers
from vivace.tools.tool_context import (
    INTEGER,
    STRING,
    BuiltinTool,
    ToolContext,
    at_least,
    one_of,
    refuse_hidden,
    schema,
)
from vivace.workspace.folders import real
from vivace.workspace.text_file import TextFile

USUAL_RESULTS, MAX_RESULTS = 100, 500
NO_NEW_REPORT = "[The server has reported no change since the file was edited.]"
AT_POSITION = {
    "goToDefinition": "textDocument/definition",
    "goToImplementation": "textDocument/implementation",
    "findReferences": "textDocument/references",
    "hover": "textDocument/hover",
}
NEEDS = {
    **dict.fromkeys(AT_POSITION, ("filePath", "line", "character")),
    **dict.fromkeys(("documentSymbol", "diagnostics"), ("filePath",)),
    "workspaceSymbol": ("query",),
    "workspaceDiagnostics": (),
}


class Lsp(BuiltinTool):
    name = "lsp"
    kind = Kind.SEARCH
    description = (
        "Ask a language server for definitions, references, symbols, hover text or diagnostics. "
        "line and character count from 1. workspaceSymbol takes a query."
    )
    parameters = schema(
        {"operation": {**STRING, "enum": [*NEEDS]}},
        filePath=STRING,
        line=INTEGER,
        character=INTEGER,
        query=STRING,
        includeDeclaration={"type": "boolean"},
        limit=INTEGER,
    )

    def __init__(self, tool_context: ToolContext, servers: LanguageServers) -> None:
        super().__init__(tool_context)
        self.servers = servers

    def prepare(self, arguments: Json) -> Action:
        operation = one_of(NEEDS, arguments, "operation")
        if missing := [name for name in NEEDS[operation] if name not in arguments]:
            raise ToolError("invalid_arguments", f"{operation} needs {', '.join(missing)}.")
        accesses, subject = [Access(self.name, self.kind, arguments)], arguments.get("query", "")
        if "filePath" in NEEDS[operation]:
            path = self.locate(arguments["filePath"])
            accesses.append(Access("read_file", Kind.READ, {"file_path": str(path)}, path))
            subject = self.workspace.label(path)
        return Action(f"{operation} {subject}".strip(), accesses, lambda _: self.run(arguments))

    async def run(self, arguments: Json) -> ToolResult:
        most = min(at_least(1, arguments, "limit", USUAL_RESULTS), MAX_RESULTS)
        wording, operation = Wording(self.tool_context), arguments["operation"]
        if operation == "workspaceSymbol":
            found = await self._symbols(wording, arguments["query"])
        elif operation == "workspaceDiagnostics":
            found = await self._all_diagnostics(wording)
        else:
            found = await self._in_file(wording, operation, arguments)
        lines = await asyncio.to_thread(lambda: list(islice(found, most + 1)))
        if is_cut := len(lines) > most:
            lines[most] = f"[Only the first {most}. limit may be up to {MAX_RESULTS:,}.]"
        return ToolResult("\n".join(lines) or "Nothing found.", is_partial=is_cut)

    async def _in_file(self, wording: Wording, operation: str, arguments: Json) -> Iterable[str]:
        refuse_hidden(self.workspace, named := self.locate(arguments["filePath"]))
        if not (server := self.servers.for_file(path := real(named))):
            raise ToolError("no_server", f"No language server in .lsp.json takes {path.name}.")
        if operation == "diagnostics":
            await server.check(path, self.servers.wait_s)
            note = [] if server.has_checked(path) else [NO_NEW_REPORT]
            return chain(note, wording.diagnostics(server.diagnostics.get(path, []), path))
        params: Json = {"textDocument": {"uri": path.as_uri()}}
        if operation == "documentSymbol":
            reply = await server.request("textDocument/documentSymbol", params, path)
            return wording.symbols(reply, path)
        params["position"] = _position(self.tool_context.files.read(path), arguments)
        if operation == "findReferences":
            params["context"] = {"includeDeclaration": arguments.get("includeDeclaration", False)}
        reply = await server.request(AT_POSITION[operation], params, path)
        if operation == "hover":
            return hover_text(reply["contents"]).splitlines() if reply else []
        return wording.locations(reply)

    async def _symbols(self, wording: Wording, query: str) -> Iterable[str]:
        """Asks every server for symbols. The call fails only if all of them do."""
        asked = (s.request("workspace/symbol", {"query": query}) for s in self.servers.all)
        replies = await asyncio.gather(*asked, return_exceptions=True)
        failures = [str(reply) for reply in replies if isinstance(reply, Exception)]
        if len(failures) == len(replies):
            raise ToolError("server_failed", "\n".join(failures))
        symbols = [symbol for reply in replies if isinstance(reply, list) for symbol in reply]
        return chain(failures, wording.symbols(symbols, None))

    async def _all_diagnostics(self, wording: Wording) -> Iterable[str]:
        lines = ["[Only what the servers have reported so far. Other files may be unchecked.]"]
        for server in self.servers.all:
            if server.failure:
                lines.append(server.failure.message)
                continue
            for path, found in server.diagnostics.items():
                lines += wording.diagnostics(found, path)
        return lines


def _position(file: TextFile, arguments: Json) -> Json:
    line, column = (at_least(1, arguments, name, 1) - 1 for name in ("line", "character"))
    lines = file.lines
    if line >= len(lines):
        raise ToolError("invalid_arguments", f"{file.path} has {counted(len(lines), 'line')}.")
    return {"line": line, "character": len(lines[line][:column].encode("utf-16-le")) // 2}
