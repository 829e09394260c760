"""How commands read their arguments and lay out their answers."""

from collections.abc import Iterable, Sequence

from vivace.core.errors import InputError
from vivace.core.text import ellipsized
from vivace.runtime.command import Host

MAX_COLUMN = 30
MAX_SENTENCE_CHARS = 100


def first_sentence(description: str) -> str:
    sentence = " ".join(description.split()).partition(". ")[0].rstrip(".")
    return ellipsized(sentence, MAX_SENTENCE_CHARS)


def table(rows: Iterable[tuple[str, str]]) -> str:
    rows = list(rows)
    width = max((len(name) for name, _ in rows if len(name) <= MAX_COLUMN), default=0)
    return "\n".join(f"{name:{width}}  {text}".rstrip() for name, text in rows)


def option(argument: str, name: str) -> tuple[bool, str]:
    """Whether the argument starts with this word, and the rest of it."""
    first, *rest = argument.split(maxsplit=1) or [""]
    return (True, "".join(rest)) if first == name else (False, argument)


async def pick(host: Host, what: str, names: Sequence[str], now: str, typed: str) -> str | None:
    """Returns the typed name, or else lets the user choose one. None if they choose none."""
    if typed:
        if (name := typed.lower().replace("_", "-")) not in names:
            raise InputError(f"{typed!r} is no {what}. Choose from: {', '.join(names)}.")
        return name
    chosen = await host.choose(f"Which {what}?", [n + " (now)" * (n == now) for n in names])
    if chosen is None:
        host.say(f"The {what} is {now}.")
    return None if chosen is None else names[chosen]
