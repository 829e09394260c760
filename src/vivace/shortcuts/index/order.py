"""What a conversation tells the process that builds its index."""

from msgspec import Struct


class Order(Struct, frozen=True):
    root: str
    cache: str
    agent_ignores: list[str]  # the names of the files that hide others
    restrictions: list[str]  # the deny and ask rules
