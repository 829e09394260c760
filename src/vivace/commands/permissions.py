"""Commands that say what may happen without asking."""

from collections.abc import Iterator
from pathlib import Path

from vivace.config import places
from vivace.config.grants import project_grants
from vivace.config.save import save_setting, user_settings
from vivace.core.errors import InputError
from vivace.permissions.modes import Mode
from vivace.permissions.rules import Rules
from vivace.permissions.trust import remember_trust
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import option, pick, table
from vivace.runtime.options import config_for
from vivace.runtime.prepared import Prepared
from vivace.session.runner import Runner
from vivace.session.session import Parts
from vivace.workspace.reading import read_object

LISTS = ("allow", "ask", "deny")
USAGE = "Write /permissions allow|ask|deny [--project] RULE, or /permissions remove RULE."


def commands(_: Runner) -> Iterator[Command]:
    yield Command(
        "approval-mode", "Choose what needs approval", _mode, hint="[mode]", choices=lambda _: Mode
    )
    yield Command("plan", "Only read and plan, or stop that", _plan, hint="[task|exit]")
    yield Command(
        "permissions",
        "List, add or remove rules",
        _permissions,
        hint="[action RULE]",
        choices=lambda _: (*LISTS, "remove"),
    )
    yield Command("trust", "Trust this folder, or stop trusting it", _trust)


async def _mode(runner: Runner, host: Host, typed: str) -> None:
    parts = runner.parts
    if name := await pick(host, "approval mode", list(Mode), parts.policy.mode, typed):
        _set_mode(parts, host, Mode(name))


async def _plan(runner: Runner, host: Host, task: str) -> Prepared | None:
    parts = runner.parts
    is_planning = parts.policy.mode is Mode.PLAN
    if task == "exit" or (is_planning and not task):
        _set_mode(parts, host, parts.mode_before_plan if is_planning else parts.policy.mode)
        return None
    _set_mode(parts, host, Mode.PLAN)
    return Prepared(task) if task else None


def _set_mode(parts: Parts, host: Host, mode: Mode) -> None:
    parts.set_mode(mode)
    host.say(f"The approval mode is {mode}.")


async def _permissions(runner: Runner, host: Host, argument: str) -> None:
    parts = runner.parts
    verb, *rest = option(argument, "add")[1].split(maxsplit=1) or [""]
    is_for_project, rule = option("".join(rest), "--project")
    if argument in ("", "list"):
        rows = ((name, rule) for name in LISTS for rule in _rules(parts, name))
        host.say(table(rows) or f"There are no rules. {USAGE}")
    elif verb in LISTS and rule:
        file = _project_settings(parts) if is_for_project else user_settings()
        _add(parts, file, verb, rule)
        host.say(f"Added to {verb}, in {file}.")
        if is_for_project and verb == "allow" and not parts.config.is_trusted:
            host.warn("Later conversations will use it only if you trust this folder (/trust).")
    elif verb == "remove" and rule:
        _remove(parts, rule)
        host.say(f"Removed {rule}.")
    else:
        raise InputError(USAGE)


def _add(parts: Parts, file: Path, name: str, rule: str) -> None:
    rules = _rules(parts, name)
    Rules(
        [rule], rules.root, is_restriction=rules.is_restriction
    )  # a saved typo would stop the next start
    save_setting(file, f"permissions.{name}", [*dict.fromkeys([*_written(file, name), rule])])
    rules.add([rule])


def _remove(parts: Parts, rule: str) -> None:
    if not (names := [name for name in LISTS if rule in _rules(parts, name)]):
        raise InputError(f"There is no rule {rule}. /permissions lists them.")
    for file in (user_settings(), _project_settings(parts)):
        for name in names:
            written = _written(file, name)
            if (kept := [other for other in written if other.strip() != rule]) != written:
                save_setting(file, f"permissions.{name}", kept)
    left = config_for(parts.options).settings.permissions
    if any(rule == other.strip() for name in names for other in getattr(left, name)):
        raise InputError(f"{rule} stays: a flag, or a file that is not Vivace's own, sets it.")
    for name in names:
        _rules(parts, name).remove(rule)


def _rules(parts: Parts, name: str) -> Rules:
    rules: Rules = getattr(parts.policy.rules, name)
    return rules


def _written(file: Path, name: str) -> list[str]:
    rules = (read_object(file).get("permissions") or {}).get(name) or []
    return [rules] if isinstance(rules, str) else list(rules)


def _project_settings(parts: Parts) -> Path:
    return parts.config.folder / places.VIVACE / places.SETTINGS


async def _trust(runner: Runner, host: Host, _: str) -> None:
    config = runner.parts.config
    grants = [f"  {grant.description}" for grant in project_grants(config.folder)]
    status = f"{config.folder} is {'' if config.is_trusted else 'not '}trusted."
    host.say("\n".join([f"{status} Its own files ask for:", *grants]) if grants else status)
    if (chosen := await host.choose("Do you trust this folder?", ["No", "Yes"])) is not None:
        remember_trust(config.folder, chosen == 1)
        is_new = (chosen == 1) != config.is_trusted
        change = "Saved. It takes effect when Vivace next starts."
        host.say(change if is_new else f"It stays {'trusted' if chosen else 'untrusted'}.")
