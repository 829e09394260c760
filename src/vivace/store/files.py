"""Where Vivace's own files live, and how files are replaced and appended to safely."""

import io
import os
import re
import zlib
from pathlib import Path

from vivace.store.locks import locked


def home() -> Path:
    return Path(os.path.expanduser(os.environ.get("VIVACE_HOME") or "~/.vivace"))


def qwen_runtime() -> Path:
    """Returns the folder in which Qwen Code keeps its conversations."""
    name = os.environ.get("QWEN_RUNTIME_DIR") or os.environ.get("QWEN_HOME") or "~/.qwen"
    return Path(os.path.expanduser(name))


def replace_file(
    path: Path, data: bytes, *, private: bool = False, breaks_links: bool = False
) -> None:
    """Writes all of `data` or nothing. A file keeps its links, its mode and its owner."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
    old = path.stat() if path.exists() else None
    if old and not breaks_links and (old.st_nlink > 1 or not (private or _can_own_alike(old))):
        _write_in_place(path, data, private=private)
        return
    temporary = path.with_name(f".vivace-{os.urandom(6).hex()}.tmp")
    mode = 0o600 if private or old else 0o666
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            if old and not private:
                import shutil

                file.flush()
                if _can_own_alike(old):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                shutil.copystat(path, temporary)  # the mode and, on Linux, extended attributes
                os.utime(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _can_own_alike(old: os.stat_result) -> bool:
    """Whether this process can give a new file that file's owner and group."""
    is_own = old.st_uid == os.geteuid() and old.st_gid in (os.getegid(), *os.getgroups())
    return is_own or os.geteuid() == 0


def _write_in_place(path: Path, data: bytes, *, private: bool) -> None:
    """Overwrites a file that a new one cannot stand in for. A failure puts its bytes back."""
    with path.open("r+b", 0) as file:
        if private:
            os.fchmod(file.fileno(), 0o600)
        old = file.read()
        try:
            _overwrite(file, data)
        except OSError:
            _overwrite(file, old)
            raise


def _overwrite(file: io.FileIO, data: bytes) -> None:
    file.seek(done := 0)
    while done < len(data):
        done += file.write(data[done:])
    file.truncate()


def project_home(folder: Path) -> Path:
    """Returns the folder of one project's data. The checksum keeps a-b and a/b apart."""
    path = os.fsencode(os.path.realpath(folder))
    name = re.sub(rb"[^A-Za-z0-9]", b"-", path)[-100:].decode()
    return home() / "projects" / f"{name}-{zlib.crc32(path):08x}"


def append_line(path: Path, line: bytes) -> None:
    """Adds to a private file in one write, on a fresh line even if the last one was cut off."""
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT
    with locked(path), open(os.open(path, flags, 0o600), "r+b", 0) as file:
        size = file.seek(0, os.SEEK_END)
        is_cut = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
        data = b"\n" * is_cut + line + b"\n"
        try:
            while data:
                data = data[file.write(data) :]
        except OSError:
            file.truncate(size)  # half a character would make a text file unreadable
            raise


def tail_lines(path: Path, max_bytes: int) -> list[bytes]:
    """Returns the whole lines among the last bytes of a file."""
    with path.open("rb") as file:
        start = file.seek(max(path.stat().st_size - max_bytes, 0))
        return file.read().splitlines()[1 if start else 0 :]
