"""Commands for the approval mode, the permission rules and folder trust."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from vivace.commands.trust import ask_trust
from vivace.config import places
from vivace.config.grants import project_grants
from vivace.config.load import Config
from vivace.config.project_rules import anchored
from vivace.config.save import user_settings
from vivace.core.errors import InputError
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.permissions.rules import Rules
from vivace.permissions.saved_rules import RuleFile
from vivace.permissions.trust import may_share_dotenv
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import option, pick, table
from vivace.runtime.options import config_for
from vivace.session.session import Session

LISTS = ("allow", "ask", "deny")
USAGE = "Write /permissions allow|ask|deny [--project] RULE, or /permissions remove [RULE]."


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
        host.say(_listing(session) or f"There are no rules. {USAGE}")
    elif verb in LISTS and rule:
        file = _project_file(session.config) if is_for_project else RuleFile(user_settings())
        _add(session, file, verb, rule)
        host.say(f"Added to {verb}, in {file.path}.")
        added = [one for one in _rules(session.policy, verb).parsed() if one.text == rule.strip()]
        for warning in session.rule_warnings(added):
            host.warn(warning)
        if is_for_project and verb == "allow" and not session.config.is_trusted:
            host.warn("Later conversations will use it only if you trust this folder (/trust).")
    elif verb == "remove":
        if rule := rule or await _pick_rule(session.policy, host):
            _remove(session, rule)
            host.say(f"Removed {rule}.")
    else:
        raise InputError(USAGE)


def _listing(session: Session) -> str:
    """Lists the rules in force, each under the place that it comes from."""
    config = config_for(session.options)
    personal = RuleFile.personal(places.project_root(config.folder))
    origins: dict[str, list[tuple[str, str]]] = {}
    for name in LISTS:
        sources = _sources(config, name)
        for rule in _rules(session.policy, name):
            if name == "allow" and rule in session.approvals.conversation_rules:
                origin = "Until you leave this conversation"
            elif rule not in sources:
                origin = "For this run"
            elif sources[rule] == str(personal.path):
                origin = f"Always in this project, saved in {personal}"
            else:
                origin = f"From {sources[rule]}"
            origins.setdefault(origin, []).append((f"  {name}", rule))
    return "\n".join(f"{origin}:\n{table(rows)}" for origin, rows in origins.items())


def _sources(config: Config, name: str) -> dict[str, str]:
    """Returns, for each rule of one list in the settings, the last source that has it."""
    entries = (entry for entry in config.entries if entry.key.name == f"permissions.{name}")
    return {rule.strip(): entry.source for entry in entries for rule in entry.value(config.env)}


def _add(session: Session, file: RuleFile, name: str, rule: str) -> None:
    rules = _rules(session.policy, name)
    # Parsed before it is saved, since a saved typo would stop the next start.
    Rules([rule], rules.root, is_restriction=rules.is_restriction)
    file.add(name, [rule])
    rules.add([rule])
    if name == "allow":
        session.approvals.conversation_rules.discard(rule.strip())


async def _pick_rule(policy: Policy, host: Host) -> str:
    if not (rules := [(name, rule) for name in LISTS for rule in _rules(policy, name)]):
        raise InputError("There are no rules.")
    chosen = await host.choose("Remove which rule?", [f"{name:5}  {rule}" for name, rule in rules])
    if chosen is None:
        host.say(f"Nothing was removed. {USAGE}")
    return "" if chosen is None else rules[chosen][1]


def _remove(session: Session, rule: str) -> None:
    if not (names := [name for name in LISTS if rule in _rules(session.policy, name)]):
        raise InputError(f"There is no rule {rule}. /permissions lists them.")
    config = session.config
    files = RuleFile(user_settings()), _project_file(config), RuleFile.personal(config.folder)
    for file, name in product(files, names):
        file.remove(name, rule)
    if (root := places.project_root(config.folder)) != config.folder:
        file = RuleFile.personal(root)
        for name in names:
            for written in file.rules(name):
                if anchored(written, root).strip() == rule:
                    file.remove(name, written.strip())
    left = config_for(session.options)
    if any(rule in _sources(left, name) for name in names):
        raise InputError(
            f"{rule} stays: it is set by a flag, or in a file that Vivace does not edit."
        )
    for name in names:
        _rules(session.policy, name).remove(rule)
    session.approvals.conversation_rules.discard(rule)


def _rules(policy: Policy, name: str) -> Rules:
    rules: Rules = getattr(policy.rules, name)
    return rules


def _project_file(config: Config) -> RuleFile:
    return RuleFile(config.folder / places.VIVACE / places.SETTINGS)


async def _trust(config: Config, host: Host, _: str) -> None:
    grants = [f"  {grant.description}" for grant in project_grants(config.folder)]
    status = f"{config.folder} is {'' if config.is_trusted else 'not '}trusted."
    host.say("\n".join([f"{status} Its own files ask for:", *grants]) if grants else status)
    before = config.is_trusted, may_share_dotenv(config.folder)
    if (is_trusted := await ask_trust(config.folder, host, "No")) is not None:
        is_new = (is_trusted, may_share_dotenv(config.folder)) != before
        change = "Saved. It takes effect when Vivace next starts."
        host.say(change if is_new else f"It stays {'trusted' if is_trusted else 'untrusted'}.")
