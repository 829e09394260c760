"""Decides whether a key goes to the open dialog or to the input. No other code answers a dialog."""

import asyncio
from collections.abc import Callable

from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys

from vivace.frontends.terminal.dialogs.dialog import Dialog
from vivace.frontends.terminal.dialogs.pause import TypingPause

# How long an answer waits for a further key, which shows that it began a message or was held.
NUMBER_S, ENTER_S = 0.35, 0.1
ENTER = (Keys.Enter, Keys.ControlJ)
CANCEL = (Keys.Escape, Keys.ControlC, Keys.ControlD)
ERASES: dict[Keys | str, str] = {Keys.Backspace: ".", Keys.ControlW: r"\S* *", Keys.ControlU: ".*"}
STEPS: dict[Keys | str, int] = {
    **dict.fromkeys((Keys.Up, Keys.ControlP, Keys.BackTab), -1),
    **dict.fromkeys((Keys.Down, Keys.ControlN, Keys.Tab), 1),
}


class Focus:
    """Shows one dialog at a time, and gives it only the keys that are meant for it."""

    def __init__(self, has_draft: Callable[[], bool], on_change: Callable[[], None]) -> None:
        self.dialog: Dialog | None = None
        self.is_on_dialog = False
        self.waiting = 0  # dialogs that will open at the user's next pause
        self.lock, self.pause = asyncio.Lock(), TypingPause()
        self._has_draft, self._on_change = has_draft, on_change
        self._is_drawn = False
        self._was_on_dialog = False  # so that the next step of a dialogue needs no second Ctrl+T
        self._pending: list[KeyPress] = []  # an answer that does not count yet
        self._timer: asyncio.TimerHandle | None = None

    async def wait_to_interrupt(self) -> None:
        """Waits until a dialog that the user did not ask for may open."""
        self.waiting += 1
        try:
            await self.pause.wait(self.lock.locked)
        finally:
            self.waiting -= 1
            self._on_change()
        self._was_on_dialog = False

    async def show(self, dialog: Dialog) -> bool:
        """Returns whether the user accepted the dialog."""
        async with self.lock:
            self.dialog, self._is_drawn = dialog, False
            self._on_change()
            try:
                return await dialog.is_accepted
            finally:
                self._take_pending()
                self.dialog, self._was_on_dialog = None, self.is_on_dialog
                self._move(to_dialog=False)

    def on_draw(self) -> None:
        """Gives a new dialog the keys as it is first drawn, unless the user is writing."""
        if self.dialog and not self._is_drawn:
            self._is_drawn = True
            self._move(to_dialog=self._was_on_dialog or not self._has_draft())

    def on_draft_changed(self) -> None:
        """Follows the draft as it is written or deleted. Sending it leaves the keys in place."""
        self._was_on_dialog = False
        if self.dialog and self._is_drawn:
            self._take_pending()
            self._move(to_dialog=not self._has_draft())

    def bindings(self) -> KeyBindings:
        keys = KeyBindings()
        is_on_dialog = Condition(lambda: self.is_on_dialog)
        is_waiting = Condition(lambda: bool(self.dialog and self._is_drawn)) & ~is_on_dialog
        for key in (Keys.Any, Keys.BracketedPaste):
            keys.add(key, eager=True, filter=is_on_dialog)(self._on_key)
        keys.add("c-c", eager=True, filter=is_waiting)(self._on_key)
        # Not Tab, since Tab and Enter is also how a path is completed.
        keys.add("c-t", eager=True, filter=is_waiting & ~is_searching)(
            lambda _: self._move(to_dialog=True, is_deliberate=True)
        )
        return keys

    def _on_key(self, event: KeyPressEvent) -> None:
        assert self.dialog
        dialog, press, pending = self.dialog, event.key_sequence[0], self._take_pending()
        is_text = press.key is Keys.BracketedPaste or not isinstance(press.key, Keys)
        if press.key in CANCEL:
            dialog.close(False)
        elif press.key in ENTER:
            is_repeated = any(earlier.key in ENTER for earlier in pending)
            if not is_repeated and (dialog.is_touched or self.pause.has_lasted):
                self._answer_after(ENTER_S, dialog, [*pending, press])
            dialog.is_touched = False
        elif not pending and dialog.select(press.key):
            self._answer_after(NUMBER_S, dialog, [press])
        elif is_text and dialog.is_numbered:
            dialog.selected = 0
            self._move(to_dialog=False)
            event.key_processor.feed_multiple([*pending, press], first=True)
        elif is_text:
            dialog.type(press.data)
        elif press.key in ERASES:
            dialog.erase(ERASES[press.key])
        elif press.key in STEPS:
            dialog.move(STEPS[press.key])

    def _answer_after(self, seconds: float, dialog: Dialog, presses: list[KeyPress]) -> None:
        self._pending = presses
        self._timer = asyncio.get_running_loop().call_later(seconds, self._answer, dialog)

    def _answer(self, dialog: Dialog) -> None:
        self._take_pending()
        dialog.close(True)

    def _take_pending(self) -> list[KeyPress]:
        if self._timer:
            self._timer.cancel()
        pending, self._pending = self._pending, []
        return pending

    def _move(self, *, to_dialog: bool, is_deliberate: bool = False) -> None:
        self.is_on_dialog = to_dialog
        if self.dialog:
            self.dialog.is_touched = is_deliberate
        self._on_change()
