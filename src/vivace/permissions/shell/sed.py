"""Recognises the sed scripts that only print: addresses, p, d, q, = and plain substitutions."""

DIGITS = "0123456789"
BLANKS = " \t"


def only_prints(script: str) -> bool:
    """Whether the script is proven only to print. In sed, `w` writes, `r` reads and `e` runs."""
    position: int | None = 0
    while position is not None and position < len(script):
        position = _step(script, position)
    return position is not None


def _step(script: str, position: int) -> int | None:
    """Skips one address, separator or command. Returns None if it is not known to be safe."""
    character = script[position]
    if character in f"{DIGITS}{BLANKS}\n$,+~!;{{}}=dnNpPq":
        return position + 1
    if character == "/":
        return _past(script, position + 1, "/", is_pattern=True)
    delimiter = script[position + 1 : position + 2]
    if character != "s" or delimiter not in list("/|#,:@!"):
        return None
    middle = _past(script, position + 2, delimiter, is_pattern=True)
    end = middle and _past(script, middle, delimiter, is_pattern=False)
    while end and end < len(script) and script[end] in f"{DIGITS}gIip":
        end += 1
    return end


def _past(script: str, position: int, delimiter: str, *, is_pattern: bool) -> int | None:
    """Returns the position after the closing delimiter, or None if that is uncertain."""
    while position < len(script) and script[position] != "\n":
        if script[position] == delimiter:
            return position + 1
        if is_pattern and script[position] == "[":
            # Versions of sed disagree on a delimiter in brackets, so none may be there.
            end = _bracket_end(script, position)
            if end is None or delimiter in script[position:end] or script[end - 1] == "\\":
                return None
            position = end
        position += 2 if script[position] == "\\" else 1
    return None


def _bracket_end(script: str, start: int) -> int | None:
    position = start + 1 + script.startswith("^", start + 1)
    position += script.startswith("]", position)
    while position < len(script) and script[position] != "]":
        if script.startswith(("[.", "[="), position):
            return None
        if script.startswith("[:", position):
            position = script.find(":]", position + 2) + 1 or len(script)
        position += 1
    return position if position < len(script) else None
