"""Reads one response stream to its end, with a timeout for a stream that stalls."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from vivace.models.assembly import Assembly
from vivace.models.endpoint import RetryPolicy
from vivace.models.failures import TransientError, decoding
from vivace.models.wire import Reader

USAGE_WAIT_S = 2  # the token counts arrive after the end of the reply
CLOSE_WAIT_S = 0.02  # reading to the end of the body keeps the connection for the next round


async def read_stream(
    events: AsyncGenerator[bytes], reader: Reader, assembly: Assembly, retry_policy: RetryPolicy
) -> float:
    """Fills the assembly from the stream, and returns the monotonic time of the first token."""
    first_token, size, wait_s = 0.0, 0, retry_policy.first_event_s
    try:
        async with asyncio.timeout(wait_s) as timer, aclosing(events):
            async for event in events:
                with decoding():
                    reader.feed(event)
                if assembly.is_finished:
                    allowed_s = CLOSE_WAIT_S if assembly.is_closed else USAGE_WAIT_S
                    wait_s = min(allowed_s, wait_s or allowed_s)
                elif assembly.size > size:
                    wait_s = _longest_silence(assembly, retry_policy)
                else:
                    continue
                first_token, size = first_token or time.monotonic(), assembly.size
                timer.reschedule(wait_s and asyncio.get_running_loop().time() + wait_s)
    except TransientError:
        if not assembly.is_finished:
            raise
    except TimeoutError:
        if not timer.expired():
            raise
        if not assembly.is_finished:
            raise TransientError(f"The model sent nothing for {wait_s:g} s.") from None
    if not assembly.is_finished:
        raise TransientError("The reply was cut off.")
    return first_token


def _longest_silence(assembly: Assembly, retry_policy: RetryPolicy) -> float | None:
    if retry_policy.stall_s and not assembly.is_writing:
        return max(retry_policy.stall_s, retry_policy.thinking_s)
    return retry_policy.stall_s
