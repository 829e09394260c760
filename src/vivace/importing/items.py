"""One thing in another agent's files, and what becomes of it in Vivace's settings."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.importing.sources import Source

# "off" switches a server off. "unread" is a part that could not be read, and may hold anything.
# "unsupported" would be missed, so a start names it. "other" is a preference, such as a theme.
Kind = Literal[
    "deny", "ask", "allow", "hook", "server", "off", "mode", "folder",
    "unread", "unsupported", "other"
]  # fmt: skip
EVERY_TOOL = frozenset("*")
MODE = ("tools", "approvalMode")


class RefusalError(Exception):
    """Something cannot come over with its meaning. The message is the reason."""


class Item(Struct, frozen=True):
    source: Source
    kind: Kind
    label: str  # as its file names it
    key: tuple[str, ...] = ()  # the way to its place in a settings file
    value: Any = None  # a list's entries are added to the list that is there
    refusal: str = ""  # why it cannot come over
    note: str = ""  # what else the user should know before it does
    allows: frozenset[str] = frozenset()  # the families of tools whose calls it lets through
    limits: frozenset[str] = frozenset()  # and those that it holds back; see `family_of`

    @property
    def needs_own_consent(self) -> bool:
        """Whether it comes from a project's files, and runs or grants something."""
        only_restricts = self.kind in ("deny", "ask", "off") or self.value == "plan"
        return self.source.is_in_project and not only_restricts

    def switched_off(self) -> "Item":
        """Returns this item as one that its agent does not use either, so nobody misses it."""
        return replace(self, kind="other", refusal="it is switched off there", limits=frozenset())

    def translated(self, translate: Callable[..., "Item"], *arguments: Any) -> "Item":
        """Returns `translate(self, *arguments)`, or this item with the reason for a refusal."""
        try:
            return translate(self, *arguments)
        except (RefusalError, msgspec.ValidationError) as error:
            return replace(self, refusal=str(error))


def readable(source: Source, label: str, items: Iterable[Item]) -> Iterator[Item]:
    """Yields a generator's items. If it meets a fault in its file, the last item names that."""
    try:
        yield from items
    except (ConfigError, msgspec.ValidationError, RecursionError) as error:
        reason = str(error).removeprefix(str(source.path)).rstrip(".")
        reason = f"line {reason[1:]}" if reason[1:2].isdigit() else reason.removeprefix(": ")
        limits = frozenset() if source.format == "state" else EVERY_TOOL
        yield Item(source, "unread", label, refusal=reason, limits=limits)


def listed(data: Json, key: str) -> list[Any]:
    value = data.get(key) or []
    return value if isinstance(value, list) else [value]


def others(source: Source, names: Iterable[str]) -> Iterator[Item]:
    if label := ", ".join(names):
        reason = "only rules, folders, modes, hooks and MCP servers are imported"
        yield Item(source, "other", label, refusal=reason)


def unsupported(source: Source, what: str, names: Iterable[str], reason: str) -> Iterator[Item]:
    if text := ", ".join(names):
        yield Item(source, "unsupported", f"{what} ({text})", refusal=reason)


def mode_item(source: Source, setting: str, written: object, modes: dict[str, str]) -> Item:
    item = Item(source, "mode", f"{setting} {written}")
    if not (mode := modes.get(str(written))):
        refusal = "no mode here means the same; choose one with --approval-mode"
        return replace(item, kind="other", refusal=refusal)
    allows = frozenset(["Edit"] if mode.startswith("auto") else [])
    return replace(item, key=MODE, value=mode, allows=allows)
