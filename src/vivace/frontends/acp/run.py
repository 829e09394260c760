"""Serves one editor on standard input and output, until it disconnects."""

import asyncio
import os
import signal
import stat
import sys
import threading
from contextlib import suppress

from msgspec.structs import replace

from vivace.core.errors import VivaceError
from vivace.frontends.acp.methods import Methods
from vivace.frontends.acp.wire import Wire
from vivace.runtime.options import Options


async def serve(options: Options, prompt: str) -> int:
    if prompt or options.opening:
        raise VivaceError("With --acp, the editor chooses the conversation and sends the prompts.")
    if not (_is_stream(0) and _is_stream(1)):
        raise VivaceError("--acp is for an editor to start, with pipes for input and output.")
    # From here on, whatever a library or a child prints goes to standard error.
    sys.stdout = open(os.dup(1), "w")  # noqa: SIM115
    os.dup2(2, 1)
    wire_loop = asyncio.new_event_loop()
    threading.Thread(target=wire_loop.run_forever, daemon=True).start()
    wire = Wire(wire_loop, asyncio.get_running_loop())
    methods = Methods(wire, replace(options, can_ask=True, may_route=True))
    try:
        await wire.call(wire.open(methods))
        sys.stdout = sys.stderr
        listening = wire.call(wire.listen())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, listening.cancel)
        with suppress(asyncio.CancelledError, ConnectionError):
            await listening
    finally:
        await methods.close()
    return 0


def _is_stream(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)
