"""A whole conversation in this process, against a scripted server."""

import asyncio
import os
import subprocess
import sys

from vivace.core.events import CallEnded
from vivace.core.messages import UserMessage
from vivace.providers.selection import ModelChoice
from vivace.runtime.options import Options
from vivace.session.session import Session

from support.server import say

VIVACE = [sys.executable, "-m", "vivace"]


def options_for(server, project, *, mode="yolo", settings=None, **fields):
    """Lookups get as long as they need, so that a busy machine changes no result."""
    usual = {
        "tools": {"approvalMode": mode},
        "speed": {"lookMs": 10_000, "briefing": False, "index": False},
        "model": {"generationConfig": {"retryInitialDelayMs": 1, "maxRetries": 2}},
    }
    for key, value in (settings or {}).items():
        usual[key] = usual[key] | value if key in usual else value
    choice = ModelChoice("m", server.url, "test-key")
    return Options(project, usual, **{"choice": choice, "trust": True} | fields)


class Talk:
    def __init__(self, server, project, **fields):
        self.server = server
        server.warming_reply = say(".")
        self.session = Session(options_for(server, project, **fields))
        self.runner = self.session.runner
        self.events = []
        self.session.listeners.append(self.events.append)

    async def turn(self, prompt, *replies):
        self.server.play(*replies)
        return await self.runner.run(UserMessage(prompt))

    def send(self, prompt, *replies):
        self.server.play(*replies)
        self.runner.send(UserMessage(prompt))

    async def until(self, kind, count=1):
        """Waits for that many events of the kind, and returns the last."""
        async with asyncio.timeout(20):
            while len(self.of(kind)) < count:
                await asyncio.sleep(0.002)
        return self.of(kind)[count - 1]

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def results(self):
        return [event.result for event in self.of(CallEnded)]

    @property
    def messages(self):
        return self.session.conversation.history.messages


def run_vivace(project, env, *words, stdin=None, timeout=30):
    """Runs the command itself. `env` is added to this process's."""
    streams = {"stdin": subprocess.DEVNULL} if stdin is None else {"input": stdin}
    return subprocess.run(
        [*VIVACE, *words],
        cwd=project,
        env=os.environ | env,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=timeout,
        **streams,
    )


def assert_valid(requests):
    """Each request is a history that the strictest server takes, and begins with the one before."""
    before = {"messages": []}
    for request in requests:
        messages, open_calls, last = request["messages"], [], None
        assert messages[: len(before["messages"])] == before["messages"]
        assert request.get("tools") == before.get("tools", request.get("tools"))
        for message in messages:
            role = message["role"]
            if role == "tool":
                open_calls.remove(message["tool_call_id"])
            else:
                assert not open_calls
                follows = {
                    "system": [None],
                    "user": ["system", "assistant"],
                    "assistant": ["user", "tool"],
                }
                assert last in follows[role]
                open_calls = [call["id"] for call in message.get("tool_calls", [])]
            assert (message["content"] or "").strip() or open_calls
            last = role
        assert not open_calls
        assert last in ("user", "tool")
        before = request
