"""Turns events into finished items for the scrollback, and live lines that are redrawn."""

import time
from collections.abc import Callable, Iterable, Iterator

from vivace.core import events
from vivace.core.messages import AssistantMessage, UserMessage
from vivace.core.spending import Spending
from vivace.frontends.terminal.markdown.stream import MarkdownStream
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import BAD, DIM, WARN, Line
from vivace.frontends.terminal.transcript.calls import Call
from vivace.frontends.terminal.transcript.closing_line import closing_line
from vivace.frontends.terminal.transcript.item_log import MAIN, Entry
from vivace.frontends.terminal.transcript.items import (
    Answer,
    Drawn,
    Item,
    Note,
    Page,
    Prompt,
    Thought,
)
from vivace.frontends.terminal.transcript.lookups import attachments
from vivace.frontends.terminal.transcript.open_calls import OpenCalls
from vivace.frontends.terminal.transcript.progress import Progress
from vivace.frontends.terminal.transcript.scrollback import Scrollback

LIVE_THOUGHT_CHARS, FULL_VIEW_LIVE_ROWS = 200, 24


class View:
    def __init__(
        self,
        width: Callable[[], int],
        *,
        is_coloured: bool = True,
        scrollback: Scrollback | None = None,
    ) -> None:
        self.width, self._is_coloured = width, is_coloured
        self.tool_label: Callable[[str], str] = str  # replaced once there is a conversation
        self.turn_spending: Callable[[], Spending] = Spending  # and so is this
        self.scrollback = scrollback or Scrollback(self.page)
        self.calls = OpenCalls(self.scrollback, lambda name: self.tool_label(name))
        self._answer, self._answer_text = MarkdownStream(width), list[str]()
        self._answer_rows: list[Line] = []  # those that are final
        self._is_held = self._is_summary = False  # a held answer may still be discarded
        self._thought: list[str] = []
        self._thought_since = 0.0
        self._attached: list[events.Attached] = []  # for the next request
        self._echoed = ""  # a slash command, which the turn that it starts need not repeat
        self._has_round = False  # in the turn that is running
        self._progress = Progress(lambda name: self.tool_label(name))

    def page(self) -> Page:
        return Page(self.width(), is_coloured=self._is_coloured)

    def advance(self) -> None:
        """Renders newly streamed Markdown. This is slow, so call it per frame and not per key."""
        self._add_answer(self._answer.advance())

    def take_finished(self, room: int = 0) -> list[Line]:
        """The lines to print. A call that awaits approval stays live if it fits in `room` rows."""
        self.calls.place_waiting(self.page(), room)
        return self.scrollback.take(may_wait=self._has_round and not self.calls.waiting)

    def live(self, height: int) -> list[Line]:
        if waiting := self.calls.waiting_lines():
            return waiting
        out = [
            *(self._answer_rows[-height:] if self._is_held else ()),
            *self._answer.tail[-height:],
        ]
        if out and not self._answer_rows:
            out.insert(0, [])
        if self._thought:
            latest = "".join(self._thought[-LIVE_THOUGHT_CHARS:])[-LIVE_THOUGHT_CHARS:]
            out += lines.plain(" ".join(latest.split()), f"{DIM} italic")
        out += self.calls.running_lines(self.page(), self._progress.of_call)
        return [*self.scrollback.open_lines(), *out, *self._progress.live(self.width(), height)][
            -height:
        ]

    def unfinished(self) -> Iterator[Entry]:
        """What the full view shows after the item log."""
        yield from ((part, 0) for part in self.scrollback.lookups.parts)
        if self._thought:
            yield self._thought_so_far(), 0
        if rows := (*self._answer_rows[1:], *self._answer.tail):
            yield Drawn("", rows), 0
        running = self.calls.running
        for call, owner in running.values():
            if owner not in running:  # the main agent's call, or a background subagent's
                yield from self._running_entries(call, int(owner != MAIN))
        yield from ((call, 0) for call in self.calls.waiting)
        if rows := tuple(self._progress.live(self.width(), FULL_VIEW_LIVE_ROWS)[1:]):
            yield Drawn("", rows), 0

    def _running_entries(self, call: Call, depth: int) -> Iterator[Entry]:
        yield from self.scrollback.item_log.entries([call], depth)
        for inner, owner in self.calls.running.values():
            if owner == call.id:
                yield from self._running_entries(inner, depth + 1)

    def add(self, item: Item) -> None:
        self.scrollback.add(item)

    def say(self, block: Iterable[Line]) -> None:
        self.add(Drawn("", tuple(block)))

    def echo_command(self, line: str) -> None:
        self.add(Prompt(line))
        self._echoed = "" if self._has_round else line

    def on_event(self, event: events.Event) -> None:
        self._on_stream(event)
        self.calls.on_event(event)
        self._on_turn(event)
        self._progress.on_event(event)

    def _on_turn(self, event: events.Event) -> None:
        match event:
            case events.TurnStarted() if event.prompt:
                self._say_prompt(event)
            case events.MessageAdded(UserMessage() as steering) if (
                self._has_round and steering.text
            ):
                self.add(Prompt(steering.text))
            case events.HistoryReplaced() if event.cause != "compaction":
                self.scrollback.end_lookups()
                self.scrollback.item_log.clear()
            case events.ShortcutDecided(is_taken=True):
                self._attached += event.attachments
            case events.RoundStarted():
                self._say_attached()
            case (events.HeldBack() as held) | events.SubagentEvent(
                event=events.HeldBack() as held
            ):
                self.scrollback.show(lines.plain(f"  {held.text}", DIM))
                self.scrollback.item_log.add(Note(held.text, DIM))
            case events.SubagentEvent():
                self._on_subagent(event.call_id, event.event)
            case events.Notice():
                self.add(Note(event.text, WARN if event.is_warning else DIM))
            case events.TurnEnded():
                self._say_attached()
                self._end_turn(event)

    def _on_subagent(self, owner: str, event: events.Event) -> None:
        self.calls.on_event(event, owner)
        match event:
            case events.TurnStarted():
                self.scrollback.item_log.add(Prompt(event.prompt, "subagent"), owner)
            case events.MessageAdded(AssistantMessage() as message) if message.text.strip():
                self.scrollback.item_log.add(Answer(message.text), owner)

    def _say_prompt(self, start: events.TurnStarted) -> None:
        if start.prompt.split() != self._echoed.split():
            self.add(Prompt(start.prompt, start.origin))
        self._echoed = ""

    def _say_attached(self) -> None:
        if self._attached:
            self.add(attachments(self._attached))
            self._attached = []

    def _on_stream(self, event: events.Event) -> None:
        match event:
            case events.RoundStarted():
                self._has_round, self._is_summary = True, False
            case events.SummaryStarted():
                self._is_held = self._is_summary = True
            case events.RouteDecided(tier_requested="fast"):
                self._is_held = True  # a fallback would discard it
            case events.ReasoningDelta():
                self._thought_since = self._thought_since or time.monotonic() - event.seconds
                self._thought.append(event.text)
            case events.TextDelta():
                self._end_thought()
                self._answer.add(event.text)
                self._answer_text.append(event.text)
            case (
                events.CallArrived() | events.RoundEnded() | events.MessageAdded(AssistantMessage())
            ):
                self._end_thought()
                self._end_answer()
            case events.Retrying(reason=""):
                self._drop_answer()
            case events.Retrying():
                self._drop_answer()
                wait = f" in {event.wait_s:.0f} s" if event.wait_s >= 1 else ""
                self.add(Note(f"{event.reason} Trying again{wait}.", WARN))

    def _add_answer(self, block: list[Line]) -> None:
        if block:
            block = block if self._answer_rows else [[], *block]
            self._answer_rows += block
            if not self._is_held:
                self.scrollback.show(block)

    def _end_answer(self) -> None:
        answer = Answer("".join(self._answer_text))
        if self._answer_rows and not self._is_held:  # its first rows are already printed
            self._add_answer(self._answer.finish())
            self.scrollback.item_log.add(answer)
        elif answer.text.strip():
            self.add(answer)
        self._is_held = False
        self._drop_answer()

    def _drop_answer(self) -> None:
        self._answer, self._answer_text, self._answer_rows = MarkdownStream(self.width), [], []
        self._thought, self._thought_since = [], 0

    def _thought_so_far(self) -> Thought:
        return Thought("".join(self._thought).strip(), time.monotonic() - self._thought_since)

    def _end_thought(self) -> None:
        if self._thought:
            (self.scrollback.item_log.add if self._is_held else self.add)(self._thought_so_far())
            self._thought, self._thought_since = [], 0

    def _end_turn(self, end: events.TurnEnded) -> None:
        was_summary = self._is_held and self._is_summary
        if was_summary:
            self._drop_answer()
        self._end_answer()
        self._has_round = False
        if end.error:
            error = lines.wrapped(str(end.error), self.width(), BAD)
            self.say([*error, [(DIM, "Ctrl+Y tries again.")]])
        self.say(lines.plain(closing_line(end, self.turn_spending(), was_summary=was_summary), DIM))
