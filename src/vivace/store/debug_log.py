"""The debug log: `--debug` sends Vivace's `logging` records to a private file, without secrets.

Modules log with `logging.getLogger(__name__).debug(...)`. Without `--debug`, the command writes
only the tracebacks of internal errors, and the library writes nothing.
"""

import logging
import os
import sys
from collections import deque
from pathlib import Path

from vivace.core.errors import InternalError
from vivace.core.text import printable
from vivace.core.version import __version__
from vivace.store.files import append_line, home
from vivace.store.locks import locked

MAX_FILE_BYTES = 16 << 20  # then the file becomes debug.log.1, replacing the one before
MAX_RECORD_CHARS = 2 << 20
FORMAT = "%(asctime)s [%(process)d] %(name)s: %(message)s"


def log_path() -> Path:
    return home() / "log" / "debug.log"


class DebugLog(logging.Handler):
    """Appends each record in one write, so that several runs can share the file. Never raises."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter(FORMAT))
        self.problem = ""  # why a record could not be written, if one could not
        self.secret_sources = deque[object]([dict(os.environ)])  # searched at the next record
        self._secrets: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self._write(record)

    def save_traceback(self, error: BaseException) -> Path | None:
        """Logs an internal error. Returns the log's path, or None if it could not be written."""
        message, info = "Internal error in Vivace %s", (type(error), error, error.__traceback__)
        args = (__version__,)
        assert self.lock
        with self.lock:
            record = logging.LogRecord("vivace", logging.ERROR, "", 0, message, args, info)
            return log_path() if self._write(record) else None

    def _write(self, record: logging.LogRecord) -> bool:
        try:
            text, path = self._redacted(self.format(record)), log_path()
            if (excess := len(text) - MAX_RECORD_CHARS) > 0:
                half = MAX_RECORD_CHARS // 2
                text = f"{text[:half]}[{excess:,} characters left out]{text[-half:]}"
            data = printable(text).encode()
            with locked(path):
                if path.exists() and path.stat().st_size + len(data) >= MAX_FILE_BYTES:
                    path.replace(f"{path}.1")
                append_line(path, data)
        except Exception as error:  # a full disk, or a log call with the wrong arguments
            self.problem = getattr(error, "strerror", None) or type(error).__name__
            return False
        return True

    def _redacted(self, text: str) -> str:
        from vivace.store.redaction import redacted, saved_tokens, secrets_in

        self._secrets.update(saved_tokens())
        while self.secret_sources:
            self._secrets.update(secrets_in(self.secret_sources[0]))
            self.secret_sources.popleft()
        return redacted(text, self._secrets)


_log: DebugLog | None = None


def install() -> DebugLog:
    """Makes each InternalError save its traceback. Only the command calls this."""
    global _log
    if not _log:
        _log = DebugLog()
        InternalError.save_traceback = _log.save_traceback
    return _log


def enable() -> None:
    """Logs everything from now on, for `--debug`."""
    logger = logging.getLogger("vivace")
    logger.addHandler(install())
    logger.propagate = False
    _set_level(logging.DEBUG)
    python = sys.version.split()[0]
    logging.getLogger(__name__).debug("Vivace %s, Python %s", __version__, python)


def hide(*sources: object) -> None:
    """Keeps the secrets in these Structs, dicts or lists out of the log. See `secrets_in`."""
    if _log:
        _log.secret_sources.extend(sources)


def _set_level(level: int) -> None:
    # Set on each subpackage, so that the "vivace" logger stays the library user's to configure.
    for name in os.listdir(Path(__file__).parents[1]):
        if not name.startswith("_") and "." not in name:
            logging.getLogger(f"vivace.{name}").setLevel(level)


# Only DebugLog redacts, so debug records must not reach a program whose root logger is at DEBUG.
_set_level(logging.INFO)
