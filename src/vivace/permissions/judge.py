"""What the judges of files, commands and other calls have in common."""

from collections.abc import Callable

from vivace.core.gate import Decision, Verdict
from vivace.permissions.rules import Rule, Rules, ToolRef

ALLOWED = Verdict(Decision.ALLOW)

Test = Callable[[Rule], bool]


class RuleBook:
    def __init__(self, allow: Rules, ask: Rules, deny: Rules) -> None:
        self.allow, self.ask, self.deny = allow, ask, deny

    def guard(self, tool: ToolRef, covers: Test) -> Verdict | None:
        """What the first deny rule, or else ask rule, that covers the call says."""
        if rule := next(filter(covers, self.deny.on(*tool)), None):
            return Verdict(Decision.DENY, f"the rule {rule.text} denies it")
        if rule := next(filter(covers, self.ask.on(*tool)), None):
            return ask(f"the rule {rule.text} requires approval")
        return None

    def suspect(self, tool: ToolRef, may_cover: Test) -> Verdict | None:
        """Asks if a deny or ask rule might cover the call."""
        rule = next(filter(may_cover, self.guards(tool)), None)
        return ask(f"the rule {rule.text} may cover it") if rule else None

    def guards(self, tool: ToolRef) -> list[Rule]:
        return self.deny.on(*tool) + self.ask.on(*tool)

    def allows(self, tool: ToolRef, covers: Test) -> bool:
        return any(map(covers, self.allow.on(*tool)))


def ask(reason: str, rule: str | None = None) -> Verdict:
    return Verdict(Decision.ASK, reason, (rule,) if rule else ())
