"""Checks the rounds that shortcuts claim to have saved against the rest of the turn."""

from vivace.core import events
from vivace.core.tool import Kind


class Savings:
    """The claims of one turn that still stand. Only a round that did not happen is a saving."""

    def __init__(self) -> None:
        self._claims: list[events.ShortcutDecided] = []
        self._recheck: events.ShortcutDecided | None = None  # if no edit has followed it
        self._check: list[str] = []  # the words of that recheck's command

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.ShortcutDecided(name, is_taken=True) if name in events.FINAL_SHORTCUTS:
                self._claims.append(event)
            case events.ShortcutDecided("recheck", is_taken=True):
                self._claims.append(event)
                self._recheck, self._check = event, []
            case events.RoundStarted():  # so a Stop hook has reopened a turn that had ended
                self._claims = [c for c in self._claims if c.name not in events.FINAL_SHORTCUTS]
            case events.CallEnded() if self._recheck:
                self._after_recheck(event)

    def proven(self, outcome: events.Outcome) -> tuple[events.ShortcutDecided, ...]:
        """The claims that stand at the end. A turn that was cut short proves none."""
        return tuple(self._claims) if outcome in ("answered", "skipped") else ()

    def _after_recheck(self, call: events.CallEnded) -> None:
        if not self._check:  # this is the recheck's own call
            self._check = call.title.split()
        elif call.kind is Kind.EDIT and not call.result.error:
            self._recheck = None  # from here on, the check has something new to test
        elif call.title.split() == self._check:
            self._claims = [claim for claim in self._claims if claim is not self._recheck]
