"""What a hook may answer, and how the answers of several become one."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from vivace.core.gate import Decision
from vivace.core.messages import Json, paragraphs
from vivace.runtime.hooks import HookOutcome

NO_REASON = "no reason was given"


class HookError(Exception):
    """A hook failed to answer. The message completes a sentence that begins with its name."""


class Approval(Struct, frozen=True, rename="camel"):
    behavior: Literal["allow", "deny"] | None = None
    updated_input: Json | None = None
    message: str | None = None
    interrupt: bool | None = None


class Specific(Struct, frozen=True, rename="camel"):
    additional_context: str | None = None
    permission_decision: Literal["allow", "deny", "ask"] | None = None
    permission_decision_reason: str | None = None
    updated_input: Json | None = None
    decision: Approval | None = None


class Reply(Struct, frozen=True, rename="camel"):
    goes_on: bool | None = msgspec.field(default=None, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: Literal["allow", "approve", "deny", "block", "ask"] | None = None
    reason: str | None = None
    hook_specific_output: Specific | None = None

    def outcome(self) -> HookOutcome:
        own = self.hook_specific_output or Specific()
        approval = own.decision or Approval()
        words = (self.decision, own.permission_decision, approval.behavior)
        ends_turn = self.goes_on is False or bool(approval.interrupt and "deny" in words)
        # A top-level "allow" only means that the hook has no objection.
        permission = Decision.ALLOW if "allow" in words[1:] else None
        if ends_turn or "deny" in words or "block" in words:
            permission = Decision.DENY
        elif "ask" in words:
            permission = Decision.ASK
        reason = own.permission_decision_reason or approval.message or self.reason
        return HookOutcome(
            permission is Decision.DENY,
            reason or self.stop_reason or NO_REASON,
            own.additional_context or "",
            ends_turn,
            permission,
            approval.updated_input or own.updated_input,
        )


class Answer(Struct, frozen=True):
    """All that one run of a hook said. Each problem completes a sentence, as a HookError does."""

    replies: Sequence[Reply] = ()
    problems: Sequence[str] = ()


def combined(outcomes: Sequence[HookOutcome]) -> HookOutcome:
    """Merges outcomes: the strictest decision wins, and the last changed input."""
    permission = max((o.permission for o in outcomes if o.permission is not None), default=None)
    reasons = [o.reason for o in outcomes if permission and o.permission is permission]
    return HookOutcome(
        permission is Decision.DENY,
        "\n".join(dict.fromkeys(reasons)),
        paragraphs(*(o.context for o in outcomes)),
        any(o.ends_turn for o in outcomes),
        permission,
        next((o.changed_input for o in reversed(outcomes) if o.changed_input), None),
    )
