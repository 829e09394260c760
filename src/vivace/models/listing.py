"""Asks a server which models it has."""

import logging

import msgspec

from vivace.core.errors import ModelError
from vivace.models.endpoint import Endpoint
from vivace.models.quirks_table import quirks_of
from vivace.models.transport import Transport, UnreachableError
from vivace.models.wire import wire_of

log = logging.getLogger(__name__)


class _Model(msgspec.Struct):
    id: str


class _Listing(msgspec.Struct):
    data: list[_Model]


async def served_models(endpoint: Endpoint) -> list[str]:
    """Returns the server's model ids. Many working servers list none, so that is not an error."""
    transport = Transport(endpoint)
    headers = wire_of(endpoint.api).headers(endpoint, quirks_of(endpoint)) | endpoint.headers
    try:
        listing = msgspec.json.decode(await transport.get("/models", headers), type=_Listing)
    except UnreachableError:
        raise
    except (ModelError, ValueError, msgspec.DecodeError):
        log.debug("The server did not list its models", exc_info=True)
        return []
    finally:
        await transport.close()
    return [model.id for model in listing.data]
