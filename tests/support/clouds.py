"""Token services on loopback, credentials that point at them, and AWS's event stream."""

import base64
import json
import socket
import struct
import threading
import time
import zlib
from functools import cache

import pytest

from vivace.config.load import load_config
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.models.client import Client
from vivace.providers.selection import ModelChoice, find_endpoint

from support.server import Handler, ModelServer, Status
from support.wires import Look, ignore

ASK = Request("Be brief.", [Look()], [UserMessage("go")])
AWS_KEYS = {"AWS_ACCESS_KEY_ID": "AKIDFORTESTS", "AWS_SECRET_ACCESS_KEY": "aws-secret-for-tests"}
QUICK = {"retryInitialDelayMs": 1, "maxRetries": 1}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Fails a test in which a library looks for any other host, before it can."""
    others, resolve = [], socket.getaddrinfo

    def guarded(host, *rest, **options):
        if host != "127.0.0.1":
            others.append(host)
            raise socket.gaierror("Only loopback is allowed.")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert others == []


def root_of(server):
    return server.url.removesuffix("/v1")


def endpoint_for(project, env, generation=None, **settings):
    """The variables come from the settings, as those of a `.env` file do: not from `os.environ`."""
    model = {"generationConfig": QUICK | (generation or {})} | settings.pop("model", {})
    overrides = {"env": env, "model": model} | settings
    return find_endpoint(load_config(project, is_trusted=True, overrides=overrides), ModelChoice())


async def ask(endpoint, request=ASK, emit=ignore):
    client = Client(endpoint)
    try:
        return await client.reply(request, emit)
    finally:
        await client.close()


class TokenHandler(Handler):
    def do_GET(self):
        if "openid-configuration" not in self.path:
            return self.issue(self.path)
        root = f"{root_of(self.server)}/adfs"
        names = ("authorization_endpoint", "token_endpoint", "issuer")
        return self.answer(Status(200, dict.fromkeys(names, root)))

    def do_POST(self):
        self.issue(self.rfile.read(int(self.headers["Content-Length"])).decode())

    def issue(self, asked):
        server = self.server
        server.requests.append(asked)
        if server.replies:
            server.gate.wait(20)
            return self.answer(server.replies.pop(0))
        token, end = f"issued-token-{len(server.requests)}", time.time() + server.lifetime_s
        oauth = {"access_token": token, "expires_in": server.lifetime_s, "expires_on": int(end)}
        aws = {"AccessKeyId": "ASIAFORTESTS", "SecretAccessKey": "issued-secret", "Token": token}
        aws["Expiration"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(end))
        server.gate.wait(20)
        return self.answer(Status(200, oauth | aws | {"token_type": "Bearer"}))


class TokenServer(ModelServer):
    """Issues numbered tokens, in the forms of Google, Entra and AWS's container credentials."""

    def __init__(self, context=None):
        super().__init__()
        self.RequestHandlerClass, self.lifetime_s = TokenHandler, 3600
        self.gate = threading.Event()  # clear it to hold the answers back
        self.gate.set()
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http", "https")


def service_account(file, tokens, **fields):
    account = {"type": "service_account", "client_email": "robot@example.com"}
    account |= {"private_key": _private_key(), "token_uri": f"{root_of(tokens)}/token"}
    file.write_text(json.dumps(account | {"project_id": "from-file"} | fields))
    return {"GOOGLE_APPLICATION_CREDENTIALS": str(file)}


def service_principal(tokens):
    """With the tenant `adfs`, the library does not ask Microsoft about the authority."""
    names = {"AZURE_TENANT_ID": "adfs", "AZURE_CLIENT_ID": "an-app"}
    return names | {"AZURE_CLIENT_SECRET": "entra-secret", "AZURE_AUTHORITY_HOST": root_of(tokens)}


@cache
def _private_key():
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    return pem.decode()


def frame(payload, **headers):
    """One message of AWS's event stream. `event_type` stands for the header `:event-type`."""
    head = b""
    for name, value in headers.items():
        name = f":{name.replace('_', '-')}".encode()
        head += bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value.encode()
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


def frames(events):
    """Messages events as Bedrock's runtime streams them, in pieces that split the frames."""
    chunks = ({"bytes": base64.b64encode(json.dumps(e).encode()).decode()} for e in events)
    whole = b"".join(frame(one, message_type="event", event_type="chunk") for one in chunks)
    return [whole[at : at + 333] for at in range(0, len(whole), 333)]


def named_events(events):
    """Anthropic's SDK reads only events that have a name."""
    return [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events]
