"""The real command in a pseudo-terminal, and the screen that a user would see."""

import contextlib
import copy
import fcntl
import os
import select
import struct
import subprocess
import termios
import time

import pyte

from support.talk import VIVACE

ESC, UP, DOWN, SHIFT_TAB = "\x1b", "\x1b[A", "\x1b[B", "\x1b[Z"
ALTERNATE_SCREEN = 1049


def ctrl(letter):
    return chr(ord(letter.upper()) - 64)


class Screen(pyte.Screen):
    """Adds the alternate screen, which pyte lacks."""

    covered = None  # the main screen's rows and cursor, while the alternate one is shown

    def set_mode(self, *modes, **options):
        if ALTERNATE_SCREEN in modes and not self.covered:
            self.covered = dict(self.buffer), copy.copy(self.cursor)
            self.buffer.clear()
        super().set_mode(*modes, **options)

    def reset_mode(self, *modes, **options):
        if ALTERNATE_SCREEN in modes and self.covered:
            (rows, self.cursor), self.covered = self.covered, None
            self.buffer.clear()
            self.buffer.update(rows)
        super().reset_mode(*modes, **options)


class Terminal:
    def __init__(self, project, env, *words, columns=80, rows=200, program=VIVACE):
        self.ours, self.theirs = os.openpty()
        self.screen = Screen(columns, rows)
        self.stream, self.raw = pyte.ByteStream(self.screen), b""
        self.resize(columns, rows)
        self.modes = termios.tcgetattr(self.theirs)
        self.child = subprocess.Popen(
            [*program, *words],
            cwd=project,
            env=os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | env,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs),
        )

    @property
    def text(self):
        rows = (self.screen.buffer[y] for y in sorted(self.screen.buffer))
        # A space that the cursor only stepped over has no cell.
        cells = ((row[x].data for x in range(max(row, default=0) + 1)) for row in rows)
        return "\n".join("".join(row).rstrip() for row in cells).strip()

    @property
    def is_mid_frame(self):
        return self.raw.rfind(b"\x1b[?2026h") > self.raw.rfind(b"\x1b[?2026l")

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.theirs, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def press(self, keys):
        data = keys.encode(errors="surrogateescape")
        while data:
            self.read(0)
            data = data[os.write(self.ours, data[:512]) :]

    def send(self, text):
        self.press(f"{text}\r")

    def read(self, seconds):
        while select.select([self.ours], [], [], seconds)[0]:
            self.raw += (data := os.read(self.ours, 1 << 16))
            self.stream.feed(data)
            seconds = 0

    def wait(self, seconds):
        """Lets time pass, as a user who pauses."""
        end = time.monotonic() + seconds
        return self.until(lambda: time.monotonic() >= end)

    def until(self, holds):
        deadline = time.monotonic() + 20
        while self.is_mid_frame or not holds():
            assert time.monotonic() < deadline, f"The screen was:\n{self.text}"
            self.read(0.01)
        return self

    def expect(self, text, count=1):
        return self.until(lambda: self.text.count(text) >= count)

    def expect_gone(self, text):
        return self.until(lambda: text not in self.text)

    def exit_code(self):
        self.until(lambda: self.child.poll() is not None).read(0)
        return self.child.returncode

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            self.child.kill()
        self.child.wait()
        os.close(self.ours)
        os.close(self.theirs)
