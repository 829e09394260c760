"""The lock that a process holds while it reads, changes and writes a file that others share."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import ETIMEDOUT
from pathlib import Path

WAIT_S, POLL_S = 10.0, 0.002

_held: set[tuple[int, Path]] = set()  # by thread, so that a holder may lock the file again


@contextmanager
def locked(path: Path, *, private: bool = True) -> Iterator[None]:
    """Locks a file against other processes and threads. Do not await while holding it.

    The lock is a file beside the real one, which is replaced when written and may have other
    names. It is there only while it is held. `private` is for a folder that must be made.
    """
    path = Path(os.path.realpath(path))
    if (holder := (threading.get_ident(), path)) in _held:
        yield
        return
    path.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
    lock = path.with_name(f".{path.name}.lock")
    descriptor = _acquire(lock)
    _held.add(holder)
    try:
        yield
    finally:
        _held.remove(holder)
        with suppress(OSError):
            lock.unlink()
        os.close(descriptor)


def _acquire(lock: Path) -> int:
    deadline = time.monotonic() + WAIT_S
    while time.monotonic() < deadline:
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(descriptor), lock.stat()):
                return descriptor
        except (BlockingIOError, FileNotFoundError):
            pass  # another process holds it, or has just let go of it
        except OSError:
            return descriptor  # some network file systems have no locks
        os.close(descriptor)
        time.sleep(POLL_S)
    raise TimeoutError(ETIMEDOUT, f"another process has held {lock} for {WAIT_S:.0f} s")
