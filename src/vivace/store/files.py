"""Where Vivace's own files live, and how any file is replaced."""

import os
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("VIVACE_HOME") or "~/.vivace").expanduser()


def replace_file(path: Path, data: bytes, *, private: bool = False) -> None:
    """Writes all of `data` or nothing. A link stays a link, and a file keeps its mode and owner."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
    old = path.stat() if path.exists() else None
    draft = path.with_name(f".vivace-{os.urandom(6).hex()}.tmp")
    mode = 0o600 if private or old else 0o666
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            if old and not private:
                if os.geteuid() == 0:
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), old.st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
