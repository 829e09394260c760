"""Sends a remote server's requests with the user's proxy and TLS settings."""

import httpx2
from msgspec.structs import replace

from vivace.config.load import Config
from vivace.models.endpoint import Endpoint, Network
from vivace.models.httpx_network import proxy_for, ssl_context
from vivace.providers.connection import network_for


class Routes(httpx2.AsyncBaseTransport):
    """Chooses the settings for each request, since a sign-in goes to other hosts."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._transports: dict[Network, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        endpoint = Endpoint(str(request.url), "")
        network = network_for(self._config, endpoint, False)
        # A proxy that was set for the model cannot reach a server on this machine.
        proxy = None if endpoint.is_loopback else proxy_for(request.url, network)
        network = replace(network, proxy=proxy)
        if network not in self._transports:
            self._transports[network] = httpx2.AsyncHTTPTransport(ssl_context(network), proxy=proxy)
        return await self._transports[network].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()
