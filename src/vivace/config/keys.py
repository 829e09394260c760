"""How a setting is declared, and the list of those that are."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Final, get_args

from msgspec import Struct

from vivace.core.messages import Json

ALWAYS: Final = None  # for `Doc.harmless`: whatever the value


def replace(old: Any, new: Any) -> Any:
    return new


def union(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(old + new))


def deep(old: Json, new: Json) -> Json:
    shared = (k for k in new if isinstance(old.get(k), dict) and isinstance(new[k], dict))
    return old | new | {k: deep(old[k], new[k]) for k in shared}


class Section(Struct, frozen=True, rename="camel"):
    """An object in a settings file. Its fields are sections, or are annotated with `Doc`."""


class Doc:
    """A setting's description, and how it is merged and trusted.

    `harmless` lists the values that an untrusted project may set: none, unless declared. `tidy`
    turns the other ways of writing a value into the declared one.
    """

    def __init__(
        self,
        text: str,
        merge: Callable[[Any, Any], Any] = replace,
        *,
        harmless: tuple[object, ...] | None = (),
        is_endpoint: bool = False,
        tidy: Callable[[Any], Any] = lambda value: value,
    ) -> None:
        self.text, self.merge, self.harmless = text, merge, harmless
        self.is_endpoint, self.tidy = is_endpoint, tidy


class Key(Struct, frozen=True):
    """One declared setting."""

    name: str  # dotted, as in the file
    attributes: tuple[str, ...]  # the way to its value from the top section
    type: Any
    default: Any
    doc: Doc


@cache
def keys_of(section: type[Section]) -> dict[str, Key]:
    return {key.name: key for key in _declared(section(), "", ())}


def _declared(defaults: Section, prefix: str, above: tuple[str, ...]) -> Iterator[Key]:
    names = zip(defaults.__struct_fields__, defaults.__struct_encode_fields__, strict=True)
    for attribute, name in names:
        default, attributes = getattr(defaults, attribute), (*above, attribute)
        if isinstance(default, Section):
            yield from _declared(default, f"{prefix}{name}.", attributes)
        else:
            kind = type(defaults).__annotations__[attribute]
            yield Key(prefix + name, attributes, kind, default, get_args(kind)[-1])
