"""Where a model is served, and how to talk to it."""

import re
from collections.abc import Iterable
from ipaddress import ip_address
from typing import Literal
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from vivace.core.messages import Json
from vivace.models.price import Price

Api = Literal["openai", "openai-responses", "anthropic", "gemini"]
CloudName = Literal["vertex-ai", "bedrock", "azure"]
AuthType = Api | CloudName
DEFAULT_WINDOW = 200_000
THINKING_S = 600  # how long a model may think without a sign, as in the vendors' SDKs
MIN_SECRET_CHARS = 8  # shorter keys are placeholders such as "none"
REDACTED = "[key]"

# The tokens that clouds have issued to this process, to be kept out of errors and the log.
issued_tokens: set[str] = set()


class RetryPolicy(Struct, frozen=True):
    """Timeouts and retry limits. A timeout of None waits for ever."""

    first_event_s: float | None = THINKING_S
    stall_s: float | None = 240  # long, since some servers buffer a whole tool call
    retries: int = 5
    first_delay_s: float = 0.5
    max_delay_s: float = 30
    outwaits_busy: bool = False  # retry a busy server for ever
    thinking_s: float = 0  # replaces a shorter `stall_s` while the model may be thinking unseen


class Network(Struct, frozen=True):
    """Proxy and TLS settings."""

    proxy: str | None = None
    no_proxy: str | None = None
    ca_files: tuple[str, ...] = ()
    is_insecure: bool = False

    def __repr__(self) -> str:
        """Omits the proxy's password."""
        return f"Network({self.proxy and public_url(self.proxy)!r})"


class Cloud(Struct, frozen=True):
    """The cloud that hosts a model. Without a key, its own library signs in."""

    name: CloudName
    region: str = ""
    project: str = ""
    variables: dict[str, str] = {}  # those that the library reads, from `.env` files too
    named_url: str = ""  # the user's own, from which each model's URL is derived
    is_runtime: bool = False  # Bedrock's runtime service, and not Mantle

    def __repr__(self) -> str:
        """Omits the variables, which hold secrets."""
        return f"Cloud({self.name!r}, {self.region!r})"


class Endpoint(Struct, frozen=True):
    """One model on one server, with the settings for its requests."""

    base_url: str
    model: str
    api_key: str = ""
    context_window: int = DEFAULT_WINDOW
    extra_body: Json = {}
    headers: dict[str, str] = {}
    retry_policy: RetryPolicy = RetryPolicy()
    network: Network = Network()
    api: Api = "openai"
    keeps_api: bool = False  # settings chose it, so OpenAI's Responses is not preferred to it
    row: str | None = None  # a row of the quirks table, if the host does not identify one
    quirks: Json = {}  # fields of that row to override, named as in settings
    effort: str | None = None
    max_output_tokens: int | None = None
    price: Price | None = None
    is_priority: bool = False  # ask for the server's faster and dearer tier
    cloud: Cloud | None = None
    auth_type: AuthType | None = None  # as settings name it, if the API does not tell
    other_api: tuple[Api, str] | None = None  # which the server may have instead, and its path

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def url(self, path: str) -> str:
        base, mark, query = self.base_url.partition("?")
        return base.rstrip("/") + path + ("&" if mark and "?" in path else mark) + query

    def without_secrets(self, text: str) -> str:
        """Removes this endpoint's secrets from an error message, which may quote them."""
        in_urls = [*secrets_in_url(self.base_url), *secrets_in_url(self.network.proxy or "")]
        return without([self.api_key, *self.headers.values(), *in_urls, *issued_tokens], text)

    def __repr__(self) -> str:
        """Omits the key."""
        return f"Endpoint({self.host!r}, {self.model!r})"


def public_url(url: str) -> str:
    """Returns a URL without the parts that may hold a password or a key. It may be malformed."""
    scheme, mark, rest = url.partition("://") if "://" in url else ("", "", url)
    return scheme + mark + rest.rpartition("@")[2].partition("?")[0]


def secrets_in_url(url: str) -> list[str]:
    """Returns the user name, password and query, both as written and decoded."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return [url]
    values = (pair.partition("=") for pair in parts.query.split("&"))
    keys = [value for name, _, value in values if re.search("(?i)key|token|secret|sig", name)]
    found = [parts.username or "", parts.password or "", parts.query, *keys]
    return [*found, *map(unquote, found)]


def without(secrets: Iterable[str], text: str) -> str:
    """Replaces each secret in the text, longest first."""
    forms = {form for secret in secrets for form in (secret, secret.rpartition(" ")[2])}
    for form in sorted(forms, key=len, reverse=True):  # with and without a prefix like "Bearer "
        if len(form) >= MIN_SECRET_CHARS:
            text = text.replace(form, REDACTED)
    return text
