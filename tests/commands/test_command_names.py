"""Who gets a name that both Vivace and the user have a command for."""

import msgspec
import pytest

from vivace.commands import general
from vivace.commands.dispatch import RESERVED, commands
from vivace.config.schema import McpServer
from vivace.features.mcp.manifest import (
    VERSION,
    McpManifest,
    PromptEntry,
    manifest_file,
    write_manifest,
)
from vivace.runtime.command import Command

from support.files import write
from support.released import FIXTURES
from support.server import say
from support.user import User

RELEASED = set((FIXTURES / "command-names.txt").read_text().split())


def names_in(session):
    return {name for command in commands(session) for name in command.names}


def test_only_the_released_names_are_reserved():
    assert set(RESERVED.split()) == RELEASED


@pytest.mark.parametrize("kind", ["command", "skill", "extension", "prompt"])
async def test_the_user_wins_every_new_name_and_no_released_one(talk, home, project, kind):
    names, settings = names_in(talk().session) - {"?"}, {}
    assert names >= RELEASED - {"?"} and "cost" in names
    text = "---\nname: {}\ndescription: Mine.\n---\nDo it."
    place = {
        "command": ".vivace/commands/{}.md",
        "skill": ".vivace/skills/{}/SKILL.md",
        "extension": ".qwen/extensions/kit/commands/{}.md",
    }
    if kind == "prompt":
        declared = {"command": "never-started"}
        prompts = tuple(PromptEntry(name, "Mine.") for name in names)
        file = manifest_file(msgspec.convert(declared, McpServer), project)
        write_manifest(file, McpManifest(VERSION, (), prompts=prompts))
        settings = {"mcpServers": {"s": declared}}
    else:
        write(home, {place[kind].format(name): text.format(name) for name in names})
        write(home, {".qwen/extensions/kit/qwen-extension.json": {"name": "kit"}})
    user = User(talk(settings=settings))
    for name in names:
        offered = [c.about for c in commands(user.talk.session) if name in c.names]
        assert [about.endswith("Mine.") for about in offered] == [name not in RELEASED], name
    listed = await user.type("/help")
    assert "has cost" not in listed and "List the commands" in listed


async def test_a_new_alias_of_an_old_command_yields_alone(talk, server, project, monkeypatch):
    async def run(host, _):
        host.say("Built in.")

    monkeypatch.setattr(general, "commands", lambda _: [Command("copy", "", run, ("yank", "clip"))])
    write(project, {".vivace/commands/Yank.md": "My own."})
    user = User(talk())
    assert await user.type("/copy") == await user.type("/clip") == "Built in."
    await user.type("/yank", say("ok"))
    assert "My own." in server.text(0)
