"""The rule lookups that the checks of files, commands and other calls share."""

from collections.abc import Callable

from vivace.core.gate import Decision, Verdict
from vivace.permissions.rules import Rule, Rules, ToolRef

ALLOWED = Verdict(Decision.ALLOW)

RuleTest = Callable[[Rule], bool]


class RuleBook:
    """The allow, ask and deny rules of a conversation."""

    def __init__(self, allow: Rules, ask: Rules, deny: Rules) -> None:
        self.allow, self.ask, self.deny = allow, ask, deny

    def restriction(self, tool: ToolRef, covers: RuleTest) -> Verdict | None:
        """Returns the verdict of the first deny rule, or else ask rule, that covers the call."""
        if rule := next(filter(covers, self.deny.on(*tool)), None):
            return Verdict(Decision.DENY, f"the rule {rule.text} denies it")
        if rule := next(filter(covers, self.ask.on(*tool)), None):
            return ask(f"the rule {rule.text} requires approval")
        return None

    def ask_if_restricted(self, tool: ToolRef, may_cover: RuleTest) -> Verdict | None:
        """Asks if a deny or ask rule might cover the call."""
        rule = next(filter(may_cover, self.restrictions(tool)), None)
        return ask(f"the rule {rule.text} may cover it") if rule else None

    def restrictions(self, tool: ToolRef) -> list[Rule]:
        return self.deny.on(*tool) + self.ask.on(*tool)

    def allows(self, tool: ToolRef, covers: RuleTest) -> bool:
        return any(map(covers, self.allow.on(*tool)))


def ask(reason: str, rule: str | None = None, *, may_last: bool = True) -> Verdict:
    """Returns a question. `rule` would avoid it, and with `may_last` it may be saved."""
    rules = (rule,) if rule else ()
    return Verdict(Decision.ASK, reason, rules, rules if may_last else ())
