"""`vivace import`: shows what Claude Code and Codex have set up, asks, and brings it over."""

import re
import shlex
import shutil
import sys
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from vivace.config.layers import DOLLAR, variable_names
from vivace.config.other_agents import OTHER_AGENTS
from vivace.config.places import personal_settings
from vivace.config.save import user_settings
from vivace.core.text import counted, printable
from vivace.importing.items import Item
from vivace.importing.plan import carry_out, make_plan
from vivace.importing.sources import find_sources, short_path
from vivace.models.endpoint import public_url
from vivace.runtime.options import Options, load_config_for
from vivace.shortcuts.outbox.secret_shapes import TOKENS
from vivace.store.redaction import URL_PASSWORD

AGENTS = {agent.key: agent.title for agent in OTHER_AGENTS}
HIDDEN = "***"
# A value ends at any character that a shell acts on, so that hiding it cannot hide a command.
VALUE = r"[\w.~+/=@%!-]+"
SECRET_NAME = r"[\w-]{0,40}(?:key|token|secret|passw(?:or)?d|credential|auth|cookie|sig)s?"
BEFORE_SECRET = (
    rf"(?i)(\b(?:bearer|basic) +|authorization: *(?:token +)?(?!bearer|basic)"
    rf"|{SECRET_NAME}[\"']?(?:=|: +)[\"']?|--{SECRET_NAME} +[\"']?"
    rf"|(?<!\S)(?:-u|--user) +[\"']?\w+:)"
)


def run(parser: ArgumentParser, words: list[str]) -> int:
    add = parser.add_argument
    add("agent", nargs="?", choices=AGENTS, help="default: both")
    add("-n", "--dry-run", action="store_true", help="show what would come over, and stop")
    add("-y", "--yes", action="store_true", help="ask nothing")
    add("--project", action="store_true", help="also take what the project's files run or grant")
    flags = parser.parse_args(words)
    config = load_config_for(Options(Path.cwd()))
    sources = [s for s in find_sources(config.folder) if flags.agent in (None, s.agent.key)]
    plan = make_plan(config, sources)
    usual = [item for item in plan.new if not item.needs_own_consent]
    granting = [item for item in plan.new if item.needs_own_consent]
    _show("Cannot be imported", plan.refused, config.folder)
    _show("To import", usual, config.folder)
    _show("This project's files ask to run or allow", granting, config.folder)
    if plan.present:
        print(f"Already in Vivace's settings: {counted(len(plan.present), 'item')}.")
    if not plan.new:
        whose = AGENTS.get(flags.agent) or " or ".join(AGENTS.values())
        print("Nothing to import." if sources else f"No settings of {whose} were found.")
    elif flags.dry_run:
        print("Nothing was written.")
    elif not (flags.yes or sys.stdin.isatty()):
        how = "--yes, and --project for what the project asks" if granting else "--yes"
        _say(f"Nothing was written. With no terminal to ask in, pass {how}.")
    else:
        _import(flags, usual, granting, config.folder)
    return 0


def _import(flags: Namespace, usual: list[Item], granting: list[Item], folder: Path) -> None:
    chosen = []
    if usual:
        if not (flags.yes or _agrees(f"Import {counted(len(usual), 'item')}?")):
            print("Nothing was written.")
            return
        chosen += usual
    count = counted(len(granting), "item")
    question = f"Import what this project's files ask to run or allow ({count})?"
    if granting and (flags.project if flags.yes else _agrees(question)):
        chosen += granting
    carry_out(chosen, folder)
    print(f"Imported {counted(len(chosen), 'item')}." if chosen else "Nothing was written.")
    if flags.yes and granting and not flags.project:
        _say(f"Left out: the {count} that the project asks for. To take that too, add --project.")


def _agrees(question: str) -> bool:
    try:
        return input(f"{_wrapped(question + ' [y/N]')} ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        return False


def _show(heading: str, items: Sequence[Item], folder: Path) -> None:
    if not items:
        return
    print(f"{heading}:")
    for source in dict.fromkeys(item.source for item in items):
        origin = f"From {source.label(folder)}"
        if not items[0].refusal:
            origin += ", for this project" if source.is_for_project else ", for all projects"
        _say(origin, 2)
        for item in (item for item in items if item.source == source):
            _say(_masked(_described(item)), 4)
            if remark := item.refusal or item.note:
                _say(_masked(f"({remark})"), 6)
    for is_for_project in sorted({i.source.is_for_project for i in items if not i.refusal}):
        path = personal_settings(folder) if is_for_project else user_settings()
        whose = "this project" if is_for_project else "all projects"
        _say(f"Settings for {whose} go to {short_path(path)}", 2)
    print()


def _described(item: Item) -> str:
    if item.refusal:
        return item.label
    if item.kind == "server":
        server = item.value
        # The user's own arguments may hold a key of any shape. A project's have to be seen.
        arguments = server.get("args", []) if item.source.is_in_project else []
        start = shlex.join(map(str, [server["command"], *arguments])) if "command" in server else ""
        url = public_url(server.get("httpUrl") or server.get("url") or "")
        url = url if item.source.is_in_project else "/".join(url.split("/")[:3])
        variables = sorted(f"${name}" for name in variable_names(str(server)) - {"$"})
        names = ", ".join([*server.get("env", ()), *server.get("headers", ()), *variables])
        text = f"{item.label}: {start or url}" + f", with {names}" * bool(names)
        return text.replace(DOLLAR, "$")
    if item.kind in ("allow", "ask", "deny", "mode"):
        own = item.value if item.kind == "mode" else ", ".join(item.value)
        return item.label if item.label.partition(" ")[2] == own else f"{item.label} → {own}"
    return item.label


def _masked(text: str) -> str:
    """Hides the keys and passwords that a rule or a command may hold."""
    text = re.sub(BEFORE_SECRET + VALUE, rf"\1{HIDDEN}", text)
    text = re.sub(URL_PASSWORD, rf"\1{HIDDEN}", text)
    for prefixes, rest in TOKENS:
        text = re.sub(rf"\b(?:{'|'.join(map(re.escape, prefixes))}){rest}[\w-]*", HIDDEN, text)
    return text


def _say(text: str, indent: int = 0) -> None:
    print(_wrapped(text, indent))


def _wrapped(text: str, indent: int = 0) -> str:
    text = " " * indent + printable(text).replace("\n", "\\n")
    if not sys.stdout.isatty():
        return text
    width, hanging = shutil.get_terminal_size().columns, " " * (indent + 2 if indent else 0)
    return textwrap.fill(
        text, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )
