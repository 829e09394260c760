"""The names that the model sees. They are Qwen Code's, so that its rules and hooks still match."""

from string import ascii_letters, ascii_lowercase, digits

MAX_NAME = 63
HASH_DIGITS = 7
KEPT = MAX_NAME - HASH_DIGITS - 1  # of a name that gets a hash
SAFE = frozenset(ascii_letters + digits + "_-")


def tool_name(server: str, tool: str) -> str:
    name = f"mcp__{server}__{tool}"
    if len(name) <= MAX_NAME and SAFE.issuperset(name):
        return name
    return f"{_safe(name)[:KEPT]}_{_hash(name)}"


def plain_name(server: str, tool: str) -> str:
    """The name as Claude Code has it: not shortened, and with no hash."""
    return _safe(f"mcp__{server}__{tool}")


def prefix_of(server: str) -> str:
    """What the names of all its tools begin with."""
    return _safe(f"mcp__{server}__")[:KEPT]


def _units(text: str) -> memoryview:
    return memoryview(text.encode("utf-16", "surrogatepass")[2:]).cast("H")


def _safe(text: str) -> str:
    return "".join(c if c in SAFE else "_" for c in map(chr, _units(text)))


def _hash(text: str) -> str:
    """FNV-1a, in base 36."""
    number = 0x811C9DC5
    for unit in _units(text):
        number = (number ^ unit) * 0x01000193 & 0xFFFFFFFF
    places = reversed(range(HASH_DIGITS))
    return "".join((digits + ascii_lowercase)[number // 36**place % 36] for place in places)
