"""A run's files: its logs, and those through which the commands talk to its server."""

import fcntl
import json
import os
import tempfile
from pathlib import Path
from typing import IO, Any

Json = dict[str, Any]

TOP = Path(os.environ.get("LIVE_RUNS", Path(tempfile.gettempdir(), "vivace-live")))
POLL_S = 0.02


class Run:
    """One agent's pass over the jobs, named AGENT-N."""

    def __init__(self, name: str) -> None:
        self.name, self.agent, self.folder = name, name.split("-")[0], TOP / name
        self.request = self.folder / "request"  # there while the agent waits for the model
        self.unread = self.folder / "unread"  # the part of the request not printed yet
        self.reply = self.folder / "reply"
        self.current = self.folder / "current"  # the latest job, and what to do after it
        self.launch = self.folder / "launch"  # terminal mode: the line that starts the agent
        self.stop = self.folder / "stop"
        self.errors = self.folder / "server.log"

    def lock(self) -> IO[str] | None:
        """Takes the lock that a server holds while it lives, or returns None if one does."""
        self.folder.mkdir(parents=True, exist_ok=True)
        file = (self.folder / "lock").open("w")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file

    def is_serving(self) -> bool:
        if file := self.lock():
            file.close()
        return file is None

    def log_path(self, job: str) -> Path:
        return self.folder / job / "log.json"

    def log(self, job: str) -> Json | None:
        path = self.log_path(job)
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None


def put(path: Path, text: str) -> None:
    """Writes a file so that another process never sees half of it."""
    path.with_suffix(".new").write_text(text, encoding="utf-8", errors="replace")
    path.with_suffix(".new").rename(path)
