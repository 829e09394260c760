"""Opens a connection with `initialize`, or with `server/discover` if the server has only that."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp import MCPError, types
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from vivace.core.messages import Json

# How servers of protocol 2026-07-28 refuse `initialize`. Some miss the version in its `_meta`.
NO_INITIALIZE = (
    types.UNSUPPORTED_PROTOCOL_VERSION,
    types.METHOD_NOT_FOUND,
    types.INVALID_REQUEST,
    types.INVALID_PARAMS,
    types.HEADER_MISMATCH,
)


class InitializeFirst:
    """SDK middleware that reverses the order in which `mode="auto"` tries the two.

    The probe would cost most servers a round trip, and some older ones choke on it.
    """

    def __init__(self) -> None:
        self._refusal: MCPError | None = None

    async def __call__(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        if message.method == "server/discover" and not self._refusal:
            raise MCPError(types.METHOD_NOT_FOUND, "Not asked yet")
        if message.method != "initialize":
            return await send(message)
        if self._refusal:  # the probe has failed too
            raise self._refusal
        try:
            return await send(message)
        except MCPError as error:
            if error.code not in NO_INITIALIZE:
                raise
            self._refusal = error
        # On this error the SDK probes again.
        versions = {"supported": [*MODERN_PROTOCOL_VERSIONS], "requested": ""}
        raise MCPError(types.UNSUPPORTED_PROTOCOL_VERSION, "No initialize", versions)
