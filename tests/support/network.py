"""Loopback servers for what lies beneath a request: TLS, a proxy and a WebSocket."""

import asyncio
import json
import ssl
from contextlib import asynccontextmanager, suppress

import trustme
from websockets.asyncio.server import serve

from support.server import CUT, Handler, ModelServer


def tls_context(ca_file):
    """For a server. Its CA goes last in a bundle of two."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    ca_file.write_bytes(trustme.CA().cert_pem.bytes() + authority.cert_pem.bytes())
    return context


class HeadHandler(Handler):
    def do_HEAD(self):
        self.server.heads.append((self.client_address[1], self.path, self.headers))
        self.begin(404, {"Content-Length": 0})


class FullServer(ModelServer):
    """Also records HEAD requests, and speaks TLS if it is given a context."""

    def __init__(self, context=None):
        super().__init__()
        self.RequestHandlerClass, self.heads = HeadHandler, []
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.env["OPENAI_BASE_URL"] = self.url.replace("http", "https")


class Relay:
    """Passes each connection to the port that `choose` gives for the head of its first request."""

    def __init__(self, choose):
        self.choose, self.heads, self.writers = choose, [], []

    async def __aenter__(self):
        self.server = await asyncio.start_server(self.relay, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self.server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self.server.close()
        for writer in self.writers:
            writer.close()

    async def relay(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        self.heads.append(head.decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.choose(head))
        self.writers += [writer, far_writer]
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            far_writer.write(head)
        await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))


async def _pipe(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            writer.write(data)
    writer.close()


class SocketServer:
    """Answers each message with the next of `replies`: a list of events, CUT or asyncio.Event."""

    def __init__(self):
        self.replies, self.requests, self.connections = [], [], []

    def play(self, *replies):
        self.replies += replies

    async def handle(self, connection):
        self.connections.append(connection)
        async for message in connection:
            assert isinstance(message, str)
            self.requests.append(json.loads(message))
            for step in self.replies.pop(0):
                if step is CUT:
                    return
                await (
                    step.wait()
                    if isinstance(step, asyncio.Event)
                    else connection.send(step if isinstance(step, bytes) else json.dumps(step))
                )


@asynccontextmanager
async def socket_server(**options):
    script = SocketServer()
    async with serve(script.handle, "127.0.0.1", 0, **options) as running:
        script.port = running.sockets[0].getsockname()[1]
        script.url = f"http{'s' * ('ssl' in options)}://127.0.0.1:{script.port}/v1"
        yield script


@asynccontextmanager
async def socket_beside(http, **options):
    """A WebSocket server that shares its URL with an HTTP server."""
    async with (
        socket_server(**options) as script,
        Relay(lambda head: script.port if head.startswith(b"GET") else http.server_port) as door,
    ):
        script.url = f"http://{door.address}/v1"
        yield script
