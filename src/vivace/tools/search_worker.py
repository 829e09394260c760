"""Searches files when rg is not installed, and prints matches as rg does.

It runs as a separate program, since only a process can be stopped in the middle of a regex. Its
arguments are a pattern, the most bytes to print of a line, a file of NUL-terminated names, and the
seconds that one line may take.
"""

import codecs
import os
import re
import signal
import sys
from collections.abc import Iterator

BINARY_PROBE_BYTES = 65_536
TOO_SLOW = b"slow"  # printed in the place of a match's column


class SlowLineError(Exception):
    pass


class Watchdog:
    """Interrupts a regex that is still on the line where it was at the timer's last tick."""

    def __init__(self, seconds: float) -> None:
        self.line: str | None = None  # the one that is being matched
        self._line_at_tick: str | None = None
        signal.signal(signal.SIGALRM, self._tick)
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)

    def _tick(self, *_: object) -> None:
        if self.line is not None and self.line is self._line_at_tick:
            self.line = None
            raise SlowLineError
        self._line_at_tick = self.line


def lines_of(name: bytes) -> Iterator[str]:
    """Yields the lines of a text file, and none of a binary one."""
    with open(name, "rb") as file:
        start = file.read(BINARY_PROBE_BYTES)
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if is_wide or b"\0" not in start:
        encoding = "utf-16" if is_wide else "utf-8-sig"
        with open(name, encoding=encoding, errors="replace", newline="\n") as text:
            yield from text


def search_file(name: bytes, pattern: re.Pattern[str], width: int, watchdog: Watchdog) -> None:
    for number, line in enumerate(lines_of(name), 1):
        try:
            watchdog.line = text = line.rstrip("\r\n")
            found = pattern.search(text)
            watchdog.line = None
        except SlowLineError:
            print_row(name, number, TOO_SLOW, b"")
            continue
        if found:
            column = len(text[: found.start()].encode()) + 1
            print_row(name, number, b"%d" % column, text.encode()[:width])


def print_row(name: bytes, number: int, column: bytes, text: bytes) -> None:
    sys.stdout.buffer.write(b"%s\0%d:%s:%s\n" % (name, number, column, text))
    sys.stdout.buffer.flush()


def main(source: str, width: str, listing: str, line_seconds: str) -> int:
    try:
        pattern = re.compile(source)
    except (re.error, OverflowError, RecursionError) as error:
        print(error)
        return 2
    watchdog, code = Watchdog(float(line_seconds)), 0
    with open(listing, "rb") as names:
        for name in names.read().split(b"\0")[:-1]:
            try:
                search_file(name, pattern, int(width), watchdog)
            except BrokenPipeError:
                os._exit(0)  # nobody is reading
            except OSError:
                code = 2
    signal.setitimer(signal.ITIMER_REAL, 0)
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
