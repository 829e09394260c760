"""Parses a byte stream into the data of server-sent events."""

from vivace.core.errors import ModelError

MAX_EVENT_BYTES = 16 << 20


class EventParser:
    """An incremental parser. Only CR and LF end a line, since JSON strings may contain U+2028."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._data: list[bytes] = []
        self._size = 0
        self._ended_in_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        rest = chunk.removeprefix(b"\n") if self._ended_in_cr else chunk
        self._ended_in_cr = chunk.endswith(b"\r")
        events = []
        for piece in rest.splitlines(keepends=True):
            self._unfinished.append(piece)
            self._size += len(piece)
            if self._size > MAX_EVENT_BYTES:
                raise ModelError(f"The server sent an event of over {MAX_EVENT_BYTES >> 20} MiB.")
            if piece.endswith((b"\n", b"\r")) and (event := self._end_line()):
                events.append(event)
        return events

    def _end_line(self) -> bytes | None:
        line = b"".join(self._unfinished).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf")
        self._unfinished.clear()
        if line.startswith(b"data:"):
            self._data.append(line[5:].removeprefix(b" "))
        if line:
            return None
        event, self._data, self._size = b"\n".join(self._data), [], 0
        return event
