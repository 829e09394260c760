"""Remembers which notices a start has given, so that each is given once."""

from collections.abc import Sequence
from contextlib import suppress

from vivace.core.errors import ConfigError
from vivace.store.files import home
from vivace.workspace.reading import read_object

FILE = "notices.json"
MAX_REMEMBERED = 2_000


def first_time(keys: Sequence[str], *, is_script: bool) -> list[str]:
    """Returns the keys that no start has met, and remembers them.

    Scripts are counted apart, since a user may not see what a script was told.
    """
    stored = {key: ascii(f"script {key}" if is_script else key) for key in keys}
    named = _named() if keys else []
    if new := [key for key in stored if stored[key] not in named]:
        from vivace.config.save import editing, write_object

        with suppress(ConfigError), editing(path := home() / FILE):  # else they are given again
            now = [*stored.values()]
            older = [key for key in _named() if key not in now][-MAX_REMEMBERED:]
            write_object(path, {"version": 1, "named": older + now}, is_private=True)
    return new


def _named() -> list[str]:
    with suppress(ConfigError):
        if isinstance(named := read_object(home() / FILE).get("named"), list):
            return named
    return []
