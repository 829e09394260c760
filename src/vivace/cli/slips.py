"""Tells a mistyped command from a prompt, and finds what was meant."""

import re
import shlex
from collections.abc import Iterable

from vivace.cli.piped import has_piped_input
from vivace.cli.subcommands import SHELLS, SUBCOMMANDS
from vivace.core.errors import VivaceError

# Words that other programs take as commands, and what to type here.
COMMANDS = {name: f"vivace {name}" for name in SUBCOMMANDS} | {
    "version": "vivace --version",
    "resume": "vivace --resume",
    "continue": "vivace --continue",
    "chat": "vivace",
    **dict.fromkeys(("login", "logout", "signin"), "vivace -i /auth"),
    **dict.fromkeys(("config", "settings"), "vivace doctor"),
    "models": "vivace -i /model",
    "init": "vivace -i /init",
    "status": "vivace -i /status",
    "cost": "vivace stats",
}
# One slip from a command, and yet more likely meant as they stand.
ORDINARY = """hell held helm heap kelp yelp hemp helps state states stars starts stays seats slats
statue statues logic imports impart presume resumed continued continues modes letting setting
content code codes codec clause signing aversion complexion"""
MIN_LETTERS = 5  # a shorter command has too many ordinary neighbours: cost, most, post
OTHER_SHELLS = ("sh", "ksh", "tcsh", "nu", "nushell", "elvish", "powershell", "pwsh")


class MistypedCommandError(VivaceError):
    exit_code = 2


def refuse_if_command(words: list[str]) -> None:
    if (advice := _advice_for(words)) and not has_piped_input():
        prompt = shlex.quote(" ".join(words))
        raise MistypedCommandError(f"{advice} To send it as a prompt: vivace -p {prompt}")


def _advice_for(words: list[str]) -> str | None:
    """What to type instead, if the words are a command and not a prompt."""
    first, *rest = (word.lower() for word in words)
    if not (name := _nearest(first, COMMANDS)):
        return None
    if name == "completion" and len(rest) == 1 and rest[0] in OTHER_SHELLS:
        return f"There is completion only for {', '.join(SHELLS)}."
    known = SUBCOMMANDS[name].arguments if name in SUBCOMMANDS else ()
    if name == "import" and "-".join(rest) == "claude-code":
        rest = ["claude"]
    arguments = [_nearest(word, known) or "" for word in rest]
    if not rest:
        meant = COMMANDS[name]
    elif name == "resume" and len(rest) == 1 and re.fullmatch(r"[\da-f-]{8,}", rest[0]):
        meant = f"{COMMANDS[name]} {rest[0]}"
    elif all(arguments):
        meant = shlex.join(["vivace", name, *arguments])
    elif name == "mcp" and arguments[0] not in ("", "list"):  # a server's name follows
        meant = shlex.join(["vivace", name, arguments[0], *words[2:]])
    else:
        return None
    return f"Did you mean `{meant}`?"


def _nearest(word: str, names: Iterable[str]) -> str | None:
    if word in names:
        return word
    return None if word in ORDINARY.split() else next((n for n in names if _is_slip(word, n)), None)


def _is_slip(word: str, name: str) -> bool:
    """Whether two letters are swapped, or one is doubled, missing, extra or wrong."""
    same = next(
        (n for n, (a, b) in enumerate(zip(word, name, strict=False)) if a != b),
        min(len(word), len(name)),
    )
    typed, meant = word[same:], name[same:]
    if typed == meant[1::-1] + meant[2:] or (same and typed == name[same - 1 :]):
        return True
    if len(name) < MIN_LETTERS and name not in ("help", "list", *SHELLS):
        return False
    return word.isalpha() and (typed[1:] in (meant, meant[1:]) or typed == meant[1:])
