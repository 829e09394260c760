import json
import socket
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from vivace.commands.dispatch import submit
from vivace.core.errors import ConfigError
from vivace.features.mcp.authorization import TokenStore
from vivace.features.mcp.servers import McpServers
from vivace.frontends.headless.host import HeadlessHost

from support.files import write
from support.server import call, say
from support.talk import run_vivace

TOKENS = ".vivace/mcp-oauth-tokens.json"


@pytest.fixture(autouse=True)
def browser(tmp_path, monkeypatch):
    code = "import sys, urllib.request as r; r.urlopen(sys.argv[1])"
    write(tmp_path, {"browser": f"#!{sys.executable}\n{code}\n"})
    (tmp_path / "browser").chmod(0o755)
    monkeypatch.setenv("BROWSER", str(tmp_path / "browser"))


async def echo(chat):
    await chat.turn("Go on", call("mcp__web__echo", text="in"), say("Done."))
    return chat.results[-1].content


async def test_signing_in_renewing_and_losing_a_token(talk, remote, log, home):
    url = remote("oauth")
    chat = talk(mcp_servers={"web": {"httpUrl": url, "oauth": {"scopes": ["read"]}}})
    assert "Run /mcp auth web" in await echo(chat)
    assert log.lines[1:] == []

    await submit(chat.session, HeadlessHost(), "/mcp auth web")
    assert log.lines[1:] == ["registered", "authorized made read", "authorization_code"]
    assert (home / TOKENS).stat().st_mode & 0o777 == 0o600
    assert await echo(chat) == "in"

    urlopen(url.replace("/mcp", "/expire")).close()
    assert await echo(chat) == "in"
    assert "access-1" in (home / TOKENS).read_text() and log.lines.count("echo in") == 2

    urlopen(url.replace("/mcp", "/revoke")).close()
    assert "Run /mcp auth web" in await echo(chat)
    assert sum(line.startswith(("registered", "authorized")) for line in log.lines) == 2


def test_the_subcommand_with_a_registered_client(remote, log, home, project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        back = f"http://127.0.0.1:{free.getsockname()[1]}/back"
    declared = {"httpUrl": remote("oauth"), "oauth": {"clientId": "mine", "redirectUri": back}}
    write(home, {".qwen/settings.json": {"mcpServers": {"web": declared}}})
    assert "Signed in to web." in run_vivace(project, {}, "mcp", "auth", "web").stdout
    assert log.lines[1:] == ["authorized mine None", "authorization_code"]
    assert "web (http): connected, 6 tools" in run_vivace(project, {}, "mcp", "list").stdout


async def test_saved_tokens_belong_to_one_address_and_one_version(talk, home):
    saved = json.loads(
        (Path(__file__).parents[2] / "fixtures/mcp-oauth-tokens-v1.json").read_text()
    )
    write(home, {TOKENS: saved})
    own, other = (
        talk(mcp_servers={"web": {"httpUrl": url}})
        .session.registry.require(McpServers)
        .servers["web"]
        for url in ("https://example.com/mcp", "https://example.org/mcp")
    )

    def tokens_of(server):
        return TokenStore(server.name, server.url, server.declared.oauth, is_new=False)

    assert (await tokens_of(own).get_tokens()).access_token == "access-0"
    assert await tokens_of(other).get_tokens() is None
    write(home, {TOKENS: saved | {"version": 2}})
    with pytest.raises(ConfigError, match="not of version 1"):
        tokens_of(own)
