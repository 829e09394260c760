"""The interface through which the loop checks permissions."""

from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from vivace.core.tool import Access


class Decision(IntEnum):
    """Whether a call may run, ordered from least to most strict."""

    ALLOW = 0
    ASK = 1
    DENY = 2


class Verdict(Struct, frozen=True):
    """A decision and the reason for it."""

    decision: Decision
    reason: str = ""
    rules: tuple[str, ...] = ()  # allow rules to suggest, which would avoid this question


class Gate(Protocol):
    """Decides whether a call may run."""

    def judge(self, access: Access) -> Verdict: ...

    def targets(self, access: Access) -> set[Path]:
        """Returns the files and folders that an access leads to now, with links resolved."""

    def allow(self, rules: Iterable[str]) -> None:
        """Adds allow rules for the rest of the conversation."""


def strictest(verdicts: Iterable[Verdict | None]) -> Verdict:
    """Combines verdicts into the strictest. It suggests rules only if they cover every question."""
    given = [verdict for verdict in verdicts if verdict]
    worst = max(given, key=lambda verdict: verdict.decision, default=Verdict(Decision.ALLOW))
    offers = [verdict.rules for verdict in given if verdict.decision is worst.decision]
    rules = dict.fromkeys(rule for offer in offers for rule in offer) if all(offers) else ()
    return Verdict(worst.decision, worst.reason, tuple(rules))
