import base64
import socket

import pytest

from vivace.config.load import load_config
from vivace.core.errors import ConfigError, ModelError
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint, Network
from vivace.providers.selection import ModelChoice, find_endpoint

from support.network import FullServer, Relay, tls_context
from support.server import Status, say
from support.wires import KEY, QUICK, client_of, ignore

HELLO = Request("s", [], [UserMessage("hi")])


@pytest.fixture
def secure(tmp_path, monkeypatch):
    for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    with FullServer(tls_context(tmp_path / "ca.pem")) as running:
        running.play(say("safe"))
        yield running


async def answer(project, env, choice=None, **settings):
    config = load_config(project, is_trusted=True, overrides={"env": env} | settings)
    client = Client(find_endpoint(config, choice or ModelChoice()))
    return (await client.reply(HELLO, ignore)).text


@pytest.mark.parametrize("variable", ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"])
async def test_a_custom_ca_is_trusted(secure, project, tmp_path, variable):
    assert await answer(project, secure.env | {variable: str(tmp_path / "ca.pem")}) == "safe"


async def test_an_unknown_ca_is_refused_unless_insecure(secure, project):
    with pytest.raises(ModelError, match="NODE_EXTRA_CA_CERTS"):
        await answer(project, secure.env)
    with pytest.raises(ConfigError, match=r"missing\.pem"):
        await answer(project, secure.env | {"NODE_EXTRA_CA_CERTS": str(project / "missing.pem")})
    assert not secure.requests
    assert await answer(project, secure.env, ModelChoice(is_insecure=True)) == "safe"


async def test_a_proxy_gets_its_own_password_and_not_the_key(secure, project, tmp_path):
    env = secure.env | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}
    async with Relay(lambda _: secure.server_port) as proxy:
        assert await answer(project, env, proxy=f"me:pass@{proxy.address}") == "safe"
        secure.play(say("direct"))
        assert (
            await answer(project, env | {"NO_PROXY": "127.0.0.1"}, proxy=proxy.address) == "direct"
        )
    (head,) = proxy.heads
    assert head.startswith("CONNECT") and base64.b64encode(b"me:pass").decode() in head
    assert "test-key" not in head and "Proxy-Authorization" not in secure.headers[0]


async def test_connecting_early_sends_no_secret_and_serves_the_first_round():
    with FullServer() as server:
        server.play(say("ok"))
        url = server.url.replace("//", "//me:password1@") + "?key=in-the-query"
        client = Client(Endpoint(url, "m", KEY, headers={"X-Key": "in-a-header"}))
        await client.connect()
        await client.reply(HELLO, ignore)
    ((port, path, headers),) = server.heads
    assert path == "/v1" and {name.lower() for name in headers} <= {
        *("host", "accept", "accept-encoding", "user-agent")
    }
    assert server.ports == [port]
    assert server.paths == ["/v1/chat/completions?key=in-the-query"]


async def test_an_unreachable_server_is_named_without_its_secrets():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        network = Network(f"http://you:s3cret@{address}")
        endpoint = Endpoint(
            f"http://me:s3cret@{address}/v1", "m", retry_policy=QUICK, network=network
        )
        await Client(endpoint).connect()
        with pytest.raises(ModelError, match=f"{address}/v1 .the proxy is") as caught:
            await Client(endpoint).reply(HELLO, ignore)
    assert "s3cret" not in f"{caught.value!r} {endpoint!r} {network!r}"


@pytest.mark.parametrize("padding", [0, 590])
async def test_a_server_s_echo_of_secrets_is_hidden(server, padding):
    server.play(Status(401, f"{'x' * padding} {KEY} token-of-the-team"))
    client = client_of(server, headers={"X-Auth": "Bearer token-of-the-team"})
    with pytest.raises(ModelError) as caught:
        await client.reply(HELLO, ignore)
    assert "sk-very" not in repr(caught.value) and "token-of" not in repr(caught.value)
