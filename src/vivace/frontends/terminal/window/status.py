"""The lines around the input: the spinner, the queued messages and the status bar."""

import asyncio
import os
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from prompt_toolkit.utils import get_cwidth

from vivace.core import events
from vivace.core.spending import total
from vivace.core.states import State
from vivace.core.text import counted
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import ACCENT, BAD, DIM, GOOD, Line
from vivace.models.progress import describe_prefill, unfinished_prefill
from vivace.permissions.modes import Mode
from vivace.session.session import Session
from vivace.workspace.branch import current_branch

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
MODE_STYLES = {Mode.PLAN: ACCENT, Mode.AUTO_EDIT: GOOD, Mode.YOLO: BAD}
HINTS = {
    State.RESPONDING: "Enter steers, Esc stops",
    State.SUMMARIZING: "a new message drops it",
}
MAX_WAITING_LINES = 3
BRANCH_CHECK_S = 1
# Before the later facts get any room, a path gets this much, or its last name and the branch that.
PATH_COLUMNS, NAMES_COLUMNS = 22, 40
MIN_NAME_COLUMNS = 6


class Status:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._hint = "", 0.0
        self._since = 0.0
        self._folder = _with_tilde(session.tool_context.workspace.root)
        self._branch = current_branch(session.options.folder)
        self._prefill: events.PrefillProgress | None = None

    def on_event(self, event: events.Event) -> None:
        self._prefill = unfinished_prefill(event)
        match event:
            case events.TurnStarted():
                self._since = time.monotonic()
            case events.TurnEnded():
                self._branch = current_branch(self.session.options.folder)

    async def follow_branch(self, on_change: Callable[[], None]) -> None:
        """Notices a checkout, whoever makes it. Runs until it is cancelled."""
        while True:
            await asyncio.sleep(BRANCH_CHECK_S)
            if (branch := current_branch(self.session.options.folder)) != self._branch:
                self._branch = branch
                on_change()

    def show_hint(self, text: str, seconds: float) -> None:
        self._hint = text, time.monotonic() + seconds

    def opening(self, width: int) -> list[Line]:
        """The first line of a session: its folder, its context files and its skills."""
        context = self.session.tool_context
        loaded = [context.workspace.label(file.path) for file in self.session.context.files]
        loaded = [_with_tilde(Path(name)) for name in loaded]
        skills = sum(not skill.is_command for skill in context.skills.values())
        loaded += [counted(skills, "skill")] if skills else []
        text = f"{self._folder} · loaded {', '.join(loaded)}" if loaded else self._folder
        if (chat := self.session.transcript.chat).said:
            text = f"Resumed {chat.name or 'a conversation'} in {text}"
        return lines.wrapped(text, width, DIM)

    def above(self, width: int) -> list[Line]:
        state, out = self.session.runner.state, list[Line]()
        if state in HINTS:
            seconds = time.monotonic() - self._since
            doing = "Summarizing" if state is State.SUMMARIZING else "Working"
            prefill = f"{describe_prefill(self._prefill)} · " if self._prefill else ""
            text = f" {doing} {lines.duration(seconds)} · {prefill}{HINTS[state]}"
            if self.session.tool_context.tasks.foreground:
                text += ", Ctrl+B backgrounds"
            mark = SPINNER[int(seconds * 10) % len(SPINNER)]
            out += [[], [(ACCENT, mark), (DIM, lines.one_line(text, width - 2))]]
        if (more := len(self.session.runner.waiting) - MAX_WAITING_LINES) > 0:
            out.append([(DIM, f"… {more} more waiting")])
        for message in self.session.runner.waiting[-MAX_WAITING_LINES:]:
            out.append([(DIM, lines.one_line(f"Waiting (Up edits): {message.text}", width - 1))])
        return out

    def below(self, width: int) -> Line:
        hint, until = self._hint
        if time.monotonic() < until:
            return [(DIM, lines.one_line(f"  {hint}", width - 1))]
        session, mode = self.session, self.session.policy.mode
        facts = [session.conversation.model.name]
        if running := session.tool_context.tasks.running:
            facts.append(counted(len(running), "task"))
        if session.conversation.history.messages:
            window = session.models.meter.endpoint.context_window
            left = max(window - session.context.compaction.size.tokens, 0)
            facts.append(f"{100 * left // window}% context left")
        if (spent := total(session.models.ledger.conversation.values())).has_price:
            facts.append(spent.text)
        rest = _fitted(self._folder, self._branch, tuple(facts), width - len(mode) - 3)
        return [(MODE_STYLES.get(mode, DIM), f"  {mode}"), (DIM, rest)]


def _with_tilde(path: Path) -> str:
    home = os.path.realpath(Path.home())
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else str(path)


@lru_cache(1)  # it is asked for at every key
def _fitted(folder: str, branch: str, facts: tuple[str, ...], width: int) -> str:
    """What follows the mode. The last facts give way, but the first one outlasts the folder."""
    folder, branch, *shown = (lines.shown(t).replace("\n", " ") for t in (folder, branch, *facts))
    names = get_cwidth(f"…/{os.path.basename(folder)} ({branch})")
    least = min(max(names, PATH_COLUMNS), NAMES_COLUMNS)
    while True:
        after = "".join(f" · {fact}" for fact in shown)
        room = width - get_cwidth(after) - 3
        place = _place(folder, branch, max(room, least) if shown[1:] else room)
        if not shown[1:] or get_cwidth(place) <= room:
            return lines.one_line(f" · {place}{after}" if place else after, width + 1)
        shown.pop()


def _place(folder: str, branch: str, room: int) -> str:
    """The folder and its branch in `room` columns. The folder's parents are the first to go."""
    *parents, name = folder.split("/")
    folders = [folder, *("/".join(["…", *parents[at:], name]) for at in range(2, len(parents) + 1))]
    for place in (f"{one} ({branch})" if branch else one for one in (*folders, name or folder)):
        if get_cwidth(place) <= room:
            return place
    if branch and room >= 2 * MIN_NAME_COLUMNS + 3:
        name = lines.one_line(name, max(room // 2, room - get_cwidth(branch) - 3))
        return f"{name} ({lines.one_line(branch, room - get_cwidth(name) - 3)})"
    return lines.one_line(name, room) if room >= MIN_NAME_COLUMNS else ""
