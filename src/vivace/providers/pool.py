"""The models that one conversation uses: the primary, its fallbacks, and any named one."""

import re
from copy import copy

from vivace.config.load import Config
from vivace.core.model import Model
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint
from vivace.models.fallbacks import Fallbacks
from vivace.models.ledger import Ledger
from vivace.providers.meter import Meter
from vivace.providers.selection import endpoint_named, fallback_endpoints, known_models

# Families whose names do not all begin with one word.
FAMILIES = {
    "qwen": r"qwen|^q[wv]q",
    "gpt": r"^(chat)?gpt|^o\d",
    "claude": r"claude",
    "llama": r"llama",
    "mistral": r"stral|mixtral",
}


class ModelPool:
    """Keeps a client for each model, so that its connection lasts from one turn to the next."""

    primary: Client
    with_fallbacks: Model  # the primary, backed by `modelFallbacks` if there are any

    def __init__(self, config: Config, endpoint: Endpoint, meter: Meter) -> None:
        self.meter, self.ledger = meter, Ledger()
        self.fast_name = config.settings.fast_model
        self._clients: list[Client] = []  # old ones stay open, as a subagent may be using one
        self.switch_to(endpoint, config)

    def switch_to(self, endpoint: Endpoint, config: Config) -> None:
        """Makes this the primary model. If that raises VivaceError, nothing has changed."""
        others = fallback_endpoints(config, endpoint)
        primary = Client(endpoint)
        fallbacks = Fallbacks(primary, others)

        self.config, self.primary = config, primary
        self.with_fallbacks = fallbacks if others else primary
        self._clients[:0] = [primary, *fallbacks.others]
        for client in (primary, *fallbacks.others):
            client.ledger = self.ledger
        self.meter.follow(endpoint)
        for other in others:
            self.meter.know(other)

    def endpoint_named(self, name: str) -> Endpoint:
        """Finds a model's endpoint. Raises VivaceError if the settings cannot serve it."""
        return endpoint_named(self.config, name, self.primary.endpoint)

    def named(self, name: str) -> Client:
        """Finds or makes a model's client. Raises VivaceError if the settings cannot serve it."""
        endpoint = self.endpoint_named(name)
        client = next((c for c in self._clients if c.endpoint == endpoint), None)
        if client is None:
            self._clients.append(client := Client(endpoint))
            client.ledger = self.ledger
        self.meter.know(endpoint)
        return client

    def names(self) -> list[str]:
        """The models to offer in a menu, starting with the primary."""
        return list(dict.fromkeys([self.primary.name, *known_models(self.config)]))

    def for_subagent(self, name: str) -> "ModelPool":
        """A view of this pool with the named model as its primary, and a meter of its own."""
        view = copy(self)
        view.with_fallbacks = view.primary = self.named(name)
        view.meter = Meter(self.meter.file, view.primary.endpoint)
        return view

    async def close(self) -> None:
        for client in self._clients:
            await client.close()


def family_of(model: str) -> str:
    name = model.lower().rpartition("/")[2]
    known = (family for family, pattern in FAMILIES.items() if re.search(pattern, name))
    return next(known, re.split(r"[^a-z]", name)[0] or name)
