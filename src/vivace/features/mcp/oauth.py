"""OAuth for remote servers. A turn uses and renews tokens; only `sign_in` opens a browser."""

import asyncio
import hashlib
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import parse_qsl, urljoin, urlsplit

from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthMetadata,
    OAuthToken,
)

from vivace.config.save import write_object
from vivace.core.errors import ConfigError, VivaceError
from vivace.core.messages import Json
from vivace.core.tool import ToolError
from vivace.features.mcp.server import Server
from vivace.store.files import home
from vivace.workspace.reading import read_object

VERSION = 1
TOKENS = "mcp-oauth-tokens.json"
SIGN_IN_SECONDS = 300
# What a client that was registered for Qwen Code has as its address.
USUAL_REDIRECT = "http://localhost:7777/oauth/callback"
PAGE = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n\r\nYou can go back to Vivace now.\n"


class SignIn:
    """The browser's part: it is sent to the authorization server, and comes back with a code."""

    def __init__(self, server: Server, say: Callable[[str], None]) -> None:
        self._server, self._say = server, say
        self.redirect, self.was_asked = "", False
        self._state: str | None = None
        self._answers: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def listen(self) -> asyncio.Server:
        oauth = self._server.declared.oauth
        fixed = oauth.redirect_uri or (oauth.client_id and USUAL_REDIRECT)
        try:
            port = (urlsplit(fixed).port or 80) if fixed else 0
            listener = await asyncio.start_server(self._on_visit, "127.0.0.1", port)
        except (OSError, ValueError) as error:
            raise VivaceError(f"Cannot listen for the browser at {fixed}: {error}.") from None
        port = listener.sockets[0].getsockname()[1]
        self.redirect = fixed or f"http://127.0.0.1:{port}/oauth/callback"
        return listener

    async def send(self, url: str) -> None:
        self.was_asked, self._state = True, _query(url).get("state")
        self._say(f"Sign in with your browser. If none opens, go to:\n{url}")
        # Apart, and with no TERM, so that no browser takes the terminal or prints to it.
        subprocess.Popen(
            [sys.executable, "-I", "-m", "webbrowser", url],
            env={k: v for k, v in self._server.config.child_env.items() if k != "TERM"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    async def receive(self) -> AuthorizationCodeResult:
        answer = await self._answers.get()
        if "code" not in answer:
            raise ToolError("mcp", f"refused the sign-in ({answer.get('error', 'no code')})")
        return AuthorizationCodeResult.model_validate(answer)

    async def _on_visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError, IndexError, EOFError, asyncio.LimitOverrunError):
            answer = _query((await reader.readuntil(b"\r\n\r\n")).decode().split()[1])
            if self._state and answer.get("state") == self._state:
                writer.write(PAGE)
                self._answers.put_nowait(answer)
        writer.close()


class Tokens:
    """The SDK's storage. A new sign-in replaces the old one only once it has succeeded."""

    def __init__(self, server: Server, *, is_new: bool) -> None:
        self._oauth = server.declared.oauth
        # By the address too, so that another server of the same name never gets them.
        self._key = f"{server.name} {hashlib.sha256(server.url.encode()).hexdigest()[:32]}"
        self.saved: Json = {} if is_new else _read().get(self._key, {})

    async def get_tokens(self) -> OAuthToken | None:
        return OAuthToken(**self.saved["tokens"]) if "tokens" in self.saved else None

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.saved["tokens"] = tokens.model_dump(mode="json", exclude_none=True)
        servers = _read() | {self._key: self.saved}
        write_object(home() / TOKENS, {"version": VERSION, "servers": servers}, is_private=True)

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        if self._oauth.client_id:
            secret = self._oauth.client_secret
            return OAuthClientInformationFull(
                client_id=self._oauth.client_id,
                client_secret=secret,
                token_endpoint_auth_method="client_secret_post" if secret else "none",
            )
        client = self.saved.get("client")
        return OAuthClientInformationFull(**client) if client else None

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.saved["client"] = client_info.model_dump(mode="json", exclude_none=True)


async def sign_in(server: Server, say: Callable[[str], None]) -> None:
    if not server.url:
        raise VivaceError(f"{server.name} is a command. Only a server with a URL has a sign-in.")
    browser = SignIn(server, say)
    listener = await browser.listen()
    try:
        await server.close()
        await server.session(browser)
    except ToolError as error:
        raise VivaceError(error.message) from None
    finally:
        listener.close()
        await server.close()  # no turn may use a session that can open a browser
    say(f"Signed in to {server.name}." if browser.was_asked else f"{server.name} needs no sign-in.")


def sign_in_advice(server: Server) -> str:
    name = server.name
    return f"needs a sign-in (HTTP 401). Run /mcp auth {name}, or vivace mcp auth {name}"


def auth_for(server: Server, browser: SignIn | None) -> OAuthClientProvider | None:
    oauth, tokens = server.declared.oauth, Tokens(server, is_new=browser is not None)
    if not (browser or tokens.saved):
        return None

    async def scopes(offered: list[str]) -> list[str]:
        """The SDK asks this before it registers a client or sends anyone anywhere."""
        if browser is None:
            raise ToolError("mcp", sign_in_advice(server))
        return list(oauth.scopes) or offered

    client = {
        "client_name": "Vivace",
        "redirect_uris": [browser.redirect if browser else USUAL_REDIRECT],
        "token_endpoint_auth_method": "none",
    }
    provider = OAuthClientProvider(
        server.url,
        OAuthClientMetadata.model_validate(client),
        tokens,
        browser.send if browser else None,
        browser.receive if browser else None,
        select_scopes=scopes,
    )
    if oauth.authorization_url and oauth.token_url:  # for a server that publishes none
        provider.context.oauth_metadata = OAuthMetadata.model_validate(
            {
                "issuer": urljoin(oauth.authorization_url, "/"),
                "authorization_endpoint": oauth.authorization_url,
                "token_endpoint": oauth.token_url,
            }
        )
    return provider


def _query(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query))


def _read() -> Json:
    data = read_object(path := home() / TOKENS)
    if data and (data.get("version") != VERSION or not isinstance(data.get("servers"), dict)):
        raise ConfigError(f"{path}: is not of version {VERSION}.")
    servers: Json = data.get("servers", {})
    return servers
