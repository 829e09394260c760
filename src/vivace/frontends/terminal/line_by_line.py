"""The front end for a dumb terminal or a screen reader. It prints lines and never redraws."""

import asyncio
import os
import signal
import sys
import termios
from collections.abc import Callable, Sequence
from contextlib import suppress
from getpass import getpass
from pathlib import Path
from shutil import get_terminal_size

from vivace.commands.dispatch import submit
from vivace.commands.start import start
from vivace.core import events
from vivace.core.errors import VivaceError
from vivace.core.states import State
from vivace.frontends.dual import connect_dual_output
from vivace.frontends.terminal.dialogs.approvals import approve
from vivace.frontends.terminal.dialogs.pause import TypingPause
from vivace.frontends.terminal.dialogs.questions import answer
from vivace.frontends.terminal.early import LOCAL_FLAGS, SPECIAL_CHARACTERS
from vivace.frontends.terminal.farewell import print_farewell
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.transcript.items import Code, Page, Prompt
from vivace.frontends.terminal.transcript.streamed_calls import WritingAnnouncer
from vivace.frontends.terminal.transcript.view import View
from vivace.frontends.terminal.window.alerts import Alerts
from vivace.models.progress import PrefillLine
from vivace.runtime.command import Entry, PastTurn
from vivace.runtime.options import Options
from vivace.session.auto_turns import AutoTurnStarter
from vivace.session.session import Session

WIDTH = 80
MAX_LISTED = 10
CTRL_O = "\x0f"


class LineHost:
    def __init__(self) -> None:
        self.view = View(lambda: WIDTH, is_coloured=False)
        self.prompts: asyncio.Queue[str | None] = asyncio.Queue()  # None is the end
        self._answer: asyncio.Future[str | None] | None = None
        self._is_answer: Callable[[str], bool] = bool
        self._lock, self._pause = asyncio.Lock(), TypingPause()
        self._draft = b""  # the line that was unfinished when a question came
        self._has_ended = False

    @property
    def is_asking(self) -> bool:
        return self._lock.locked()

    def read_line(self) -> None:
        """Reads a line. It answers the open question only if it was begun after it, and fits it."""
        data = b""
        with suppress(OSError):
            data = os.read(0, 1 << 16)
        answer = self._answer if self._answer and not self._answer.done() else None
        if not data:
            asyncio.get_running_loop().remove_reader(0)
            self._has_ended = True
            if answer:
                answer.set_result(None)
            self.quit()
            return
        draft, self._draft = self._draft, b""
        line = (draft + data).decode(errors="replace").rstrip("\r\n")
        if line.strip() == CTRL_O:
            self.say_whole_turn()
        elif answer and not draft and self._pause.has_lasted and self._is_answer(line.strip()):
            answer.set_result(line)
        elif not self.is_asking or line.strip():
            self.prompts.put_nowait(line)
            if answer:
                self.say("That line is kept as a message. The question is still open.")
        self._pause.note_key()

    def flush(self) -> None:
        self.view.advance()
        for line in self.view.take_finished():
            print(lines.text_of(line))
        sys.stdout.flush()

    def width(self) -> int:
        return get_terminal_size().columns

    def say(self, text: str, syntax: str = "") -> None:
        self.view.add(Code(text, syntax if syntax == "diff" else ""))
        self.flush()

    def say_whole_turn(self) -> None:
        """Prints the latest turn with nothing folded, since there is no full view here."""
        entries = [*self.view.scrollback.item_log.entries(), *self.view.unfinished()]
        starts = (
            at for at, (one, depth) in enumerate(entries) if isinstance(one, Prompt) and not depth
        )
        for item, _ in entries[max(starts, default=0) :]:
            self.view.scrollback.show(
                [[], *item.draw(Page(WIDTH, is_whole=True, is_coloured=False))]
            )
        self.flush()

    def warn(self, text: str) -> None:
        self.say(text)

    async def choose(self, question: str, options: Sequence[str]) -> int | None:
        numbered = {str(at + 1): at for at in range(len(options))}
        listing = (f"  {number}. {options[at]}" for number, at in numbered.items())
        text = "\n".join([question, *listing, "Type a number, or nothing to cancel."])
        return numbered.get(await self._ask(text, lambda line: not line or line.isdigit()) or "")

    async def search(self, question: str, entries: Sequence[Entry]) -> int | None:
        from vivace.frontends.terminal.dialogs.search import Search

        search, typed = Search(entries), ""
        while True:
            found = search.matches(typed)
            numbered = {str(number): at for number, at in enumerate(found[:MAX_LISTED], 1)}
            rows = [
                f"  {n}. {entries[at].label[:WIDTH]} ({entries[at].details})"
                for n, at in numbered.items()
            ]
            how = "Type a number, words to search for, or nothing to cancel."
            count = f"{len(numbered)} of {len(found):,} are listed." if found else "No match."
            typed = await self.ask("\n".join([question, *rows, f"{count} {how}"])) or ""
            if not typed or typed in numbered:
                return numbered.get(typed)

    async def ask(self, question: str, *, is_secret: bool = False) -> str | None:
        if is_secret:
            self.say(question)
            return getpass("").strip() or None
        return await self._ask(question, lambda _: True)

    async def _ask(self, question: str, is_answer: Callable[[str], bool]) -> str | None:
        async with self._lock:
            await self._pause.wait()
            if self._has_ended:
                return None
            self._draft += _take_unfinished_line()
            self.say(question)
            if self._draft:
                self.say(f"First end your message: {self._draft.decode(errors='replace')}")
            self._answer, self._is_answer = asyncio.get_running_loop().create_future(), is_answer
            return (await self._answer or "").strip() or None

    def replay(self, turns: Sequence[PastTurn]) -> None:
        from vivace.frontends.terminal.transcript.past_turns import draw_past

        draw_past(self.view, turns)
        self.flush()

    def fill_input(self, text: str) -> None:
        self.say(f"Not sent: {text}")

    async def edit(self, path: Path) -> None:
        self.say(f"Open {path} in your editor.")

    def copy(self, text: str) -> None:
        raise VivaceError("This terminal has no clipboard.")

    def use_vim_keys(self, is_on: bool | None) -> bool:
        raise VivaceError("This terminal does its own line editing.")

    def quit(self) -> None:
        self.prompts.put_nowait(None)


