"""Keeps the sound edits of a failed call, so that the model need resend only the others."""

from itertools import count
from weakref import WeakKeyDictionary

from vivace.core.history import History
from vivace.core.messages import Json, UserMessage
from vivace.core.text import counted
from vivace.core.tool import ToolError


class Held:
    """The edits of a failed call, and the positions of those that failed."""

    def __init__(self, edits: list[Json], failed: list[int]) -> None:
        self.edits, self.failed = edits, failed

    @property
    def sound(self) -> list[Json]:
        return [edit for at, edit in enumerate(self.edits) if at not in self.failed]

    def corrected(self, corrections: list[Json]) -> list[Json]:
        """The edits with the corrections in the places of the failed. The last takes any more."""
        places = {at: corrections[n : n + 1] for n, at in enumerate(self.failed)}
        places[self.failed[-1]] = corrections[len(self.failed) - 1 :]
        return [edit for at, own in enumerate(self.edits) for edit in places.get(at, [own])]


class HeldEdits:
    """Held edits by number. They last until the user's next message."""

    def __init__(self) -> None:
        self._numbers = count(1)
        # Subagents share their parent's tools, but each has its own history.
        self._held: WeakKeyDictionary[History, tuple[UserMessage | None, dict[int, Held]]]
        self._held = WeakKeyDictionary()

    def hold(self, history: History, held: Held) -> str:
        """Keeps the edits, and returns the sentence that tells the model how to use them."""
        self._current(history)[number := next(self._numbers)] = held
        return (
            f"Held: {counted(len(held.sound), 'other edit')}. Do not retype them. Call edit with "
            f'"held": {number} and only the corrected {counted(len(held.failed), "edit")}, in '
            "order, and all are made together."
        )

    def get(self, history: History, number: int) -> Held:
        if (held := self._current(history).get(number)) is None:
            message = f"No edits are held as {number}. Send all of them, and leave out held."
            raise ToolError("not_held", message)
        return held

    def drop(self, history: History, number: int) -> None:
        self._current(history).pop(number, None)

    def note_after(self, history: History, made: list[Json]) -> str:
        """Warns of held edits that the model may wrongly think were made with these."""
        paths, notes = {edit["file_path"] for edit in made}, []
        for number, held in list(self._current(history).items()):
            left = [edit for edit in held.sound if edit not in made]
            if len(left) < len(held.sound):  # resent, so `held` would make them a second time
                self.drop(history, number)
            if left and any(held.edits[at]["file_path"] in paths for at in held.failed):
                notes.append(f"Not made by this call: {counted(len(left), 'held edit')}.")
        return " ".join(notes)

    def _current(self, history: History) -> dict[int, Held]:
        prompt = next((m for m in reversed(history.messages) if isinstance(m, UserMessage)), None)
        if history not in self._held or self._held[history][0] is not prompt:
            self._held[history] = prompt, {}
        return self._held[history][1]
