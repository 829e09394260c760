"""The lines around the input: the spinner, the queued messages and the status bar."""

import time
from pathlib import Path

from vivace.core import events
from vivace.core.states import State
from vivace.core.text import counted
from vivace.frontends.terminal import lines
from vivace.frontends.terminal.lines import ACCENT, BAD, DIM, GOOD, Line
from vivace.models.progress import describe_prefill, unfinished_prefill
from vivace.permissions.modes import Mode
from vivace.session.session import Session

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
MODE_STYLES = {Mode.PLAN: ACCENT, Mode.AUTO_EDIT: GOOD, Mode.YOLO: BAD}
HINTS = {
    State.RESPONDING: "Enter steers, Esc stops",
    State.SUMMARIZING: "a new message drops it",
}
MAX_WAITING_LINES = 3


class Status:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._hint = "", 0.0
        self._since = 0.0
        self._usage: events.Usage | None = None
        self._prefill: events.PrefillProgress | None = None

    def on_event(self, event: events.Event) -> None:
        self._prefill = unfinished_prefill(event)
        match event:
            case events.TurnStarted():
                self._since = time.monotonic()
            case events.RoundEnded() if event.usage:
                self._usage = event.usage

    def show_hint(self, text: str, seconds: float) -> None:
        self._hint = text, time.monotonic() + seconds

    def opening(self) -> list[Line]:
        """The first line of a session: its folder, its context files and its skills."""
        session = self.session
        files = [session.tool_context.workspace.label(file.path) for file in session.context.files]
        skills = (
            [counted(len(session.tool_context.skills), "skill")]
            if session.tool_context.skills
            else []
        )
        text = ", ".join([str(session.tool_context.workspace.root), *files, *skills])
        return lines.plain(text.replace(f"{Path.home()}/", "~/"), DIM)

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
        session, usage = self.session, self._usage
        facts = [session.conversation.model.name]
        if session.conversation.history.messages:
            share = (
                session.context.compaction.size.tokens
                / session.models.meter.endpoint.context_window
            )
            facts.append(f"{share:.0%} of context")
            if usage and usage.cached_tokens is not None and usage.input_tokens:
                facts.append(f"{usage.cached_tokens / usage.input_tokens:.0%} cached")
        if running := session.tool_context.tasks.running:
            facts.append(counted(len(running), "task"))
        mode = session.policy.mode
        rest = lines.one_line(" · " + " · ".join(facts), width - len(mode) - 3)
        return [(MODE_STYLES.get(mode, DIM), f"  {mode}"), (DIM, rest)]
