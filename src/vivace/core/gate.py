"""The permission check, as the loop sees it."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Protocol

from msgspec import Struct

from vivace.core.tool import Access


class Decision(IntEnum):
    """In order of strictness."""

    ALLOW = 0
    ASK = 1
    DENY = 2


class Verdict(Struct, frozen=True):
    decision: Decision
    reason: str = ""
    rules: tuple[str, ...] = ()  # allow rules that would make asking needless, if any would


class Gate(Protocol):
    def judge(self, access: Access) -> Verdict: ...

    def allow(self, rules: Iterable[str]) -> None:
        """Adds allow rules for the rest of the conversation."""


def judge_all(gate: Gate, accesses: Iterable[Access]) -> Verdict:
    """The strictest verdict, with the rules of every access that shares it."""
    verdicts = [gate.judge(access) for access in accesses]
    worst = max(verdicts, key=lambda v: v.decision, default=Verdict(Decision.ALLOW))
    rules = (rule for v in verdicts if v.decision is worst.decision for rule in v.rules)
    return Verdict(worst.decision, worst.reason, tuple(dict.fromkeys(rules)))