def _take_unfinished_line() -> bytes:
    """Takes what was typed without Enter, which a terminal hands over only outside line mode."""
    with suppress(termios.error, OSError):  # the terminal may have gone
        modes, raw = termios.tcgetattr(0), termios.tcgetattr(0)
        raw[LOCAL_FLAGS] &= ~termios.ICANON
        raw[SPECIAL_CHARACTERS][termios.VMIN] = raw[SPECIAL_CHARACTERS][termios.VTIME] = 0
        termios.tcsetattr(0, termios.TCSANOW, raw)
        try:
            return os.read(0, 1 << 16)
        finally:
            termios.tcsetattr(0, termios.TCSANOW, modes)
    return b""


async def run(options: Options, prompt: str) -> int:
    host, loop = LineHost(), asyncio.get_running_loop()
    loop.add_reader(0, host.read_line)
    session = await start(options, host)
    host.view.tool_label = session.tool_set.label
    host.view.turn_spending = lambda: session.models.ledger.last_turn
    approvals: list[asyncio.Task[None]] = []

    def on_event(event: events.Event) -> None:
        host.view.on_event(event)
        if isinstance(event, events.RoundStarted):  # a printed line cannot grow
            host.view.scrollback.end_lookups()
        host.flush()
        if isinstance(event, events.ApprovalRequested):
            approvals.append(asyncio.create_task(approve(host, event)))
        elif isinstance(event, events.QuestionAsked):
            approvals.append(asyncio.create_task(answer(host, event)))

    alerts = Alerts(session.config.settings.general, lambda text: print(text, end="", flush=True))
    session.listeners += [on_event, alerts.on_event, PrefillLine(host.say).on_event]
    session.listeners.append(WritingAnnouncer(host.say).on_event)
    AutoTurnStarter(session, lambda: host.is_asking)
    connect_dual_output(session, host)
    loop.add_signal_handler(
        signal.SIGINT,
        lambda: host.quit() if session.runner.state is State.IDLE else session.runner.cancel(),
    )
    for number in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, host.quit)
    host.say("Vivace. Type a message, or /help. Ctrl+C stops a turn, and Ctrl+D leaves.")
    try:
        line: str | None = prompt
        while line is not None:
            alerts.on_key()
            await _take(session, host, line)
            line = await host.prompts.get()
    finally:
        await session.close()
    print_farewell(session)
    return 0


async def _take(session: Session, host: LineHost, line: str) -> None:
    try:
        if line.strip():
            await submit(session, host, line)
        elif session.runner.last and session.runner.last.outcome == "failed":
            session.runner.continue_turn()
        else:
            session.runner.summarize()
    except (VivaceError, OSError) as error:
        host.warn(str(error))
