"""Protocol versions, proxies and certificates."""

import asyncio
import sys
from urllib.parse import urlsplit

import pytest
import trustme

from vivace.commands.dispatch import submit
from vivace.features.mcp.servers import McpServers
from vivace.frontends.headless.host import HeadlessHost

from support.files import write
from support.network import Relay
from support.server import call, say
from support.talk import run_vivace

# Stands in for the user's browser, which has its own proxy and trust.
BROWSER = """
import http.client, ssl, sys, urllib.parse, urllib.request
url = urllib.parse.urlsplit(sys.argv[1])
page = http.client.HTTPSConnection("127.0.0.1", url.port, context=ssl._create_unverified_context())
page.request("GET", f"{url.path}?{url.query}")
urllib.request.urlopen(page.getresponse().headers["location"])
"""


async def use(chat, name, /, **arguments):
    await chat.turn("Go on", call(name, **arguments), say("Done."))
    return chat.results[-1].content


@pytest.fixture
def private(remote, tmp_path):
    """Starts a server under a private CA, whose certificate is in ca.pem."""

    def start(transport, host="127.0.0.1"):
        authority, pem = trustme.CA(), tmp_path / "server.pem"
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(pem)
        return remote(transport, MCP_PEM=str(pem), MCP_HOST=host)

    return start


@pytest.mark.parametrize(("transport", "code"), [("stdio", "-32601"), ("http", "-32022")])
async def test_a_server_with_no_initialize(talk, remote, log, transport, code):
    if transport == "stdio":
        declared = log.stdio(env=log.env | {"MCP_REFUSAL": code})
    else:
        declared = {"httpUrl": remote(transport, MCP_REFUSAL=code)}
    chat = talk(mcp_servers={"new": declared})
    assert await use(chat, "mcp__new__echo", text="in") == "in"
    assert log.lines[1:] == ["initialize", "echo in"]
    assert await use(chat, "mcp__new__route", region="eu") == "eu"
    assert "lente" in await use(chat, "read_mcp_resource", server_name="new", uri="note://motto")
    await use(chat, "mcp__new__grow")
    server = chat.session.registry.require(McpServers).servers["new"]
    async with asyncio.timeout(20):
        while "mcp__new__grown" not in server.tools():
            await asyncio.sleep(0.05)
    assert server.manifest.prompts[0].name == "critique"


async def test_a_private_authority(talk, private, tmp_path, monkeypatch):
    declared = {"web": {"url": private("sse")}}

    async def echo():
        return await use(talk(mcp_servers=declared), "mcp__web__echo", text="in")

    assert "CERTIFICATE_VERIFY_FAILED" in await echo()
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "gone.pem"))
    assert "gone.pem cannot be used" in await echo()
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "ca.pem"))
    assert await echo() == "in"
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS")
    monkeypatch.setenv("QWEN_TLS_INSECURE", "1")
    assert await echo() == "in"


def test_the_insecure_flag_and_no_proxy_for_loopback(private, server, project, home):
    declared = {"web": {"httpUrl": private("http"), "trust": True}}
    write(home, {".vivace/settings.json": {"mcpServers": declared}})
    server.play(call("mcp__web__echo", text="in"), say("Done."))
    # The model's server takes a proxy's requests too, but it would refuse to open a tunnel.
    proxy = server.url.removesuffix("/v1")
    run_vivace(project, server.env, "--insecure", "--proxy", proxy, "-p", "Go")
    assert server.requests[-1]["messages"][-1]["content"].split("\n")[0] == "in"


async def test_a_sign_in_and_calls_go_through_the_proxy(talk, private, tmp_path, monkeypatch):
    url = private("oauth", "mcp.test")  # a name that only the proxy knows
    write(tmp_path, {"browser": f"#!{sys.executable}{BROWSER}"})
    (tmp_path / "browser").chmod(0o755)
    monkeypatch.setenv("BROWSER", str(tmp_path / "browser"))
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    async with Relay(lambda _: urlsplit(url).port) as proxy:
        chat = talk(mcp_servers={"web": {"httpUrl": url}}, settings={"proxy": proxy.address})
        await submit(chat.session, HeadlessHost(), "/mcp auth web")
        assert await use(chat, "mcp__web__echo", text="in") == "in"
    assert all(head.startswith("CONNECT mcp.test:") for head in proxy.heads)
