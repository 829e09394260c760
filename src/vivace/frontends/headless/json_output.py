"""Writes standard output in the formats `json` and `stream-json`."""

import asyncio
import json
import sys

from vivace.commands.dispatch import commands
from vivace.core.errors import (
    BudgetError,
    InternalError,
    LoopError,
    ModelError,
    RoundLimitError,
    VivaceError,
)
from vivace.core.messages import Json
from vivace.features.mcp.servers import McpServers
from vivace.features.subagents.types import Subagents
from vivace.frontends.wire.messages import line_of
from vivace.frontends.wire.reporter import Reporter
from vivace.session.session import Session

QWEN_CODE_VERSION = "0.24.4"  # whose messages these are
# Errors that end a run with no result, by the names that scripts know.
FATAL = {RoundLimitError: "FatalTurnLimitedError", BudgetError: "FatalBudgetExceededError"}
# Scripts know these by the name that they had in the first release.
ADDED_LATER = dict.fromkeys((LoopError, InternalError), VivaceError.__name__)


class LineWriter:
    """Writes lines of JSON. When the reader has gone, it cancels the task that created it."""

    def __init__(self) -> None:
        self._owner = asyncio.current_task()

    def __call__(self, value: object) -> None:
        try:
            sys.stdout.buffer.write(line_of(value))
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            if self._owner and not self._owner.cancelling():
                self._owner.cancel()


class JsonOutput:
    def __init__(
        self, session: Session, *, is_partial: bool, write: LineWriter | None = None
    ) -> None:
        self._session, self._write = session, write or LineWriter()
        self._is_stream = session.config.settings.output.format == "stream-json"
        self._kept: list[Json] = []
        send = self._write if self._is_stream else self._kept.append
        self.reporter = Reporter(session, send, is_partial=is_partial)
        session.listeners.append(self.reporter.on_event)

    def send_init(self) -> None:
        session = self._session
        servers = session.registry.require(McpServers).statuses()
        about = {
            "subtype": "init",
            "uuid": session.id,
            "cwd": str(session.config.folder),
            "tools": list(session.conversation.tools),
            "mcp_servers": [{"name": k, "status": v} for k, v in servers.items()],
            "model": session.models.primary.name,
            "permission_mode": session.policy.mode.value,
            "slash_commands": command_names(session),
            "qwen_code_version": QWEN_CODE_VERSION,
            "agents": [kind.name for kind in session.registry.require(Subagents).kinds.values()],
        }
        self.reporter.post("system", about)
        if session.options.is_in_worktree:
            notice = f"Working in the worktree {session.config.folder}."
            self.reporter.system("worktree_started", {"notice": notice})
        self.reporter.tally.begin()

    def succeed(self, answer: str, **extra: object) -> None:
        if self._session.runner.last is None:  # a command answered
            self.reporter.main.send_answer(answer)
        stats = {} if self._is_stream else {"stats": self.reporter.tally.stats()}
        self.reporter.succeed(answer, **stats, **extra)
        self._flush()

    def fail(self, error: VivaceError) -> None:
        if isinstance(error, ModelError):
            self.reporter.main.send_answer(f"[API Error: {error}]")
        self.reporter.fail(str(error))
        self._flush()

    def report_error(self, error: VivaceError) -> int:
        if type(error) not in FATAL:
            self.fail(error)
        if self._is_stream:
            raise error
        kind = (FATAL | ADDED_LATER).get(type(error), type(error).__name__)
        details = {"type": kind, "message": str(error), "code": error.exit_code}
        print(json.dumps({"error": details}, indent=2), file=sys.stderr)
        return error.exit_code

    def _flush(self) -> None:
        if not self._is_stream:
            self._write(self._kept)


def command_names(session: Session) -> list[str]:
    return sorted(command.name for command in commands(session))
