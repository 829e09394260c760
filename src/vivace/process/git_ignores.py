"""Asks git what it ignores: only git knows all of its settings, such as included config files."""

import os
import select
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vivace.process.children import Launcher, installed

# Without the index, git runs none of the programs that a repository's config may name.
CHECK = ("check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching")
FIELDS = 4  # of one answer: the ignore file, the line, the pattern and the path
BATCH_SIZE = 50  # so that the questions fit in the pipe
TIMEOUT_S = 2


class GitIgnores:
    """Keeps one git process for each repository until `close`, so that a question is cheap."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher, self._lock = launcher, threading.Lock()
        self._processes: dict[Path, subprocess.Popen[bytes]] = {}

    def among(self, top: Path, names: Sequence[str]) -> set[str]:
        """The ignored ones of these paths below `top`. None are, if git is missing or refuses."""
        ignored: set[str] = set()
        with self._lock:
            process = self._processes.get(top) or self._start(top)
            for start in range(0, len(names), BATCH_SIZE) if process else ():
                assert process
                batch = names[start : start + BATCH_SIZE]
                for name, pattern in zip(batch, _patterns(process, batch), strict=False):
                    if pattern and not pattern.startswith(b"!"):
                        ignored.add(name)
        return ignored

    def close(self) -> None:
        with self._lock:
            while self._processes:
                with self._processes.popitem()[1] as process:
                    process.kill()

    def _start(self, top: Path) -> subprocess.Popen[bytes] | None:
        if git := installed(self._launcher, "git"):
            self._processes[top] = subprocess.Popen(
                [git, *CHECK],
                bufsize=0,
                cwd=top,
                env={**self._launcher.env, "GIT_FLUSH": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        return self._processes.get(top)


def _patterns(process: subprocess.Popen[bytes], names: Sequence[str]) -> list[bytes]:
    """The pattern that decides on each name, or an empty one. Raises TimeoutError."""
    assert process.stdin
    assert process.stdout
    answer = b""
    with suppress(BrokenPipeError):
        process.stdin.write(os.fsencode("".join(f"./{name}\0" for name in names)))
        while answer.count(b"\0") < FIELDS * len(names):
            if not select.select([process.stdout], [], [], TIMEOUT_S)[0]:
                process.kill()  # its late answer would be taken for the next one
                raise TimeoutError
            if not (chunk := process.stdout.read(1 << 16)):
                break
            answer += chunk
    return answer.split(b"\0")[2::FIELDS]
