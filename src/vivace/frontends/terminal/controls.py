"""The key bindings of the input, and their actions."""

import asyncio
import time
from collections.abc import Coroutine
from pathlib import Path

from prompt_toolkit.filters import (
    Condition,
    is_searching,
    vi_insert_mode,
    vi_mode,
    vi_navigation_mode,
)
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import (
    ConditionalKeyBindings,
    KeyBindings,
    KeyBindingsBase,
    merge_key_bindings,
)
from prompt_toolkit.keys import Keys

from vivace.commands.dispatch import command_line, submit
from vivace.core.errors import VivaceError
from vivace.core.states import State
from vivace.frontends.terminal.host import TerminalHost
from vivace.frontends.terminal.input.menu import Menu
from vivace.permissions.modes import Mode
from vivace.session.session import Session

DOUBLE_PRESS_S = 1.5
# Shift+Enter and Ctrl+Enter, in xterm's and in kitty's form.
NEWLINES = ("\x1b[27;2;13~", "\x1b[27;5;13~", "\x1b[13;2u", "\x1b[13;5u")
KEY_HELP = """\
Enter        send; during a turn, steer it; after a skip, ask for the summary
Ctrl+Q       queue for the next turn (Up takes it back)
Ctrl+J       new line (also Shift+Enter, Alt+Enter, or \\ and Enter)
Esc          stop the turn; twice: clear the input, or rewind
Shift+Tab    next approval mode
Ctrl+T       answer a question that came while you were writing
Ctrl+B       move the running command to the background
Ctrl+O       open or close the full view: all output, thoughts and subagents
Ctrl+Y       try a failed turn again
Ctrl+R       search the history
Ctrl+X       write in your editor
Ctrl+L       clear the screen
Ctrl+C       stop; twice: leave (also Ctrl+D)
/ @ !        a command, a file, a shell line"""


