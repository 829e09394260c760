"""The real command in tmux, which wraps its lines anew when it is resized, as pyte does not."""

import os
import shlex
import subprocess
import tempfile
import time

from support.talk import VIVACE


class Tmux:
    """A server with a socket of its own, and one window. `before` is a line for the shell."""

    def __init__(self, project, env, *words, columns=100, rows=30, before=":"):
        self.folder = tempfile.TemporaryDirectory()  # the path of a socket must be short
        self.env = os.environ | {"LANG": "C.UTF-8"} | env
        command = f"{before}; exec {shlex.join([*map(str, VIVACE), *words])}"
        size = ("-x", str(columns), "-y", str(rows))
        self.run("new-session", "-d", *size, "-c", str(project), "sh", "-c", command)

    def run(self, *words):
        tmux = ["tmux", "-u", "-f", os.devnull, "-S", f"{self.folder.name}/socket"]
        return subprocess.check_output([*tmux, *words], env=self.env, text=True)

    @property
    def text(self):
        """The scrollback and the screen, with the rows that tmux has wrapped joined again."""
        return self.run("capture-pane", "-p", "-J", "-S", "-")

    def press(self, keys):
        self.run("send-keys", "-l", keys)
        return self

    def resize(self, columns, rows):
        self.run("resize-window", "-x", str(columns), "-y", str(rows))
        return self

    def until(self, holds):
        deadline = time.monotonic() + 20
        while not holds(text := self.text):
            assert time.monotonic() < deadline, f"The window held:\n{text}"
            time.sleep(0.05)
        return self

    def expect(self, part):
        return self.until(lambda text: part in text)

    def close(self):
        self.run("kill-server")
        self.folder.cleanup()
