"""Fetches one web page, from IP addresses that the caller has checked, or a service's reply."""

from collections.abc import Sequence
from email.message import Message

from msgspec import Struct
from pyreqwest.exceptions import ConnectError, PyreqwestError
from pyreqwest.http import Url
from pyreqwest.response import Response

from vivace.models.endpoint import Network
from vivace.models.transport import cause_of, client_builder, honour_cancel

MAX_PAGE_BYTES = 5_000_000  # after decompression
REDIRECTS = (301, 302, 303, 307, 308)


class PageError(Exception):
    """A page could not be fetched."""


class Page(Struct, frozen=True):
    status: int
    location: str = ""  # where it redirects to, as the server wrote it
    media_type: str = ""
    charset: str | None = None
    body: bytes = b""


def normal_url(text: str, base: str | None = None) -> str:
    """Normalises a URL as the HTTP client will, so the host that is checked is the one fetched."""
    try:
        url = Url(base).join(text) if base else Url(text)
    except ValueError as error:
        raise PageError(f"{text!r} is not a URL: {error}") from None
    if url.scheme not in ("http", "https"):
        raise PageError(f"only http and https URLs are fetched, not {url.scheme}")
    if url.username or url.password:
        raise PageError("a URL with a user name or a password is not fetched")
    return str(url.with_fragment(None))


async def get_page(url: str, addresses: Sequence[str], network: Network, accept: str) -> Page:
    """Tries the addresses in turn. It follows no redirect, and sends no key or cookie."""
    try:
        builder = client_builder(network)
        if addresses and (domain := Url(url).domain):
            builder = builder.resolve(domain, addresses[0], 0)
        async with builder.build() as client:
            request = client.get(url).headers({"accept": accept}).streamed_read_buffer_limit(0)
            async with request.build_streamed() as response:
                return await _read(response)
    except PyreqwestError as error:
        if isinstance(error, ConnectError) and addresses[1:]:
            return await get_page(url, addresses[1:], network, accept)
        raise PageError(cause_of(error)) from None
    except (OSError, ValueError) as error:
        raise PageError(str(error)) from None


async def call_service(
    url: str, network: Network, headers: dict[str, str], body: object = None
) -> Page:
    """Calls a service that the user has configured. It posts a body as JSON, or else gets."""
    try:
        async with client_builder(network).build() as client:
            request = client.get(url) if body is None else client.post(url).body_json(body)
            request = request.headers(headers).streamed_read_buffer_limit(0)
            async with request.build_streamed() as response:
                return await _read(response)
    except PyreqwestError as error:
        raise PageError(cause_of(error)) from None
    except (OSError, ValueError) as error:
        raise PageError(str(error)) from None


async def _read(response: Response) -> Page:
    honour_cancel()
    if response.status in REDIRECTS and (location := response.get_header("location")):
        return Page(response.status, location)
    body = bytearray()
    while (chunk := await response.body_reader.read_chunk()) is not None:
        honour_cancel()
        body += bytes(chunk)
        if len(body) > MAX_PAGE_BYTES:
            raise PageError(f"it is over the limit of {MAX_PAGE_BYTES:,} bytes")
    header = Message()
    header["content-type"] = response.get_header("content-type") or "text/plain"
    media_type, charset = header.get_content_type(), header.get_content_charset()
    return Page(response.status, "", media_type, charset, bytes(body))
