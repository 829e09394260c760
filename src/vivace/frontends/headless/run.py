"""Runs one turn with nobody watching. Only the answer goes to standard output."""

import asyncio
import signal
import sys

from vivace.agent.options import Options
from vivace.agent.parts import Parts
from vivace.agent.runner import Runner
from vivace.core.events import CallEnded, Event, Notice, Retrying
from vivace.core.messages import UserMessage
from vivace.core.text import printable, well_formed

INTERRUPTED = 130


async def run(options: Options, prompt: str) -> int:
    parts = Parts(options)
    runner = Runner(parts)
    for warning in parts.config.warnings:
        _warn(warning)
    parts.listeners.append(_report)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, runner.cancel)
    try:
        end = await runner.run(UserMessage(prompt))
        if end.error:
            raise end.error
        if end.outcome == "cancelled":
            return INTERRUPTED
        print(printable(end.answer) if sys.stdout.isatty() else well_formed(end.answer), flush=True)
        return 0
    finally:
        await runner.close()


def _report(event: Event) -> None:
    match event:
        case Notice():
            _warn(event.text)
        case Retrying():
            _warn(f"{event.reason} Trying again in {event.wait_s:.1f} s.")
        case CallEnded() if event.result.error and event.result.error.code == "denied":
            _warn(f"{event.call.name} {event.title}: {event.result.error.message}")


def _warn(text: str) -> None:
    print(printable(text), file=sys.stderr)
