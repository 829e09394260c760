"""The manual's links resolve, and its examples work as they are written."""

import re
import shlex
from pathlib import Path

import pytest

from vivace.cli import flags, subcommands
from vivace.commands.custom_files import load_commands
from vivace.config.agents import load_agents
from vivace.config.load import load_config
from vivace.config.skills import load_skills
from vivace.features.hooks.settings import declared_hooks
from vivace.features.mcp.settings import mcp_servers

from support.files import write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = r"(?ms)^```(\w*)\n(.*?)^```$"
# Their JSON is an editor's settings, messages, `.lsp.json` and a call's arguments.
NOT_SETTINGS = ("editors", "headless", "lsp", "tools")


def prose(page):
    return re.sub(FENCE, "", page.read_text("utf-8"))


def blocks(page, *languages):
    found = re.findall(FENCE, page.read_text("utf-8"))
    return [text for language, text in found if language in languages]


def examples(*languages, on):
    pages = [page for page in PAGES if on(page.stem)]
    found = [pytest.param(text, id=p.stem) for p in pages for text in blocks(p, *languages)]
    assert found
    return found


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_lines():
    for page in PAGES:
        lines = [line for text in blocks(page, "sh") for line in text.splitlines()]
        # One with brackets is a synopsis.
        for line in lines + re.findall(r"`(vivace [^`\[]*)`", prose(page)):
            for command in re.split(r" (?:\\?\||&&) ", line):
                program, *words = shlex.split(command, comments=True) or [""]
                if Path(program).name == "vivace":
                    yield pytest.param(words, id=f"{page.stem}: {' '.join(words)}")


@pytest.fixture
def loaded(home, project):
    def load(name, text):
        write(home, {f".vivace/{name}": text})
        return load_config(project, is_trusted=True)

    return load


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("text", examples("json", "jsonc", on=lambda p: p not in NOT_SETTINGS))
def test_settings_load_with_no_unsupported_key(loaded, text):
    config = loaded("settings.json", text)
    mcp_servers(config, {})
    list(declared_hooks(config.settings.hooks, "example", {}, config.warn))
    assert config.entries
    assert (config.unsupported, config.warnings) == ([], [])


@pytest.mark.parametrize("text", examples("markdown", on="skills".__eq__))
def test_skills_load(loaded, text):
    config = loaded("skills/example/SKILL.md", text)
    assert (len(load_skills(config)), config.warnings) == (1, [])


@pytest.mark.parametrize("text", examples("markdown", on="commands".__eq__))
def test_commands_load(loaded, text):
    (command,) = load_commands(loaded("commands/example.md", text))
    assert command.pieces and not command.problem


@pytest.mark.parametrize("text", examples("markdown", on="subagents".__eq__))
def test_agent_files_load(loaded, text):
    config = loaded("agents/example.md", text)
    assert re.search("name: (.*)", text)[1] in load_agents(config)
    assert config.warnings == []


class ParsedError(Exception):
    """Carries the words that were left over."""


class OnlyParses(subcommands.SubcommandParser):
    def parse_known_args(self, *words):
        raise ParsedError(super().parse_known_args(*words)[1])


@pytest.mark.parametrize("words", list(command_lines()))
def test_command_lines_parse(words):
    if words == ["--help"]:
        with pytest.raises(SystemExit, match="0"):
            flags.parse(words)
    elif flags.is_subcommand(words):
        name, *rest = words
        with pytest.raises(ParsedError) as parsed:
            subcommands.run_subcommand(name, rest, OnlyParses(name))
        (left,) = parsed.value.args
        # `mcp` takes the rest as a server's name and command.
        assert not left or (name == "mcp" and not left[0].startswith("-"))
    else:
        assert flags.parse(words).notices == []
