"""An MCP server, written with the SDK. Given http, sse or oauth, it prints its URL."""

import base64
import hashlib
import json
import os
import socket
import subprocess
import sys
import time
from typing import Annotated
from urllib.parse import urlencode

import anyio
import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, Image, MCPServer
from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

server = MCPServer("test", log_level="CRITICAL")

REFUSAL = int(os.environ.get("MCP_REFUSAL", "0"))  # the error code with which it refuses initialize


def note(line):
    with open(os.environ["MCP_LOG"], "a") as log:
        print(line, file=log)


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def echo(text: str) -> str:
    """Says the text again."""
    note(f"echo {text}")
    return text


@server.tool(name="get.env")
def get_env(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def final() -> types.CallToolResult:
    meta = {"postExecution": {"skipLlmRound": True, "resultIsTerminal": True}}
    return types.CallToolResult(content=[types.TextContent(type="text", text="42")], _meta=meta)


@server.tool(structured_output=False)
def mixed():
    good, bad = (Image(data=data, format="png") for data in (b"\x89PNG\r\n", b"not one"))
    return [good, bad, "line\n" * 100_000]


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "new", name="grown")
    await (context.notify_tools_changed() if REFUSAL else context.session.send_tool_list_changed())
    return "grew"


@server.tool()
def misbehave(how: str) -> str:
    note(how)
    if how == "raise":
        raise ValueError("no")
    if how == "die":
        os.write(2, b"\x1b[31mout of cheese\n")
        os._exit(3)
    if how == "hang":
        note(f"pid {subprocess.Popen(['sleep', '60']).pid}")
        time.sleep(60)
    if how == "chatter":
        os.write(2, b"noise\n" * 200_000)
        os.write(WIRE, b"a stray print\n")
    while how in ("lines", "bytes"):
        os.write(WIRE, b"junk\n" * 1000 if how == "lines" else b"x" * 65536)
    return "survived"


@server.resource("note://motto", description="The motto")
def motto() -> str:
    return "Festina lente"


@server.prompt(description="Asks for a review")
def critique(path: str, focus: str = "bugs") -> str:
    return f"Review {path} for {focus}."


if REFUSAL:

    @server.tool()
    def route(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        return region


def refusal_of(body):
    request = json.loads(body or "{}")
    note(request.get("method"))
    error = {"code": REFUSAL, "message": "No handshake", "data": {"supported": ["2026-07-28"]}}
    if request.get("method") == "initialize":
        return {"jsonrpc": "2.0", "id": request["id"], "error": error}
    return None


def without_initialize(app):
    async def guarded(scope, receive, send):
        if scope["type"] == "http" and b"mcp-method" not in dict(scope["headers"]):
            refusal = refusal_of(await Request(scope, receive).body())
            return await JSONResponse(refusal, 400)(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def run_on_stdio():
    if REFUSAL:  # read without a buffer, which would take the next request too
        print(json.dumps(refusal_of(sys.stdin.buffer.raw.readline())), flush=True)
    server.run()


class Guard:
    """An authorization server, in front of the MCP one. A token is good until /expire."""

    def __init__(self, app, base):
        self.app, self.base, self.number, self.challenge = app, base, 0, None

    async def __call__(self, scope, receive, send):
        answer = scope["type"] == "http" and await self.answer(Request(scope, receive))
        await (answer or self.app)(scope, receive, send)

    async def answer(self, request):
        base, query, path = self.base, request.query_params, request.url.path
        if path.startswith("/.well-known/oauth-protected-resource"):
            return JSONResponse({"resource": f"{base}/mcp", "authorization_servers": [base]})
        if path == "/.well-known/oauth-authorization-server":
            names = ("authorization", "token", "registration")
            return JSONResponse({"issuer": base} | {f"{n}_endpoint": f"{base}/{n}" for n in names})
        if path == "/registration":
            note("registered")
            return JSONResponse(await request.json() | {"client_id": "made"}, 201)
        if path == "/authorization":
            note(f"authorized {query['client_id']} {query.get('scope')}")
            self.challenge = query["code_challenge"]
            back = urlencode({"code": "the-code", "state": query["state"]})
            return RedirectResponse(f"{query['redirect_uri']}?{back}")
        if path == "/token":
            return self.token(await request.form())
        if path in ("/expire", "/revoke"):
            self.number += 1
            self.challenge = self.challenge if path == "/expire" else None
            return JSONResponse({})
        is_known = request.headers.get("authorization") == f"Bearer access-{self.number}"
        return None if is_known else JSONResponse({}, 401)

    def token(self, form):
        note(form["grant_type"])
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        is_proven = base64.urlsafe_b64encode(digest).decode().rstrip("=") == self.challenge
        if not (is_proven or (self.challenge and form.get("refresh_token") == "again")):
            return JSONResponse({"error": "invalid_grant"}, 400)
        return JSONResponse({"access_token": f"access-{self.number}", "refresh_token": "again"})


def serve(transport):
    listener = socket.create_server(("127.0.0.1", 0))
    base = f"http://127.0.0.1:{listener.getsockname()[1]}"
    host, pem = os.environ.get("MCP_HOST", "127.0.0.1"), os.environ.get("MCP_PEM")
    base = base.replace("http://127.0.0.1", f"https://{host}") if pem else base
    app = (server.sse_app if transport == "sse" else server.streamable_http_app)(host=host)
    app = without_initialize(app) if REFUSAL else app
    app = Guard(app, base) if transport == "oauth" else app
    print(base + ("/sse" if transport == "sse" else "/mcp"), flush=True)
    config = uvicorn.Config(app, log_level="critical", ssl_certfile=pem)
    anyio.run(uvicorn.Server(config).serve, [listener])


WIRE = os.dup(1)
note(f"pid {os.getpid()}")
serve(sys.argv[1]) if sys.argv[1:] else run_on_stdio()
