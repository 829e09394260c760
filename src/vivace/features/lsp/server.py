"""One language server: its start, the files that it has open, and their diagnostics."""

import asyncio
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vivace.core.messages import Json
from vivace.core.tool import ToolError
from vivace.features.lsp import tsserver
from vivace.features.lsp.replies import path_of
from vivace.features.lsp.settings import ServerSettings
from vivace.tools.tool_context import ToolContext
from vivace.workspace.folders import real

if TYPE_CHECKING:
    from vivace.features.lsp.connection import Connection

REQUEST_SECONDS = 20.0
QUIET_SECONDS = 0.1  # after a report, in which a server may announce more work
MAX_OPEN_FILES = 100
CAPABILITIES = {
    "window": {"workDoneProgress": True},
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
        self.reported_at: float | None = None  # when the first report on this text came


class Server:
    def __init__(self, name: str, settings: ServerSettings, tool_context: ToolContext) -> None:
        self.name, self.settings, self.tool_context = name, settings, tool_context
        self.diagnostics: dict[Path, list[Json]] = {}  # the latest, perhaps of an older text
        self.failure: ToolError | None = None  # once set, it is every call's answer
        self._documents: dict[Path, Document] = {}
        self._has_tsserver = False
        self._omits_versions = False  # then a report may be partial, or about an older text
        self._work: set[object] = set()  # the tokens of what it says that it is busy with
        self._news: asyncio.Future[None] | None = None  # done at its next report or progress
        self._starting: asyncio.Task[None] | None = None
        self._connection: Connection | None = None

    async def request(self, method: str, params: Json, path: Path | None = None) -> Any:
        connection = await self.sync(*([path] if path else []))
        with self._noting_failure():
            return await connection.request(method, params, REQUEST_SECONDS)

    async def check(self, path: Path, later_s: float) -> None:
        """Waits until `diagnostics` has all that the server will say of the file as it is now.

        No message marks the last report, so later ones are awaited for up to `later_s`.
        """
        connection = await self.sync(path)
        with self._noting_failure():
            if self._has_tsserver:
                await self._ask_tsserver(connection, path)
                return
            # Such a server does not repeat a report, so its silence is no failure.
            may_be_silent = self._omits_versions and path in self.diagnostics
            deadline = time.monotonic() + (later_s if may_be_silent else REQUEST_SECONDS)
            while (reported_at := self._reported_at(path)) is None:
                if await self._wait_for_news(connection, deadline):
                    continue
                if may_be_silent:
                    return
                raise _too_slow(connection)
            await self._wait_for_later_reports(connection, reported_at + later_s)

    def has_checked(self, path: Path) -> bool:
        """Whether the file's entry in `diagnostics` is about the text that it has now."""
        with suppress(ToolError):
            if self._reported_at(path) is not None:
                return self._documents[path].text == self.tool_context.files.read(path).text
        return False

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
            "window/workDoneProgress/create": lambda _: None,
            "$/progress": self._on_progress,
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
            hello = await connection.request("initialize", params, settings.startup_timeout / 1000)
            self._has_tsserver = tsserver.is_offered((hello or {}).get("capabilities") or {})
            connection.notify("initialized", {})
            connection.notify("workspace/didChangeConfiguration", {"settings": settings.settings})

    async def _ask_tsserver(self, connection: "Connection", path: Path) -> None:
        document, found = self._documents[path], []
        for params in tsserver.requests(path):
            # Loading a large project may take this long, so it does not count as a hang.
            asked = connection.request("workspace/executeCommand", params, math.inf)
            try:
                found += tsserver.diagnostics_in(await asyncio.wait_for(asked, REQUEST_SECONDS))
            except TimeoutError:
                raise _too_slow(connection) from None
        self.diagnostics[path], document.reported_at = found, time.monotonic()

    async def _wait_for_later_reports(self, connection: "Connection", deadline: float) -> None:
        while True:
            expects_more = self._omits_versions or self._work
            until = deadline if expects_more else min(deadline, time.monotonic() + QUIET_SECONDS)
            if not await self._wait_for_news(connection, until):
                return

    async def _wait_for_news(self, connection: "Connection", deadline: float) -> bool:
        if self._news is None or self._news.done():
            self._news = asyncio.get_running_loop().create_future()
        left = deadline - time.monotonic()
        return left > 0 and await connection.wait(self._news, left)

    def _announce(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)

    def _reported_at(self, path: Path) -> float | None:
        return self._documents[path].reported_at if path in self._documents else None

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
        if document:
            self._omits_versions = params.get("version") is None
            document.reported_at = document.reported_at or time.monotonic()
            self._announce()

    def _on_progress(self, params: Json) -> None:
        if params["value"].get("kind") == "end":
            self._work.discard(params["token"])
        else:
            self._work.add(params["token"])
        self._announce()

    def _section(self, item: Json) -> object:
        value: object = self.settings.settings
        for key in filter(None, (item.get("section") or "").split(".")):
            value = value.get(key) if isinstance(value, dict) else None
        return value


def _too_slow(connection: "Connection") -> ToolError:
    message = f"{connection.name} sent no diagnostics in {REQUEST_SECONDS:g} seconds."
    return ToolError("timeout", message)
