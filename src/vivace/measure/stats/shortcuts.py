"""Totals what each shortcut saved, and what its attachments cost."""

from collections import defaultdict

from msgspec import Struct

from vivace.core.events import FINAL_SHORTCUTS
from vivace.store.decisions import ShortcutEntry, TurnRecord


class ShortcutUse(Struct):
    """One shortcut's totals, as `--json` gives them."""

    taken: int = 0
    saved_rounds: int = 0
    saved_s: float = 0
    attached_tokens: int = 0
    prefill_s: float = 0
    files: int = 0
    files_used: int = 0
    files_read_again: int = 0

    def add_saving(self, entry: ShortcutEntry, rounds: int) -> None:
        self.saved_rounds += rounds
        self.saved_s = round(self.saved_s + rounds * entry.saved_ms_est / 1000, 4)

    def add_cost(self, entry: ShortcutEntry) -> None:
        self.attached_tokens += entry.tokens
        self.prefill_s = round(self.prefill_s + entry.prefill_ms_est / 1000, 4)
        self.files += entry.files
        self.files_used += entry.files_used
        self.files_read_again += entry.files_read_again


class ShortcutTotals:
    def __init__(self) -> None:
        self.uses = defaultdict[str, ShortcutUse](ShortcutUse)
        self._endings: dict[str, ShortcutEntry] = {}  # what ended a conversation's last turn

    def add(self, turn: TurnRecord) -> None:
        ending = self._endings.pop(turn.conversation_id, None)
        if ending and turn.asks_for_more:  # so the round took place after all
            self.uses[ending.name].add_saving(ending, -1)
        for entry in (entry for entry in turn.shortcuts if entry.is_taken):
            use = self.uses[entry.name]
            use.taken += 1
            use.add_cost(entry)
            if entry.saved_round:
                use.add_saving(entry, 1)
                if entry.name in FINAL_SHORTCUTS:
                    self._endings[turn.conversation_id] = entry
