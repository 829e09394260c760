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
    lasting_rules: tuple[str, ...] = ()  # rules that would too, and are narrow enough to save
    is_plain_edit: bool = False  # allowing all edits in the workspace would avoid it
    subject: str = ""  # the command or file, if the reason only says that it is run or changed
    parts: tuple[str, ...] = ()  # each of the reasons, where `reason` joins several

    @property
    def reasons(self) -> tuple[str, ...]:
        return self.parts or (self.reason,)


class Gate(Protocol):
    """Decides whether a call may run."""

    def judge(self, access: Access) -> Verdict: ...

    def targets(self, access: Access) -> set[Path]:
        """Returns the files and folders that an access leads to now, with links resolved."""


def strictest(verdicts: Iterable[Verdict | None]) -> Verdict:
    """Combines verdicts into the strictest.

    A question has the reasons of them all, and suggests only what would settle them all.
    """
    given = [verdict for verdict in verdicts if verdict]
    worst = max(given, key=lambda verdict: verdict.decision, default=Verdict(Decision.ALLOW))
    if worst.decision is not Decision.ASK:
        return worst
    asks = [verdict for verdict in given if verdict.decision is Decision.ASK]
    reasons = _from_each([verdict.reasons for verdict in asks])
    return Verdict(
        Decision.ASK,
        "; ".join(reasons),
        _from_each([verdict.rules for verdict in asks]),
        _from_each([verdict.lasting_rules for verdict in asks]),
        all(verdict.is_plain_edit for verdict in asks),
        worst.subject if len(reasons) == 1 else "",
        reasons,
    )


def _from_each(groups: list[tuple[str, ...]]) -> tuple[str, ...]:
    """Returns the items of all the groups, once each, or none if any group is empty."""
    return tuple(dict.fromkeys(item for group in groups for item in group)) if all(groups) else ()
