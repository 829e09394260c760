"""Finds the deny and ask rules of other agents that do not hold. This runs at every start."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

from vivace.config.load import Config
from vivace.importing.claude_rules import rule_items
from vivace.importing.codex_rules import may_restrict
from vivace.importing.codex_rules import rule_items as codex_rule_items
from vivace.importing.items import Item, readable
from vivace.importing.sources import Source
from vivace.importing.tools import TOOLS
from vivace.permissions.rules import EXACT, Rule, Rules
from vivace.workspace.reading import read_object, read_text


def missing_restrictions(config: Config, sources: Sequence[Source]) -> list[Item]:
    """Returns the first rule of each file that does not hold, and reads that file no further."""
    own = config.settings.permissions

    @cache
    def rules_for(is_ask: bool) -> Rules:
        return Rules(own.deny + own.ask * is_ask, config.folder, is_restriction=True)

    def is_missing(item: Item) -> bool:
        return bool(item.limits) and not _holds(item, rules_for(item.kind == "ask"))

    found = (filter(is_missing, readable(one, "the file", _read(one))) for one in sources)
    return [item for items in found for item in islice(items, 1)]


def _read(source: Source) -> Iterator[Item]:
    if source.format != "rules":
        yield from rule_items(source, read_object(source.path), "deny", "ask")
    elif may_restrict(text := read_text(source.path)):
        yield from codex_rule_items(source, text)


def _holds(item: Item, own: Rules) -> bool:
    if item.refusal:  # only a rule for the whole tool can stand in for it
        tools = (TOOLS.get(name, name) for name in item.limits)
        return all(any(not rule.specifier for rule in own.on(tool)) for tool in tools)
    if item.value[0] in own:
        return True
    theirs = Rule(item.value[0], own.root, is_restriction=True)
    return all(any(_covers(rule, theirs) for rule in own.on(tool)) for tool in theirs.tools)


def _covers(rule: Rule, theirs: Rule) -> bool:
    """Whether a rule covers all that another does. Their wildcards are taken for plain text."""
    specifier = theirs.specifier.removeprefix(EXACT)
    if not rule.specifier or rule.specifier == theirs.specifier:
        return True
    if not specifier or rule.is_exact:
        return False
    if theirs.group == "shell":
        return rule.covers_command(specifier.replace(":*", " *"))
    return theirs.text.startswith("WebFetch") and rule.covers_host(specifier)
