"""One language server: its start, the files that it has open, and their diagnostics."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vivace.core.messages import Json
from vivace.core.tool import ToolError
from vivace.features.lsp.replies import path_of
from vivace.features.lsp.settings import ServerSettings
from vivace.tools.tool_context import ToolContext
from vivace.workspace.folders import real

if TYPE_CHECKING:
    from vivace.features.lsp.connection import Connection

REQUEST_SECONDS = 20.0
MAX_OPEN_FILES = 100
CAPABILITIES = {
    "workspace": {"configuration": True, "symbol": {}},
    "textDocument": {
        "synchronization": {"didSave": True},
        "publishDiagnostics": {"versionSupport": True},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "hover": {"contentFormat": ["markdown", "plaintext"]},
    },
}


class Document:
    def __init__(self, text: str, version: int) -> None:
        self.text, self.version = text, version
        self.checked: asyncio.Future[None] = asyncio.get_running_loop().create_future()


class Server:
    def __init__(self, name: str, settings: ServerSettings, tool_context: ToolContext) -> None:
        self.name, self.settings, self.tool_context = name, settings, tool_context
        self.diagnostics: dict[Path, list[Json]] = {}  # the latest, perhaps of an older text
        self.failure: ToolError | None = None  # once set, it is every call's answer
        self._documents: dict[Path, Document] = {}
        self._starting: asyncio.Task[None] | None = None
        self._connection: Connection | None = None

    async def request(self, method: str, params: Json, path: Path | None = None) -> Any:
        connection = await self.sync(*([path] if path else []))
        with self._noting_failure():
            return await connection.request(method, params, REQUEST_SECONDS)

    async def check(self, path: Path) -> list[Json]:
        """The diagnostics of the file as it is now."""
        connection = await self.sync(path)
        with self._noting_failure():
            if not await connection.wait(self._documents[path].checked, REQUEST_SECONDS):
                message = f"{connection.name} sent no diagnostics in {REQUEST_SECONDS:g} seconds."
                raise ToolError("timeout", message)
        return self.diagnostics[path]

    async def sync(self, *paths: Path) -> "Connection":
        """Starts the server if need be, and brings these files and the open ones up to date."""
        self._starting = self._starting or asyncio.create_task(self._start())
        await asyncio.shield(self._starting)
        if self.failure:
            raise ToolError(self.failure.code, self.failure.message)
        assert self._connection
        others = [path for path in self._documents if path not in paths]
        for path in others[:-MAX_OPEN_FILES]:
            self._forget(self._connection, path)
        for path in others[-MAX_OPEN_FILES:]:
            try:
                self._send(self._connection, path)
            except ToolError:  # it was deleted, or is no longer text
                self._forget(self._connection, path)
        for path in paths:
            self._send(self._connection, path)
        return self._connection

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        if self._connection:
            await self._connection.close()

    async def _start(self) -> None:
        # The library takes long enough to load that the screen would freeze.
        module = await asyncio.to_thread(import_module, "vivace.features.lsp.connection")
        settings = self.settings
        folder = real(self.tool_context.workspace.locate(settings.workspace_folder))
        handlers = {
            "textDocument/publishDiagnostics": self._on_diagnostics,
            "workspace/configuration": lambda asked: [*map(self._section, asked["items"])],
            "client/registerCapability": lambda _: None,
        }
        params = {
            "processId": os.getpid(),
            "rootUri": folder.as_uri(),
            "workspaceFolders": [{"uri": folder.as_uri(), "name": folder.name}],
            "capabilities": CAPABILITIES,
            "initializationOptions": settings.initialization_options or {},
        }
        with suppress(ToolError), self._noting_failure(is_always_fatal=True):
            self._connection = connection = await module.Connection.open(
                f"Language server {self.name}",
                [settings.command, *settings.args],
                folder,
                {**self.tool_context.env, **settings.env},
                handlers,
            )
            await connection.request("initialize", params, settings.startup_timeout / 1000)
            connection.notify("initialized", {})
            connection.notify("workspace/didChangeConfiguration", {"settings": settings.settings})

    @contextmanager
    def _noting_failure(self, *, is_always_fatal: bool = False) -> Iterator[None]:
        """Records a fatal error and kills the server, so that no later call waits for it."""
        try:
            yield
        except ToolError as error:
            if is_always_fatal or error.code == "server_failed":
                self.failure = error
                if self._connection:
                    self._connection.kill()
            raise

    def _send(self, connection: "Connection", path: Path) -> None:
        text, old = self.tool_context.files.read(path).text, self._documents.get(path)
        if old and old.text == text:
            return
        new = self._documents[path] = Document(text, old.version + 1 if old else 1)
        name = {"uri": path.as_uri(), "version": new.version}
        if old:
            if not old.checked.done():
                new.checked = old.checked  # someone may be waiting for it
            change = {"textDocument": name, "contentChanges": [{"text": text}]}
            connection.notify("textDocument/didChange", change)
            connection.notify("textDocument/didSave", {"textDocument": {"uri": path.as_uri()}})
        else:
            content = {"languageId": self.settings.language_of(self.name, path), "text": text}
            connection.notify("textDocument/didOpen", {"textDocument": name | content})

    def _forget(self, connection: "Connection", path: Path) -> None:
        del self._documents[path]
        self.diagnostics.pop(path, None)
        connection.notify("textDocument/didClose", {"textDocument": {"uri": path.as_uri()}})

    def _on_diagnostics(self, params: Json) -> None:
        document = self._documents.get(path := path_of(params["uri"]))
        if document and params.get("version") not in (None, document.version):
            return
        self.diagnostics[path] = params["diagnostics"]
        if document and not document.checked.done():
            document.checked.set_result(None)

    def _section(self, item: Json) -> object:
        value: object = self.settings.settings
        for key in filter(None, (item.get("section") or "").split(".")):
            value = value.get(key) if isinstance(value, dict) else None
        return value
