"""Switches to fallback models while the chosen model is busy."""

import logging
import time
from collections.abc import Sequence

from vivace.core.events import Emit, Notice, Retrying
from vivace.core.messages import AssistantMessage
from vivace.core.model import Request
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint
from vivace.models.failures import BusyError

# How long a busy model is tried last. Otherwise every round would sit through its retries.
REST_S = 300

log = logging.getLogger(__name__)


class Fallbacks:
    """A Model that tries the primary, then the others. The caller still closes the primary."""

    def __init__(self, primary: Client, others: Sequence[Endpoint], rest_s: float = REST_S) -> None:
        self.primary, self.others = primary, [Client(endpoint) for endpoint in others]
        self._rest_s = rest_s
        self._busy_until: dict[Client, float] = {}

    @property
    def name(self) -> str:
        return self._in_order()[0].name

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        client, *rest = self._in_order()
        while True:
            client.cache_key = self.primary.cache_key
            try:
                return await client.reply(request, emit)
            except BusyError as error:
                self._busy_until[client] = time.monotonic() + self._rest_s
                if not rest:
                    raise
                log.debug("Falling back from %s to %s", client.name, rest[0].name)
                emit(Retrying(str(error)))
                emit(Notice(f"{client.name} is busy, so {rest[0].name} takes over for now."))
                client = rest.pop(0)

    async def close(self) -> None:
        for client in self.others:
            await client.close()

    def _in_order(self) -> list[Client]:
        now = time.monotonic()
        clients = [self.primary, *self.others]
        return sorted(clients, key=lambda client: self._busy_until.get(client, now) > now)
