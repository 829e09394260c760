"""OAuth for remote servers: the stored tokens, and the browser's part in a sign-in.

A turn uses and renews tokens, but never opens a browser.
"""

import asyncio
import hashlib
import subprocess
import sys
from collections.abc import Callable, Mapping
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

from vivace.config.save import editing, write_object
from vivace.config.schema import McpOAuth
from vivace.core.errors import ConfigError, VivaceError
from vivace.core.messages import Json
from vivace.core.tool import ToolError
from vivace.store.files import home
from vivace.workspace.reading import read_object

VERSION = 1
TOKENS = "mcp-oauth-tokens.json"
# What a client that was registered for Qwen Code has as its address.
USUAL_REDIRECT = "http://localhost:7777/oauth/callback"
PAGE = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n\r\nYou can go back to Vivace now.\n"


class BrowserSignIn:
    """Opens the authorization page in a browser, and listens for the code that it brings back."""

    def __init__(self, oauth: McpOAuth, env: Mapping[str, str], say: Callable[[str], None]) -> None:
        self._oauth, self._env, self._say = oauth, env, say
        self.redirect, self.was_asked = "", False
        self._state: str | None = None
        self._answers: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def listen(self) -> asyncio.Server:
        fixed = self._oauth.redirect_uri or (self._oauth.client_id and USUAL_REDIRECT)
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
            env={k: v for k, v in self._env.items() if k != "TERM"},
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


class TokenStore:
    """Stores a server's tokens for the SDK. A new sign-in replaces them only on success."""

    def __init__(self, name: str, url: str, oauth: McpOAuth, *, is_new: bool) -> None:
        self._oauth = oauth
        # By the address too, so that another server of the same name never gets them.
        self._key = f"{name} {hashlib.sha256(url.encode()).hexdigest()[:32]}"
        self.saved: Json = {} if is_new else _read().get(self._key, {})

    async def get_tokens(self) -> OAuthToken | None:
        return OAuthToken(**self.saved["tokens"]) if "tokens" in self.saved else None

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.saved["tokens"] = tokens.model_dump(mode="json", exclude_none=True)
        with editing(path := home() / TOKENS):
            servers = _read() | {self._key: self.saved}
            write_object(path, {"version": VERSION, "servers": servers}, is_private=True)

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


def sign_in_advice(name: str) -> str:
    return f"needs a sign-in (HTTP 401). Run /mcp auth {name}, or vivace mcp auth {name}"


def auth_for(
    name: str, url: str, oauth: McpOAuth, browser: BrowserSignIn | None
) -> OAuthClientProvider | None:
    """Returns the SDK's OAuth handler, or None if there are no tokens and no sign-in."""
    tokens = TokenStore(name, url, oauth, is_new=browser is not None)
    if not (browser or tokens.saved):
        return None

    async def scopes(offered: list[str]) -> list[str]:
        """Chooses the scopes. The SDK calls this before it registers or opens a browser."""
        if browser is None:
            raise ToolError("mcp", sign_in_advice(name))
        return list(oauth.scopes) or offered

    client = {
        "client_name": "Vivace",
        "redirect_uris": [browser.redirect if browser else USUAL_REDIRECT],
        "token_endpoint_auth_method": "none",
    }
    provider = OAuthClientProvider(
        url,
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
