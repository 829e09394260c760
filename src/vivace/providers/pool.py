"""The models of a conversation beside its primary."""

import re
from collections.abc import Callable

from vivace.config.load import Config
from vivace.core.model import Model
from vivace.core.turn import Plugin
from vivace.models.client import Client
from vivace.models.fallbacks import Fallbacks
from vivace.providers.meter import Meter
from vivace.providers.selection import endpoint_named, fallback_endpoints

Primary = Callable[[], Client]  # asked each time, since /model replaces it

# Families whose names do not all begin with one word.
FAMILIES = {
    "qwen": r"qwen|^q[wv]q",
    "gpt": r"^(chat)?gpt|^o\d",
    "claude": r"claude",
    "llama": r"llama",
    "mistral": r"stral|mixtral",
}


class ModelPool(Plugin):
    """Keeps a client for each, so that its connection lasts from one turn to the next."""

    def __init__(self, config: Config, primary: Primary, meter: Meter) -> None:
        self.config, self.primary, self.meter = config, primary, meter
        self._clients: list[Client] = []

    def named(self, name: str) -> Client:
        """Raises VivaceError if the settings cannot serve it."""
        primary = self.primary()
        endpoint = endpoint_named(self.config, name, primary.endpoint)
        client = next((c for c in (primary, *self._clients) if c.endpoint == endpoint), None)
        if client is None:
            self._clients.append(client := Client(endpoint))
        self.meter.know(endpoint)
        return client

    def keep(self, client: Client) -> None:
        """It is closed with the others."""
        self._clients.append(client)

    def with_fallbacks(self) -> Model:
        """The primary, backed by `modelFallbacks` if there are any."""
        primary = self.primary()
        if not (others := fallback_endpoints(self.config, primary.endpoint)):
            return primary
        model = Fallbacks(primary, others)
        self._clients += model.others
        for endpoint in others:
            self.meter.know(endpoint)
        return model

    async def close(self) -> None:
        for client in self._clients:
            await client.close()


def family_of(model: str) -> str:
    name = model.lower().rpartition("/")[2]
    known = (family for family, pattern in FAMILIES.items() if re.search(pattern, name))
    return next(known, re.split(r"[^a-z]", name)[0] or name)
