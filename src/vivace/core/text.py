"""Measures and repairs of text that every layer needs."""

CHARS_PER_TOKEN = 4


def estimate_tokens(text: str) -> int:
    """Counts bytes, so that Chinese, at about a token a character, is not taken for cheap."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return -(-size // CHARS_PER_TOKEN)


def well_formed(text: str) -> str:
    """Joins surrogate pairs and replaces lone ones, which no encoder accepts."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
