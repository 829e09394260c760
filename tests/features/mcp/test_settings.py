import json

import pytest

from vivace.cli import run_command
from vivace.config.load import load_config
from vivace.core.errors import ConfigError
from vivace.features.mcp.names import tool_name
from vivace.features.mcp.settings import mcp_servers, read_mcp_config, transport_of

from support.files import write


def declaring(command, names, **more):
    return {"mcpServers": {name: {"command": command, **more} for name in names}}


def found(project, is_trusted=True, given=None, only=None):
    return mcp_servers(load_config(project, is_trusted=is_trusted), given or {}, only)


def test_later_sources_replace_a_server_whole_and_a_project_needs_trust(home, project):
    extension = {"name": "x"} | declaring("extension", "abcdef")
    write(home, {".qwen/extensions/x/qwen-extension.json": extension})
    write(home, {".qwen/settings.json": declaring("user", "bcdef", env={"KEY": "secret"})})
    write(project, {".mcp.json": declaring("file", "cdef")})
    write(project, {".qwen/settings.json": declaring("project", "def")})
    write(home, {"system/settings.json": declaring("system", "ef")})
    given = read_mcp_config(json.dumps(declaring("flag", "f")))
    servers = found(project, given=given)
    order = ["extension", "user", "file", "project", "system", "flag"]
    assert [server.command for server in servers.values()] == order
    assert [name for name, server in servers.items() if server.env] == ["b"]
    assert [found(project, False)[name].command for name in "cd"] == ["user", "user"]


def test_filters(home, project):
    filters = {"mcp": {"allowed": ["db*"], "excluded": ["db2"]}}
    write(home, {".qwen/settings.json": declaring("x", ["db1", "db2", "web"]) | filters})
    assert list(found(project)) == ["db1"]
    assert list(found(project, only=["db2", "web"])) == ["db2", "web"]


def test_a_project_file_as_people_write_it(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "t")
    web = '{"type": "http", "url": "https://example.com", "headers": {"A": "${TOKEN}"}}'
    write(project, {".mcp.json": f'\ufeff// ours\r\n{{"mcpServers": {{"web": {web}, "x": {{}}}}}}'})
    [server] = found(project).values()
    assert (transport_of(server), server.headers) == ("http", {"A": "t"})

    write(project, {".mcp.json": declaring("x", "a", args="no list")})
    config = load_config(project, is_trusted=True)
    assert mcp_servers(config, {}) == {}
    assert ".mcp.json" in config.warnings[0] and "args" in config.warnings[0]
    with pytest.raises(ConfigError, match="neither a file nor a JSON object"):
        read_mcp_config("missing.json")


@pytest.mark.parametrize(
    ("server", "tool", "name"),
    [
        ("db", "get-row", "mcp__db__get-row"),
        ("a.b", "查😀", "mcp__a_b______0rka62k"),
        ("db", "x" * 60, "mcp__db__xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx_0kp1xrp"),
    ],
)
def test_names_are_those_of_qwen_code(server, tool, name):
    assert tool_name(server, tool) == name


def test_add_list_and_remove_write_only_vivaces_files(home, project, monkeypatch, capsys):
    monkeypatch.chdir(project)
    theirs = json.dumps(declaring("no-such-program", ["old"]))
    write(home, {".qwen/settings.json": theirs})

    def run(line):
        return run_command(["mcp", *line.split()])

    assert run("add -e KEY=$SECRET --trust db npx -y pkg -- -t 5") == 0
    assert run("add -s project web https://example.com/mcp -H A:b --include-tools x,y") == 0
    own, shared = (folder / ".vivace/settings.json" for folder in (home, project))
    db = {"command": "npx", "args": ["-y", "pkg", "-t", "5"], "env": {"KEY": "$SECRET"}}
    assert json.loads(own.read_text())["mcpServers"] == {"db": db | {"trust": True}}
    web = {"httpUrl": "https://example.com/mcp", "headers": {"A": "b"}, "includeTools": ["x", "y"]}
    assert json.loads(shared.read_text())["mcpServers"] == {"web": web}
    wrong = ("remove old", "add db", "add -e KEY db x", "add -t sse db x", "auth nobody", "list x")
    assert all(map(run, wrong))
    assert [run("remove db"), run("remove -s project web")] == [0, 0]
    capsys.readouterr()
    assert run("list") == 0
    assert capsys.readouterr().out.startswith("old (stdio): disconnected\n  It failed")
    assert (home / ".qwen/settings.json").read_text() == theirs
