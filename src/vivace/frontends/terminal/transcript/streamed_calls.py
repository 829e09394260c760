"""The calls that a model is still writing, or has written while its reply goes on."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from vivace.core import events
from vivace.core.arguments import TOOL_CALL

if TYPE_CHECKING:
    from vivace.frontends.terminal.transcript.call_preview import Preview, Scanner

ANNOUNCED_LINES = 20


class _StreamedCall(Struct):
    name: str
    unread: list[str] = []  # read only when a frame is drawn, so a quick reply costs nothing
    scanner: "Scanner | None" = None
    call_id: str = ""  # once it is whole


class StreamedCalls:
    def __init__(self) -> None:
        self._calls: dict[int | str, _StreamedCall] = {}

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.CallDelta():
                streamed = self._calls.setdefault(event.number, _StreamedCall(""))
                streamed.name = event.name
                streamed.unread.append(event.text)
            case events.CallArrived(call):
                open_ones = (d for d in self._calls.values() if not d.call_id)
                if not (same := next((d for d in open_ones if d.name == call.name), None)):
                    same = self._calls[call.id] = _StreamedCall(call.name, [call.arguments])
                same.call_id = call.id
            case events.CallStarted(call) | events.CallEnded(call):
                self._calls = {key: d for key, d in self._calls.items() if d.call_id != call.id}
            case events.Retrying() | events.RoundEnded() | events.TurnEnded():
                self._calls.clear()

    def previews(self) -> Iterator["Preview"]:
        for streamed in self._calls.values():
            if streamed.scanner is None:
                from vivace.frontends.terminal.transcript.call_preview import Scanner

                streamed.scanner = Scanner()
            streamed.scanner.feed("".join(streamed.unread))
            streamed.unread.clear()
            for preview in streamed.scanner.previews:
                # Markup and a call of a deferred tool have the name among their arguments.
                name = preview.name if streamed.name in ("", TOOL_CALL) else streamed.name
                if name or preview.line_count:
                    yield replace(preview, name=name)


class WritingAnnouncer:
    """Says once that a long text is being written, where no line can be redrawn."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._calls, self._said = say, StreamedCalls(), set[str]()

    def on_event(self, event: events.Event) -> None:
        self._calls.on_event(event)
        if isinstance(event, events.RoundStarted | events.Retrying):
            self._said.clear()
        for preview in self._calls.previews() if isinstance(event, events.CallDelta) else ():
            title = next(iter(preview.titles), "a long text")
            if preview.line_count >= ANNOUNCED_LINES and title not in self._said:
                self._said.add(title)
                self._say(f"Writing {title}…")
