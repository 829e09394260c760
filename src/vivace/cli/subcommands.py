"""The table of subcommands, and the parser that each of them gets."""

import argparse
from importlib import import_module
from typing import NamedTuple, NoReturn

from vivace.config.flag_forms import about_unknown
from vivace.core.errors import VivaceError

DEBUG, DEBUG_HELP = ("-d", "--debug"), "log requests and tracebacks to ~/.vivace/log/debug.log"
SHELLS = ("bash", "zsh", "fish")
MCP_VERBS = ("add", "remove", "list", "auth")


class Subcommand(NamedTuple):
    about: str
    module: str  # under vivace. Its `run(parser, words)` adds its flags, and parses before it acts
    arguments: tuple[str, ...] = ()  # the words that may follow its name
    # A subcommand that was added after the first release takes only its own `arguments`, since a
    # script may already send a sentence that begins with its name.
    yields_to_prompts: bool = True
    has_debug_flag: bool = False


SUBCOMMANDS = {
    "doctor": Subcommand(
        "find what is broken, unsupported or slow",
        "frontends.subcommands.doctor",
        yields_to_prompts=False,
        has_debug_flag=True,
    ),
    "mcp": Subcommand(  # `mcp add` passes --debug on to its server
        "add, list or remove MCP servers, or sign in to one",
        "frontends.subcommands.mcp",
        MCP_VERBS,
        yields_to_prompts=False,
    ),
    "stats": Subcommand(
        "report times, tokens and cost",
        "frontends.subcommands.stats",
        yields_to_prompts=False,
        has_debug_flag=True,
    ),
    "calibrate": Subcommand(
        "find out whether a fast model would write summaries sooner",
        "frontends.subcommands.calibrate",
        yields_to_prompts=False,
        has_debug_flag=True,
    ),
    "consent": Subcommand(
        "allow or refuse the files of Claude Code and Codex",
        "frontends.subcommands.consent",
        ("claude", "codex", "project", "yes", "no"),
    ),
    "import": Subcommand(
        "bring over rules, hooks and MCP servers from Claude Code or Codex",
        "frontends.subcommands.importing",
        ("claude", "codex"),
    ),
    "completion": Subcommand(
        "print Tab completion for bash, zsh or fish", "cli.completion", SHELLS
    ),
}
SUBCOMMANDS["help"] = Subcommand(
    "show this help, or a subcommand's", "cli.help", (*SUBCOMMANDS, "help")
)


class SubcommandParser(argparse.ArgumentParser):
    def __init__(self, name: str) -> None:
        subcommand = SUBCOMMANDS[name]
        super().__init__(
            f"vivace {name}",
            description=subcommand.about,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if subcommand.has_debug_flag:
            self.add_argument(*DEBUG, action="store_true", help=DEBUG_HELP)

    def parse_args(self, words: list[str]) -> argparse.Namespace:  # type: ignore[override]
        flags, unknown = self.parse_known_args(words)
        if unknown:
            self.error(about_unknown(self, unknown))
        return flags

    def error(self, message: str) -> NoReturn:
        raise VivaceError(f"{message}. See {self.prog} --help, or use -p if this is a prompt.")


def run_subcommand(name: str, words: list[str], parser: SubcommandParser | None = None) -> int:
    module = import_module(f"vivace.{SUBCOMMANDS[name].module}")
    return int(module.run(parser or SubcommandParser(name), words))
