"""Handles the editor's requests. The SDK routes each to the method of the same name."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, schema
from msgspec.structs import replace

from vivace.core.errors import InputError
from vivace.core.messages import Json
from vivace.core.version import __version__
from vivace.frontends.acp import choices
from vivace.frontends.acp.session import EditorSession
from vivace.frontends.acp.wire import Wire
from vivace.providers.local import wants_local
from vivace.providers.selection import find_endpoint
from vivace.runtime.options import Options, ResumeOptions, config_for
from vivace.session.replay import stored_turns
from vivace.store.listing import outlined_chats
from vivace.workspace.folders import real

PAGE = 100
AUTH_METHOD = schema.AuthMethodAgent(
    id="openai",
    name="Use the provider in your settings",
    description="Run vivace once in a terminal, or set OPENAI_API_KEY and its like.",
)


class Methods:
    def __init__(self, wire: Wire, options: Options) -> None:
        self.wire, self.options = wire, options
        self.sessions: dict[str, EditorSession] = {}
        self.capabilities = schema.FileSystemCapabilities()
        wire.on_session_created = lambda session_id: self._session(session_id).announce_commands()

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        if client_capabilities and client_capabilities.fs:
            self.capabilities = client_capabilities.fs
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="vivace", title="Vivace", version=__version__),
            auth_methods=[AUTH_METHOD],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    async def authenticate(self, method_id: str, **_: Any) -> None:
        """Checks that a model is set up by now. There is nothing to sign in to."""
        if method_id != AUTH_METHOD.id:
            raise InputError(f"There is no method {method_id!r}. Use {AUTH_METHOD.id!r}.")
        config, choice = config_for(self.options), self.options.choice
        if not (self.options.endpoint or wants_local(config, choice)):
            find_endpoint(config, choice)

    async def new_session(self, cwd: str, mcp_servers: list[Any] | None, **_: Any) -> Json:
        session = self._open(cwd, mcp_servers, None)
        return {"sessionId": session.id, **choices.state(session.session)}

    async def load_session(self, session_id: str, **fields: Any) -> Json:
        state = await self.resume_session(session_id, **fields)
        session = self._session(session_id)
        session.view.replay(stored_turns(session.session, session.session.transcript.chat.log))
        return state

    async def resume_session(
        self, session_id: str, cwd: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> Json:
        session = self.sessions.get(session_id)
        if not session or session.messages:  # an open one with no messages is not on disk yet
            await self.close_session(session_id)
            session = self._open(cwd, mcp_servers, session_id)
        session.announce_commands()
        return choices.state(session.session)

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if cursor and not cursor.isdecimal():
            raise InputError(f"{cursor!r} is not a cursor from session/list.")
        cwd, start = cwd or str(self.options.folder), int(cursor or 0)
        chats = outlined_chats(_folder(cwd))
        page = [
            schema.SessionInfo(
                session_id=saved.id,
                cwd=cwd,
                title=outline.title,
                updated_at=datetime.fromtimestamp(saved.changed_at, UTC).isoformat(),
            )
            for saved, outline in chats[start : start + PAGE]
        ]
        following = str(start + PAGE) if len(chats) > start + PAGE else None
        return schema.ListSessionsResponse(sessions=page, next_cursor=following)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        return await self._session(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self.sessions.get(session_id):
            session.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self._session(session_id).choose("mode", mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        session = self._session(session_id)
        await session.choose(config_id, str(value))
        return schema.SetSessionConfigOptionResponse(
            config_options=[*choices.menus(session.session)]
        )

    async def close_session(self, session_id: str, **_: Any) -> None:
        if session := self.sessions.pop(session_id, None):
            await session.close()

    async def close(self) -> None:
        for session_id in list(self.sessions):
            await self.close_session(session_id)

    def _open(self, cwd: str, servers: list[Any] | None, session_id: str | None) -> EditorSession:
        options = replace(
            self.options,
            folder=_folder(cwd),
            opening=None if session_id is None else ResumeOptions(resume=session_id),
            mcp_servers={**self.options.mcp_servers, **{s.name: _server(s) for s in servers or ()}},
        )
        session = EditorSession(self.wire, options, Path(cwd), self.capabilities)
        self.sessions[session.id] = session
        return session

    def _session(self, session_id: str) -> EditorSession:
        if session_id not in self.sessions:
            raise InputError(f"No conversation {session_id} is open.")
        return self.sessions[session_id]


def _folder(cwd: str) -> Path:
    if not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
        raise InputError(f"cwd must be the absolute path of a folder, not {cwd!r}.")
    return real(Path(cwd))


def _server(server: object) -> Json:
    """Converts the editor's description of an MCP server to the form of the settings."""
    match server:
        case schema.McpServerStdio():
            env = {variable.name: variable.value for variable in server.env}
            return {"command": server.command, "args": server.args, "env": env}
        case schema.HttpMcpServer() | schema.SseMcpServer():
            key = "httpUrl" if server.type == "http" else "url"
            return {key: server.url, "headers": {h.name: h.value for h in server.headers}}
    raise InputError("An MCP server must be of the type stdio, http or sse.")
