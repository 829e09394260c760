"""Where a model is served, and how to talk to it."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from msgspec import Struct

from vivace.core.messages import Json


class Patience(Struct, frozen=True):
    """How long to wait and how often to try. None waits for ever."""

    first_event_s: float | None = 120
    stall_s: float | None = 240  # long, since some servers hold a whole call back
    retries: int = 5
    first_delay_s: float = 0.5
    max_delay_s: float = 30


class Network(Struct, frozen=True):
    proxy: str | None = None
    no_proxy: str | None = None
    extra_ca_file: str | None = None


class Endpoint(Struct, frozen=True):
    base_url: str
    model: str
    api_key: str = ""
    context_window: int = 200_000
    extra_body: Json = {}
    headers: dict[str, str] = {}
    patience: Patience = Patience()
    network: Network = Network()

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __repr__(self) -> str:
        """Leaves the key out."""
        return f"Endpoint({self.host!r}, {self.model!r})"
