"""Small text helpers that every layer needs."""

import re
from collections.abc import Sequence

CHARS_PER_TOKEN = 4
ESCAPE_SEQUENCE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])"
CONTROL = r"[\x00-\x1f]"
JSON_STRING = r'(?s)"(?:[^"\\]++|\\.)*+"?'
UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def estimate_tokens(text: str) -> int:
    """Estimates tokens from UTF-8 bytes, since Chinese takes about a token for each character."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return -(-size // CHARS_PER_TOKEN)


def well_formed(text: str) -> str:
    """Joins surrogate pairs and replaces lone ones, which no encoder accepts."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def escape_controls(json: str) -> str:
    """Escapes raw tabs, newlines and the like within the strings of JSON text, as models forget to.

    Each string then decodes to just the characters that were written.
    """
    if not re.search(CONTROL, json):
        return json

    def escape(found: re.Match[str]) -> str:
        return found[0] if len(found[0]) > 1 else f"\\u{ord(found[0]):04x}"

    return re.sub(JSON_STRING, lambda text: re.sub(rf"(?s)\\.|{CONTROL}", escape, text[0]), json)


def new_id() -> str:
    import uuid  # not at the top, since this module loads before the first key is echoed

    return str(uuid.uuid4())


def counted(number: int, noun: str) -> str:
    """Formats a count with its noun, as in "1 round" or "1,200 rounds"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def ellipsized(text: str, max_chars: int) -> str:
    """Shortens a title or a description, and marks the cut."""
    return text if len(text) <= max_chars else f"{text[: max_chars - 1]}…"


def first_few(names: Sequence[str], count: int = 3) -> str:
    """Lists the first names and counts the others, as in "a, b, c and 2 more"."""
    more = len(names) - count
    return ", ".join(names[:count]) + f" and {more:,} more" * (more > 0)


def without_decoration(output: str) -> str:
    """Removes colour codes from a command's output, and all but a progress bar's last state."""
    if "\x1b" in output:
        output = re.sub(ESCAPE_SEQUENCE, "", output)
    if "\r" in output:
        output = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    if "\b" in output:
        output = "\n".join(map(_backspaced, output.split("\n")))
    return output


def _backspaced(line: str) -> str:
    """A line as a terminal shows it: what follows a backspace overwrites what is there."""
    cells, at = list[str](), 0
    for part in line.split("\b"):
        cells[at : at + len(part)] = part
        at = max(at + len(part) - 1, 0)
    return "".join(cells)


def printable(text: str) -> str:
    """Escapes control characters, so that text cannot drive the terminal or hide other text."""
    return re.sub(UNPRINTABLE, lambda found: ascii(found[0])[1:-1], well_formed(text))
