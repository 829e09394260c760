"""Turns events into finished lines for the scrollback, and live lines that are redrawn."""

import time
from collections.abc import Callable, Iterable
from functools import partial

from msgspec import Struct

from vivace.core import events
from vivace.core.messages import AssistantMessage, Message, UserMessage
from vivace.core.spending import Spending
from vivace.core.text import counted, ellipsized, without_decoration
from vivace.core.tool import Kind
from vivace.frontends.approval_text import whole_call, whole_diff
from vivace.frontends.terminal import claims, lines, results
from vivace.frontends.terminal.lines import ACCENT, BAD, DIM, WARN, Line
from vivace.frontends.terminal.markdown_stream import MarkdownStream
from vivace.frontends.terminal.progress import Progress

LIVE_OUTPUT_LINES, LIVE_OUTPUT_CHARS = 5, 4_000
LIVE_THOUGHT_CHARS = 200
PROMPT_LINES = 10
REPLAYED_MESSAGES = 20
ORIGIN_LABELS = {"cron": "Scheduled: ", "notification": "Background: "}


class _Running(Struct):
    event: events.CallStarted
    output: str = ""


class View:
    def __init__(self, width: Callable[[], int]) -> None:
        self.width = width
        self.tool_label: Callable[[str], str] = str  # replaced once there is a conversation
        self.turn_spending: Callable[[], Spending] = Spending  # and so is this
        self._finished: list[Line] = []
        self._answer = MarkdownStream(width)
        self._held: list[Line] | None = None  # text that may still be discarded
        self._has_answer = self._is_summary = False
        self._thought: list[str] = []
        self._thought_since = 0.0
        self._running: dict[str, _Running] = {}
        self._approved: set[str] = set()
        self._folded: list[Callable[[], list[Line]]] = []
        self._attached: list[events.Attached] = []  # for the next request
        self._attached_tokens = 0  # in this turn
        self._has_round = False
        self._progress = Progress(lambda name: self.tool_label(name))

    def advance(self) -> None:
        """Renders newly streamed Markdown. This is slow, so call it per frame and not per key."""
        self._add_answer(self._answer.advance())

    def take_finished(self) -> list[Line]:
        finished, self._finished = self._finished, []
        return finished

    def live(self, height: int) -> list[Line]:
        out = [*(self._held or ())[-height:], *self._answer.tail[-height:]]
        if out and not self._has_answer:
            out.insert(0, [])
        if self._thought:
            latest = "".join(self._thought[-LIVE_THOUGHT_CHARS:])[-LIVE_THOUGHT_CHARS:]
            out += lines.plain(" ".join(latest.split()), f"{DIM} italic")
        for running in self._running.values():
            name, title, width = running.event.call.name, running.event.title, self.width()
            out.append(results.heading((ACCENT, "…"), self.tool_label(name), title, "", width))
            out += self._progress.of_call(running.event.call.id, width)
            rows = without_decoration(running.output).rstrip().splitlines()[-LIVE_OUTPUT_LINES:]
            out += ([(DIM, "  " + lines.one_line(row, width - 3))] for row in rows)
        return [*out, *self._progress.live(self.width(), height)][-height:]

    def say(self, block: Iterable[Line]) -> None:
        self._finished += [[], *block]

    def say_prompt(self, text: str) -> None:
        self.say(lines.prefixed(_first_lines(text, "bold"), (f"{ACCENT} bold", "> ")))

    def expand(self) -> None:
        """Prints in full what this turn has folded."""
        for draw in self._folded:
            self.say(draw())
        self._folded.clear()

    def replay(self, messages: Iterable[Message]) -> None:
        said = [m for m in messages if isinstance(m, UserMessage | AssistantMessage) and m.text]
        if len(said) > REPLAYED_MESSAGES:
            self.say(
                lines.plain(f"… {counted(len(said) - REPLAYED_MESSAGES, 'earlier message')}", DIM)
            )
        for message in said[-REPLAYED_MESSAGES:]:
            if isinstance(message, UserMessage):
                self.say_prompt(message.text)
            else:
                self._answer.add(message.text)
                self._end_answer()

    def on_event(self, event: events.Event) -> None:
        self._on_turn(event)
        self._on_stream(event)
        self._on_call(event)
        self._progress.on_event(event)

    def _on_turn(self, event: events.Event) -> None:
        match event:
            case events.TurnStarted():
                self._folded, self._attached_tokens, self._has_round = [], 0, False
                if event.origin in ORIGIN_LABELS and event.prompt:
                    mark = ACCENT, ORIGIN_LABELS[event.origin]
                    self.say(lines.prefixed(_first_lines(event.prompt, DIM), mark))
                elif event.prompt:
                    self.say_prompt(event.prompt)
            case events.MessageAdded(UserMessage() as steering) if (
                self._has_round and steering.text
            ):
                self.say_prompt(steering.text)
            case events.ShortcutDecided(is_taken=True):
                self._attached += event.attachments
                self._attached_tokens += event.tokens
            case events.RoundStarted():
                self._say_attached()
            case (events.HeldBack() as held) | events.SubagentEvent(
                event=events.HeldBack() as held
            ):
                self._finished += lines.plain(f"  {held.text}", DIM)
            case events.Notice():
                self.say(lines.wrapped(event.text, self.width(), WARN))
            case events.TurnEnded():
                self._say_attached()
                self._end_turn(event)

    def _say_attached(self) -> None:
        if self._attached:
            self._finished.append([(DIM, claims.attached_line(self._attached, self.width()))])
            self._attached = []

    def _on_stream(self, event: events.Event) -> None:
        match event:
            case events.RoundStarted():
                self._has_round, self._is_summary = True, False
            case events.SummaryStarted():
                self._held, self._is_summary = [], True
            case events.RouteDecided(tier_requested="fast"):
                self._held = []  # a fallback would discard it
            case events.ReasoningDelta():
                self._thought_since = self._thought_since or time.monotonic()
                self._thought.append(event.text)
            case events.TextDelta():
                self._end_thought()
                self._answer.add(event.text)
            case (
                events.CallArrived() | events.RoundEnded() | events.MessageAdded(AssistantMessage())
            ):
                self._end_thought()
                self._end_answer()
            case events.Retrying(reason=""):
                self._drop_answer()
            case events.Retrying():
                self._drop_answer()
                wait = (
                    f" Trying again in {event.wait_s:.0f} s."
                    if event.wait_s >= 1
                    else " Trying again."
                )
                self.say(lines.wrapped(event.reason + wait, self.width(), WARN))

    def _on_call(self, event: events.Event) -> None:
        match event:
            case events.ApprovalRequested():
                self._approved.add(event.call.id)
                name = lines.one_line(self.tool_label(event.call.name), results.MAX_NAME_CHARS)
                title = lines.plain(whole_call(event))
                self.say(lines.prefixed(title, (f"{WARN} bold", f"? {name} ")))
                if event.diff:
                    self._finished += lines.indented(lines.diff(whole_diff(event)))
            case events.SubagentEvent(event=events.CallEnded(kind=Kind.EDIT) as edit):
                self._on_call(edit)  # a change to the user's files is always shown
            case events.CallStarted():
                self._running[event.call.id] = _Running(event)
            case events.CallOutput() if running := self._running.get(event.call_id):
                running.output = (running.output + event.text)[-LIVE_OUTPUT_CHARS:]
            case events.CallEnded():
                self._running.pop(event.call.id, None)
                label = self.tool_label(event.call.name)
                shown = results.ShownResult(
                    event, label, was_previewed=event.call.id in self._approved
                )
                self._approved.discard(event.call.id)
                self.say(shown.folded(self.width()))
                if shown.is_folded:
                    self._folded.append(partial(shown.whole, self.width()))

    def _add_answer(self, block: list[Line]) -> None:
        if block:
            gap: list[Line] = [] if self._has_answer else [[]]
            (self._finished if self._held is None else self._held).extend(gap + block)
            self._has_answer = True

    def _end_answer(self) -> None:
        self._add_answer(self._answer.finish())
        self._finished += self._held or ()
        self._held = None
        self._drop_answer()

    def _drop_answer(self) -> None:
        self._answer, self._has_answer = MarkdownStream(self.width), False
        self._thought, self._thought_since = [], 0
        if self._held:
            self._held = []

    def _end_thought(self) -> None:
        if self._thought:
            self._folded.append(partial(lines.plain, "".join(self._thought).strip(), DIM))
            took = lines.duration(time.monotonic() - self._thought_since)
            self._thought, self._thought_since = [], 0
            if self._held is None:
                self.say(lines.plain(f"Thought for {took} (Ctrl+O)", DIM))

    def _end_turn(self, end: events.TurnEnded) -> None:
        was_summary = self._held is not None and self._is_summary
        if was_summary:
            self._drop_answer()
        self._end_answer()
        self._running.clear()
        if end.error:
            error = lines.wrapped(str(end.error), self.width(), BAD)
            self.say([*error, [(DIM, "Ctrl+Y tries again.")]])
        facts = [lines.duration(end.seconds), counted(end.rounds, "round")]
        if end.outcome in ("cancelled", "declined"):
            facts.insert(0, "Summary dropped" if was_summary else "Stopped")
        if (spending := self.turn_spending()).has_price:
            facts.append(spending.text)
        if spending.priority:
            facts.append("priority")
        facts += claims.closing_facts(end, self._attached_tokens)
        if end.can_be_summarized:
            facts.append("Enter for a summary")
        self.say(lines.plain(" · ".join(facts), DIM))


def _first_lines(text: str, style: str) -> list[Line]:
    rows = lines.plain(ellipsized(text, PROMPT_LINES * 500), style)[:PROMPT_LINES]
    if (more := text.count("\n") + 1 - len(rows)) > 0:
        rows += lines.plain(f"… {counted(more, 'more line')}", DIM)
    return rows
