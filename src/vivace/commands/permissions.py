"""Commands for the approval mode, the permission rules and folder trust."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from vivace.commands.trust import ask_trust
from vivace.config import places
from vivace.config.grants import project_grants
from vivace.config.load import Config
from vivace.config.save import change_setting, user_settings
from vivace.core.errors import InputError
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.permissions.rules import Rules
from vivace.permissions.trust import may_share_dotenv
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import option, pick, table
from vivace.runtime.options import config_for
from vivace.session.session import Session
from vivace.workspace.reading import read_object

LISTS = ("allow", "ask", "deny")
USAGE = "Write /permissions allow|ask|deny [--project] RULE, or /permissions remove RULE."


def commands(session: Session) -> Iterator[Command]:
    yield Command(
        "approval-mode",
        "Choose what needs approval",
        partial(_mode, session.policy),
        hint="[mode]",
        choices=lambda: Mode,
    )
    yield Command(
        "permissions",
        "List, add or remove rules",
        partial(_permissions, session),
        hint="[action RULE]",
        choices=lambda: (*LISTS, "remove"),
    )
    yield Command(
        "trust", "Trust this folder, or stop trusting it", partial(_trust, session.config)
    )


async def _mode(policy: Policy, host: Host, typed: str) -> None:
    if name := await pick(host, "approval mode", list(Mode), policy.mode, typed):
        policy.set_mode(Mode(name))
        host.say(f"The approval mode is {name}.")


async def _permissions(session: Session, host: Host, argument: str) -> None:
    verb, *rest = option(argument, "add")[1].split(maxsplit=1) or [""]
    is_for_project, rule = option("".join(rest), "--project")
    if argument in ("", "list"):
        rows = ((name, rule) for name in LISTS for rule in _rules(session.policy, name))
        host.say(table(rows) or f"There are no rules. {USAGE}")
    elif verb in LISTS and rule:
        file = _project_settings(session.config) if is_for_project else user_settings()
        _add(session.policy, file, verb, rule)
        host.say(f"Added to {verb}, in {file}.")
        added = [one for one in _rules(session.policy, verb).parsed() if one.text == rule.strip()]
        for warning in session.rule_warnings(added):
            host.warn(warning)
        if is_for_project and verb == "allow" and not session.config.is_trusted:
            host.warn("Later conversations will use it only if you trust this folder (/trust).")
    elif verb == "remove" and rule:
        _remove(session, rule)
        host.say(f"Removed {rule}.")
    else:
        raise InputError(USAGE)


def _add(policy: Policy, file: Path, name: str, rule: str) -> None:
    rules = _rules(policy, name)
    # Parsed before it is saved, since a saved typo would stop the next start.
    Rules([rule], rules.root, is_restriction=rules.is_restriction)
    change_setting(
        file, f"permissions.{name}", lambda: [*dict.fromkeys([*_saved_rules(file, name), rule])]
    )
    rules.add([rule])


def _remove(session: Session, rule: str) -> None:
    if not (names := [name for name in LISTS if rule in _rules(session.policy, name)]):
        raise InputError(f"There is no rule {rule}. /permissions lists them.")
    for file in (user_settings(), _project_settings(session.config)):
        for name in names:
            if rule in map(str.strip, _saved_rules(file, name)):
                change_setting(file, f"permissions.{name}", partial(_without, file, name, rule))
    left = config_for(session.options).settings.permissions
    if any(rule == other.strip() for name in names for other in getattr(left, name)):
        raise InputError(
            f"{rule} stays: it is set by a flag, or in a file that Vivace does not edit."
        )
    for name in names:
        _rules(session.policy, name).remove(rule)


def _without(file: Path, name: str, rule: str) -> list[str]:
    return [other for other in _saved_rules(file, name) if other.strip() != rule]


def _rules(policy: Policy, name: str) -> Rules:
    rules: Rules = getattr(policy.rules, name)
    return rules


def _saved_rules(file: Path, name: str) -> list[str]:
    rules = (read_object(file).get("permissions") or {}).get(name) or []
    return [rules] if isinstance(rules, str) else list(rules)


def _project_settings(config: Config) -> Path:
    return config.folder / places.VIVACE / places.SETTINGS


async def _trust(config: Config, host: Host, _: str) -> None:
    grants = [f"  {grant.description}" for grant in project_grants(config.folder)]
    status = f"{config.folder} is {'' if config.is_trusted else 'not '}trusted."
    host.say("\n".join([f"{status} Its own files ask for:", *grants]) if grants else status)
    before = config.is_trusted, may_share_dotenv(config.folder)
    if (is_trusted := await ask_trust(config.folder, host, "No")) is not None:
        is_new = (is_trusted, may_share_dotenv(config.folder)) != before
        change = "Saved. It takes effect when Vivace next starts."
        host.say(change if is_new else f"It stays {'trusted' if is_trusted else 'untrusted'}.")