class Controls:
    def __init__(self, session: Session, host: TerminalHost) -> None:
        self.session, self.host, self.screen = session, host, host.screen
        self.runner, self.policy = session.runner, session.policy
        self.editor, self.buffer = self.screen.editor, self.screen.editor.buffer
        self.menu = self.screen.menu = Menu(session, self.buffer)
        self.screen.key_help = KEY_HELP
        self.screen.app.key_processor.before_key_press += lambda _: self.menu.before_key()
        self.screen.app.key_processor.after_key_press += lambda _: self.menu.after_key()
        self._pressed = "", 0.0
        self._commands: set[asyncio.Task[None]] = set()

    def bindings(self) -> KeyBindingsBase:
        ANSI_SEQUENCES.update(dict.fromkeys(NEWLINES, Keys.ControlJ))
        keys = KeyBindings()
        is_empty = Condition(lambda: not self.buffer.text)
        is_busy = Condition(lambda: self.runner.state is not State.IDLE)
        for key, action in {
            "enter": self._enter,
            "c-q": lambda: self._send(is_queued=True),
            "c-j": lambda: self.buffer.insert_text("\n"),
            "tab": self._complete,
            "s-tab": self._next_mode,
            "c-x": lambda: self._start(self._open_external_editor()),
            "c-c": self._interrupt,
            "c-z": self.buffer.undo,
        }.items():
            keys.add(key, eager=True, save_before=lambda _: False)(lambda _, do=action: do())
        is_typing = ~vi_mode | vi_insert_mode
        keys.add("escape", "enter", filter=is_typing)(lambda _: self.buffer.insert_text("\n"))
        # In Vim's other modes, Esc goes back to the normal one.
        is_ours = ~vi_mode | vi_navigation_mode | (is_busy & is_empty)
        keys.add("escape", filter=is_ours, eager=vi_mode)(lambda _: self._escape())
        keys.add("escape", "escape", filter=~vi_mode)(lambda _: self._escape_twice())
        keys.add("c-d", filter=is_empty)(lambda _: self._leave_if_twice("Ctrl+D"))
        keys.add("c-y", filter=is_empty)(lambda _: self._retry())
        has_waiting = Condition(lambda: bool(self.runner.waiting))
        keys.add("up", filter=has_waiting)(lambda _: self.take_back())
        tasks = self.session.tool_context.tasks
        has_foreground = Condition(lambda: bool(tasks.foreground))
        keys.add("c-b", filter=has_foreground)(lambda _: tasks.background_all())
        keys.add(Keys.BracketedPaste)(lambda event: self._paste(event.data))
        keys.add("c-l")(lambda _: self.screen.clear())
        usual = ConditionalKeyBindings(keys, Condition(lambda: not self.menu.held_keys))
        both = merge_key_bindings([usual, self.menu.bindings()])
        return ConditionalKeyBindings(both, ~is_searching)

    def submit(self, text: str, *, typed: str | None = None, is_queued: bool = False) -> None:
        if text.strip() == "?":
            self.host.say(KEY_HELP)
        elif text.strip():
            if command_line(text, typed or text):
                self.screen.view.echo_command(text.strip())
            self._start(submit(self.session, self.host, text, typed=typed, is_queued=is_queued))

    def is_user_busy(self) -> bool:
        """Whether the user is writing, searching, answering or running a command."""
        is_in_dialog = self.screen.focus.lock.locked() or self.screen.app.layout.is_searching
        return bool(self.buffer.text or self._commands or is_in_dialog)

    def take_back(self) -> None:
        if waiting := self.runner.take_back():
            texts = (*(message.text for message in waiting), self.buffer.text)
            self.editor.replace("\n\n".join(filter(None, texts)))

    def _send(self, *, is_queued: bool = False) -> None:
        typed = self.buffer.text
        self.submit(self.editor.take(), typed=typed, is_queued=is_queued)

    def _enter(self) -> None:
        buffer = self.buffer
        if not self.menu.accept():
            return
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif buffer.text.strip():
            self._send()
        else:
            self.runner.summarize()

    def _complete(self) -> None:
        if self.menu.is_open:
            self.menu.complete()
        else:
            self.menu.open()

    def _next_mode(self) -> None:
        modes = list(Mode)
        self.policy.set_mode(modes[(modes.index(self.policy.mode) + 1) % len(modes)])

    def _stop(self) -> bool:
        """Stops the turn and any command. Returns whether there was anything to stop."""
        was_busy = self.runner.state is not State.IDLE or bool(self._commands)
        self.runner.cancel()
        for task in self._commands:
            task.cancel()
        return was_busy

    def _escape(self) -> None:
        if self.menu.is_open:
            self.menu.close()
        elif self.buffer.text == "?":
            self.buffer.reset()
        elif not self._stop() and self._is_double_press("Esc"):
            self._escape_twice()

    def _escape_twice(self) -> None:
        if self._stop():
            return
        if not self.editor.take():
            self.submit("/rewind")

    def _interrupt(self) -> None:
        if not self._stop():
            self.editor.take()
        self._leave_if_twice("Ctrl+C")

    def _leave_if_twice(self, key: str) -> None:
        if self._is_double_press(key):
            self.host.quit()
        elif self.screen.status:
            self.screen.status.show_hint(f"{key} again to leave", DOUBLE_PRESS_S)
            self.screen.redraw(DOUBLE_PRESS_S)

    def _is_double_press(self, key: str) -> bool:
        (last, at), now = self._pressed, time.monotonic()
        is_double = last == key and now - at < DOUBLE_PRESS_S
        self._pressed = "" if is_double else key, now
        return is_double

    def _retry(self) -> None:
        if not self.runner.continue_turn():
            self.host.warn("There is nothing to try again.")

    def _paste(self, text: str) -> None:
        try:
            self.editor.paste(text)
        except VivaceError as error:
            self.host.warn(str(error))

    async def _open_external_editor(self) -> None:
        from tempfile import TemporaryDirectory

        with TemporaryDirectory() as folder:
            file = Path(folder, "prompt.md")
            file.write_text(self.editor.text, "utf-8")
            await self.host.edit(file)
            self.editor.replace(file.read_text("utf-8-sig", "replace").rstrip("\n"))

    def _start(self, work: Coroutine[None, None, None]) -> None:
        async def reporting() -> None:
            try:
                await work
            except (VivaceError, OSError) as error:
                self.host.warn(str(error))
            finally:
                self.screen.redraw()

        task = self.screen.app.create_background_task(reporting())
        self._commands.add(task)
        task.add_done_callback(self._commands.discard)
