"""Searches files when rg is not installed, and prints matches as rg does.

It runs as a separate program, since only a process can be stopped in the middle of a regex. Its
arguments are a pattern, the longest text to print, and a file of NUL-terminated names.
"""

import os
import re
import sys
from contextlib import suppress

BINARY_PROBE_BYTES = 65_536


def search_file(name: bytes, pattern: re.Pattern[str], width: int) -> None:
    with open(name, encoding="utf-8-sig", errors="replace", newline="\n") as file:
        if b"\0" in os.pread(file.fileno(), BINARY_PROBE_BYTES, 0):
            return
        for number, line in enumerate(file, 1):
            if pattern.search(text := line.rstrip("\r\n")):
                sys.stdout.buffer.write(b"%s\0%d:%s\n" % (name, number, text[:width].encode()))
    sys.stdout.buffer.flush()


def main(source: str, width: str, listing: str) -> int:
    try:
        pattern = re.compile(source)
    except (re.error, OverflowError, RecursionError) as error:
        print(error)
        return 2
    with open(listing, "rb") as names:
        for name in names.read().split(b"\0")[:-1]:
            with suppress(OSError):
                search_file(name, pattern, int(width))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
