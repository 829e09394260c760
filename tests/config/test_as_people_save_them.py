"""Every file that users write gives the same result, however it is saved or linked in."""

import json

import pytest

from vivace.commands.custom_files import load_commands
from vivace.config.agents import load_agents
from vivace.config.load import load_config, workspace_of
from vivace.config.skills import load_skills
from vivace.context.files import load_context
from vivace.context.memory import load_memory
from vivace.core.errors import ConfigError
from vivace.features.lsp.settings import server_settings
from vivace.features.mcp.settings import mcp_servers

from support.files import write

WORDS = "Préférez le café à la crème, s'il vous plaît, dès que la journée est terminée."
HEADER = f"---\nname: it\ndescription: {WORDS}\ntools:\n  - glob\n---\n{WORDS}\n"
SERVER = {"command": "x", "args": [WORDS, "${UNSET_REGION:-north}"]}


def as_json(value):
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def context(config):
    return [file.text for file in load_context(config)]


# The file, its text, and how to get what was read from it.
FILES = {
    ".vivace/settings.json": (as_json({"env": {"W": WORDS}}), lambda c: c.env["W"]),
    ".mcp.json": (as_json({"mcpServers": {"t": SERVER}}), lambda c: mcp_servers(c, {})["t"].args),
    ".lsp.json": (as_json({"t": SERVER}), lambda c: server_settings(c)["t"].args),
    ".env": (f"W={WORDS}\nX=1\n", lambda c: c.env["W"]),
    "AGENTS.md": (f"{WORDS}\n", context),
    ".vivace/rules/team/a.md": (HEADER, context),
    ".vivace/skills/it/SKILL.md": (HEADER, lambda c: load_skills(c)["it"].description),
    ".vivace/commands/team/it.md": (HEADER, lambda c: next(load_commands(c)).description),
    ".vivace/commands/team/it.toml": (
        f'prompt = "{WORDS}"\n',
        lambda c: next(load_commands(c)).pieces,
    ),
    ".vivace/agents/it.md": (HEADER, lambda c: load_agents(c)["it"].description),
    "../home/.vivace/memory.md": (f"- {WORDS}\n", lambda c: load_memory(c)[0].text),
    ".qwenignore": (
        "café\nkeys\n",
        lambda c: workspace_of(c).is_hidden(c.folder / "café") and WORDS,
    ),
}
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs": lambda text: text.replace("  ", "\t").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
}


@pytest.fixture(params=FILES)
def file(request, project, home):
    """The path, its text, and a function that reads it. The clean file is in place."""
    name, (text, take) = request.param, FILES[request.param]
    path = home / name.removeprefix("../home/") if name.startswith("../") else project / name
    write(path.parent, {path.name: text})

    def read():
        config = load_config(project, is_trusted=True)
        return take(config), config.warnings

    assert "Préférez" in str(read()[0])
    return path, text, read


@pytest.mark.parametrize("form", SAVED)
def test_saved_another_way(file, form):
    path, text, read = file
    clean = read()
    path.write_bytes(SAVED[form](text))
    if form != "cp1252":
        assert read() == clean
    elif path.name == ".qwenignore":
        with pytest.raises(ConfigError, match="is not UTF-8"):
            read()
    else:
        value, [warning] = read()
        assert "s'il vous" in str(value).replace("\\", "") and f"{path}: is not UTF-8" in warning


def test_linked_in_at_any_level(file, project, home, tmp_path_factory):
    path, _, read = file
    clean = read()
    while path not in (project, home):
        target = path.rename(tmp_path_factory.mktemp("dotfiles") / path.name)
        path.symlink_to(target)
        assert read() == clean
        path = path.parent


def test_a_linked_file_imports_from_beside_its_target_and_no_further(project, home):
    write(home, {"dots/a.md": "@style.md @../key.md", "dots/style.md": "style", "key.md": "key"})
    (project / "AGENTS.md").symlink_to(home / "dots/a.md")
    assert context(load_config(project, is_trusted=True)) == ["@style.md @../key.md", "style"]
    untrusted = load_config(project, is_trusted=False)
    assert not context(untrusted) and "/trust" in untrusted.warnings[0]


def test_trust_lets_no_link_out_to_anything_but_markdown(project, home):
    write(home, {"id_rsa": "key"})
    (project / "AGENTS.md").symlink_to(home / "id_rsa")
    assert not context(load_config(project, is_trusted=True))


def test_a_loop_of_links_and_a_dangling_one(project):
    write(project, {".vivace/commands/a/it.md": "Go"})
    (project / ".vivace/commands/a/up").symlink_to("..")
    (project / ".vivace/settings.json").symlink_to("gone.json")
    config = load_config(project, is_trusted=True)
    assert [command.name for command in load_commands(config)] == ["a:it"]
    assert "is a link to a file that is not there" in config.warnings[0]


def test_a_bad_mcp_server_costs_only_itself(project):
    write(project, {".mcp.json": {"mcpServers": {"bad": {"timeout": "soon"}, "good": SERVER}}})
    config = load_config(project, is_trusted=True)
    assert {name: s.args for name, s in mcp_servers(config, {}).items()} == {
        "good": (WORDS, "north")
    }
    assert "bad is left out" in config.warnings[0]
