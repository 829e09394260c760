"""Front matter as it was parsed before, so that a usual start does not load YAML.

The key is the header's own text, so no entry can be stale. Each line is [text, fields].
"""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from vivace.store.files import append_line, home

NAME = "cache/front-matter-v1.jsonl"
MAX_BYTES = 500_000  # then it starts again


def known_headers() -> dict[str, Any]:
    return _read(home())


def keep_header(text: str, fields: Any) -> None:
    with suppress(OSError, TypeError, ValueError, OverflowError):
        line = msgspec.json.encode([text, fields])
        # YAML has more types than JSON.
        if fields is not None and msgspec.json.decode(line) == [text, fields]:
            known_headers()[text] = fields
            append_line(home() / NAME, line)


@cache
def _read(folder: Path) -> dict[str, Any]:
    path = folder / NAME
    with suppress(OSError):
        with suppress(ValueError, RecursionError):
            if len(data := path.read_bytes()) <= MAX_BYTES:
                return dict(msgspec.json.Decoder(tuple[str, Any]).decode_lines(data))
        path.unlink()
    return {}
