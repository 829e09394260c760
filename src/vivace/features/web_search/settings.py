"""Finds the search service from `tools.webSearch` and Qwen Code's variables."""

import re
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from vivace.config.load import Config
from vivace.core.errors import ConfigError
from vivace.models.endpoint import Endpoint
from vivace.providers.connection import first, network_for
from vivace.providers.pool import ModelPool
from vivace.providers.table import listed_models

NAMES = {"dashscope": "DashScope", "searxng": "SearXNG", "tavily": "Tavily", "brave": "Brave"}
URLS = {"tavily": "https://api.tavily.com", "brave": "https://api.search.brave.com/res/v1/web"}
KEYS = {"tavily": ("TAVILY_API_KEY",), "brave": ("BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY")}
# The Coding Plan's hosts, which begin with "coding", have no search.
DASHSCOPE_HOST = r"(?!coding)(?:.+\.)?(?:dashscope(?:-intl|-us)?|maas)\.aliyuncs\.com"
DASHSCOPE_MODEL = "qwen3.8-flash"
TIMEOUT_MS, DASHSCOPE_TIMEOUT_MS, MAX_TIMEOUT_MS = 30_000, 120_000, 600_000
SEARCHES, MAX_SEARCHES = 200, 10_000
YES = ("1", "true", "yes", "on")


class Service(Struct, frozen=True):
    provider: str
    endpoint: Endpoint  # only DashScope's has a model
    key_source: str  # where the user sets the key
    timeout_s: float
    max_searches: int
    opens_pages: bool

    @property
    def name(self) -> str:
        return f"{NAMES[self.provider]} at {self.endpoint.host}"


class SearchSettings:
    def __init__(self, config: Config, models: ModelPool) -> None:
        self._config, self._models = config, models
        self._written, self._env = config.settings.tools.web_search, config.env

    def service(self) -> Service | None:
        """Returns the service, or None if none is wanted. Raises ConfigError.

        It is asked anew for each search, since DashScope's may follow the chosen model's server.
        """
        written = self._written
        is_on = self._switch("ENABLE_WEB_SEARCH", written.enabled)
        provider = (written.provider or "dashscope").strip().lower()
        if is_on is False or self._config.is_safe_mode:
            return None
        if provider not in NAMES:
            raise ConfigError(f"tools.webSearch.provider must be one of {', '.join(NAMES)}.")
        if (written.base_url or written.api_key) and not written.provider:
            # Or DashScope's key could go to another service's address.
            raise ConfigError(f"Set tools.webSearch.provider to one of {', '.join(NAMES)}.")
        if provider != "dashscope":
            endpoint, key_source = self._other(provider)
        elif found := self._dashscope(is_asked_for=bool(is_on or written.provider)):
            endpoint, key_source = found
        else:
            return None
        usual_ms = DASHSCOPE_TIMEOUT_MS if provider == "dashscope" else TIMEOUT_MS
        return Service(
            provider,
            self._checked(endpoint, key_source, needs_key=provider != "searxng"),
            key_source,
            self._limit("TIMEOUT_MS", written.timeout_ms, usual_ms, MAX_TIMEOUT_MS) / 1000,
            self._limit("MAX_PER_SESSION", written.max_per_session, SEARCHES, MAX_SEARCHES),
            self._switch("WEB_SEARCH_EXTRACTOR", written.web_extractor) is not False,
        )

    def _other(self, provider: str) -> tuple[Endpoint, str]:
        if not (url := self._written.base_url or URLS.get(provider)):
            raise ConfigError("Set tools.webSearch.baseUrl to the address of your SearXNG.")
        names = KEYS.get(provider, ())
        key = (self._written.api_key or first(self._env, *names) or "") if names else ""
        source = names[0] if names and not self._written.api_key else "tools.webSearch.apiKey"
        return Endpoint(url.strip().rstrip("/").removesuffix("/search"), "", key), source

    def _dashscope(self, *, is_asked_for: bool) -> tuple[Endpoint, str] | None:
        written, env = self._written, self._env
        model = (first(env, "WEB_SEARCH_MODEL") or written.model or "").strip()
        url = first(env, "WEB_SEARCH_BASE_URL") or written.base_url
        if (model or url) and not is_asked_for:
            raise ConfigError("Set tools.webSearch.enabled to true or false, or name a provider.")
        if url:
            key = written.api_key or first(env, "WEB_SEARCH_API_KEY", "DASHSCOPE_API_KEY") or ""
            return Endpoint(url.strip(), model or DASHSCOPE_MODEL, key), "WEB_SEARCH_API_KEY"
        entries = (one.entry for one in listed_models(self._config.settings))
        entry = next((one for one in entries if model and f":{model}".endswith(f":{one.id}")), None)
        if entry and entry.base_url:
            key = written.api_key or first(env, entry.env_key or "") or ""
            headers = entry.generation_config.custom_headers
            source = entry.env_key or f"envKey in the modelProviders entry of {entry.id}"
            return Endpoint(entry.base_url, entry.id, key, headers=headers), source
        primary = self._models.primary.endpoint
        if re.fullmatch(DASHSCOPE_HOST, primary.host) and primary.api.startswith("openai"):
            endpoint = replace(primary, model=model or DASHSCOPE_MODEL)
            return (endpoint, "the model's key") if primary.api_key or is_asked_for else None
        if not is_asked_for:
            return None
        raise ConfigError(
            "Set tools.webSearch.provider to searxng, tavily or brave. For DashScope, set "
            "tools.webSearch.model to a model of modelProviders, or set WEB_SEARCH_BASE_URL."
        )

    def _checked(self, endpoint: Endpoint, key_source: str, *, needs_key: bool) -> Endpoint:
        key = endpoint.api_key.strip()
        try:
            scheme = urlsplit(endpoint.base_url).scheme if endpoint.host else ""
        except ValueError:
            scheme = ""
        if scheme not in ("http", "https"):
            raise ConfigError("The search service's address must look like https://host/path.")
        if key.startswith("$") or (needs_key and not key):  # an unset variable stays as written
            raise ConfigError(f"The search service has no key. Set {key_source}.")
        if not (key.isascii() and key.isprintable()):
            raise ConfigError(f"{key_source} holds a character that no key has.")
        if key and scheme == "http" and not endpoint.is_loopback:
            raise ConfigError(f"The key would go to {endpoint.host} unencrypted. Use https.")
        return replace(endpoint, api_key=key, network=network_for(self._config, endpoint, False))

    def _switch(self, variable: str, written: bool | None) -> bool | None:
        text = self._env.get(variable, "").strip().lower()
        return text in YES if text else written

    def _limit(self, name: str, written: float | None, usual: int, most: int) -> int:
        """As in Qwen Code, a value that is out of range means the usual one."""
        text = self._env.get(f"WEB_SEARCH_{name}", "").strip()
        value = (int(text) if text.isdecimal() else 0) or written or 0
        return int(value) if 1 <= value <= most else usual
