"""Applies the proxy and TLS settings to the libraries that make their requests with httpx."""

import ssl
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx2

from vivace.core.errors import ConfigError
from vivace.models.endpoint import Network


def proxy_for(url: httpx2.URL, network: Network) -> str | None:
    is_direct = proxy_bypass_environment(url.netloc.decode(), {"no": network.no_proxy or ""})
    return None if is_direct else network.proxy


def ssl_context(network: Network) -> ssl.SSLContext:
    """Trusts the system's authorities, and those in the user's files."""
    context = httpx2.create_ssl_context(verify=not network.is_insecure)
    for file in network.ca_files:
        try:
            context.load_verify_locations(file)
        except OSError as error:
            raise ConfigError(f"The CA file {file} cannot be used: {error}") from None
    return context
