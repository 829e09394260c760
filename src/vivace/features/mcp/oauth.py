"""Signs the user in to a remote server, for `/mcp auth` and `vivace mcp auth`."""

from collections.abc import Callable

from vivace.core.errors import VivaceError
from vivace.core.tool import ToolError
from vivace.features.mcp.authorization import BrowserSignIn
from vivace.features.mcp.server import Server


async def sign_in(server: Server, say: Callable[[str], None]) -> None:
    if not server.url:
        raise VivaceError(f"{server.name} is a command. Only a server with a URL has a sign-in.")
    browser = BrowserSignIn(server.declared.oauth, server.config.child_env, say)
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
