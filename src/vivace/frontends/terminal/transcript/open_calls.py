"""Follows each call from its approval to its result, so that it is drawn once."""

import itertools
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from vivace.core import events
from vivace.core.messages import AssistantMessage
from vivace.core.text import without_decoration
from vivace.core.tool import Kind
from vivace.frontends.approval_text import whole_call, whole_diff
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import DIM, INDENT, Line
from vivace.frontends.terminal.transcript.calls import FAILURES, Call, finished_call
from vivace.frontends.terminal.transcript.item_log import MAIN
from vivace.frontends.terminal.transcript.items import Page
from vivace.frontends.terminal.transcript.scrollback import Scrollback

LIVE_OUTPUT_LINES, LIVE_OUTPUT_CHARS = 5, 4_000
ABOVE = "(shown above)"


class _Asked(Struct):
    request: events.ApprovalRequested
    call: Call
    width: int = 0
    rows: list[Line] = []  # the call at that width
    is_printed: bool = False


class OpenCalls:
    def __init__(self, scrollback: Scrollback, tool_label: Callable[[str], str]) -> None:
        self._scrollback, self._tool_label = scrollback, tool_label
        self._asked: dict[str, _Asked] = {}
        self._numbers, self._count = dict[str, int](), itertools.count()
        self.running: dict[str, tuple[Call, str]] = {}  # by id, each with its owner
        self._agents: dict[
            str, Call | None
        ] = {}  # by id. The call, if it left its subagent running

    @property
    def waiting(self) -> list[Call]:
        """The calls that await the user's approval."""
        return [asked.call for asked in self._asked.values() if not asked.request.reply.done()]

    def on_event(self, event: events.Event, owner: str = MAIN) -> None:
        self._number(event)
        match event:
            case events.ApprovalRequested(call):
                self._scrollback.end_lookups()
                label, syntax = self._tool_label(call.name), "diff" if event.diff else ""
                shown = Call(whole_diff(event), call.id, label, whole_call(event), "asking", syntax)
                self._asked[call.id] = _Asked(event, shown)
                self._scrollback.has_lexer(shown.language)  # so that its result need not wait
            case events.CallStarted(call, title):
                label = self._tool_label(call.name)
                self.running[call.id] = Call("", call.id, label, title, "running"), owner
            case events.CallOutput(call_id, text) if call_id in self.running:
                running, _ = self.running[call_id]
                running.text = (running.text + text)[-LIVE_OUTPUT_CHARS:]
            case events.CallEnded():
                self._end(event, owner)
            case events.TurnEnded():
                self.running = {id: one for id, one in self.running.items() if one[1] != owner}
                self._end_unanswered()
                if owner != MAIN:
                    self._end_subagent(owner, event)

    def place_waiting(self, page: Page, room: int) -> None:
        """Prints the calls that await approval, unless all fit in `room` rows of the live area."""
        unprinted = self._unprinted()
        for asked in unprinted:
            if asked.width != page.width:
                asked.width = page.width
                asked.rows = [[], *asked.call.draw(replace(page, is_whole=True))]
        if sum(len(asked.rows) for asked in unprinted) > room:
            for asked in unprinted:
                self._scrollback.show(asked.rows)
                asked.is_printed, asked.rows = True, []

    def waiting_lines(self) -> list[Line]:
        return [row for asked in self._unprinted() for row in asked.rows]

    def running_lines(self, page: Page, progress: Callable[[str, int], list[Line]]) -> list[Line]:
        out: list[Line] = []
        for call, owner in self.running.values():
            if owner == MAIN:
                asked = self._asked.get(call.id)
                title = ABOVE if asked and asked.is_printed else call.title
                out += replace(call, text="", title=title).draw(page)
                out += progress(call.id, page.width)
                rows = without_decoration(call.text).rstrip().splitlines()[-LIVE_OUTPUT_LINES:]
                out += ([(DIM, lines.one_line(INDENT + row, page.width - 1))] for row in rows)
        return [[], *out] if out else []

    def _number(self, event: events.Event) -> None:
        """Notes the order of calls, since those that run together may end in any order."""
        match event:
            case events.CallArrived(call):
                self._numbers.setdefault(call.id, next(self._count))
            case events.MessageAdded(AssistantMessage(calls=calls)):
                for call in calls:
                    self._numbers.setdefault(call.id, next(self._count))
            case events.TurnStarted(origin="user"):
                self._numbers.clear()

    def _unprinted(self) -> list[_Asked]:
        return [a for a in self._asked.values() if not (a.is_printed or a.request.reply.done())]

    def _end(self, event: events.CallEnded, owner: str) -> None:
        self.running.pop(event.call.id, None)
        call = shown = finished_call(event, self._tool_label(event.call.name))
        if event.kind is Kind.AGENT:
            count = self._scrollback.item_log.call_count(call.id)
            if call.id in self._agents or (count and event.result.error):
                call.call_count = count
                call.is_repeated = self._scrollback.item_log.last_text(call.id) == call.text.strip()
            self._agents[call.id] = call if call.call_count is None else None
        asked = self._asked.pop(call.id, None)
        call.number = self._numbers.get(call.id, next(self._count))
        if asked and asked.is_printed:
            is_same_diff = call.syntax == "diff" and call.text == asked.request.diff
            shown = replace(call, title=ABOVE, text="" if is_same_diff else call.text, lookup=None)
        if owner == MAIN:
            self._scrollback.add(call, None if shown is call else shown)
            return
        self._scrollback.item_log.add(call, owner)
        if asked or event.kind is Kind.EDIT:  # a change to the user's files is always shown
            self._scrollback.show(shown)

    def _end_subagent(self, owner: str, end: events.TurnEnded) -> None:
        """Gives a background subagent a line at its end, since its call ended at its start."""
        if call := self._agents.setdefault(owner, None):
            call.call_count, self._agents[owner] = self._scrollback.item_log.call_count(owner), None
            line = replace(call, text="", seconds=end.seconds)
            if end.outcome != "answered":
                line.state, line.failure = "failed", FAILURES.get(end.outcome, end.outcome)
            self._scrollback.show(line)

    def _end_unanswered(self) -> None:
        for asked in [one for one in self._asked.values() if one.request.reply.cancelled()]:
            title = asked.request.title
            call = replace(asked.call, text="", title=title, state="failed", failure="not run")
            self._scrollback.add(call, replace(call, title=ABOVE) if asked.is_printed else None)
            del self._asked[call.id]
