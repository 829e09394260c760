"""Runs one turn with nobody watching. Only the answer goes to standard output."""

import asyncio
import signal
import sys
from functools import partial

from vivace.agent.commands.registry import submit
from vivace.agent.options import Options
from vivace.agent.parts import Parts
from vivace.agent.runner import Runner
from vivace.core.events import CallEnded, Event, Notice, Retrying
from vivace.core.messages import paragraphs
from vivace.core.text import printable, well_formed
from vivace.frontends.headless.host import HeadlessHost

INTERRUPTED = 130


async def run(options: Options, prompt: str, piped: str = "") -> int:
    parts = Parts(options)
    runner, host = Runner(parts), HeadlessHost()
    for warning in parts.config.warnings:
        host.warn(warning)
    parts.listeners.append(partial(_report, host))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, runner.cancel)
    try:
        await submit(runner, host, prompt, piped=piped, is_interactive=False)
        await runner.idle()
        if (end := runner.last) and end.error:
            raise end.error
        if end and end.outcome == "cancelled":
            return INTERRUPTED
        answer = end.answer if end else paragraphs(*host.said)
        print(printable(answer) if sys.stdout.isatty() else well_formed(answer), flush=True)
        return 0
    finally:
        await runner.close()


def _report(host: HeadlessHost, event: Event) -> None:
    match event:
        case Notice():
            host.warn(event.text)
        case Retrying():
            host.warn(f"{event.reason} Trying again in {event.wait_s:.1f} s.")
        case CallEnded() if event.result.error and event.result.error.code == "denied":
            host.warn(f"{event.call.name} {event.title}: {event.result.error.message}")
