"""Recognises the awk programs that only print."""

import re

# These run a command, read another file, load code or show the environment.
UNSAFE = r"system|getline|extension|ARG[CV]|ENVIRON|SYMTAB|FUNCTAB|PROCINFO|@|\\\r?\n"
TOKEN = r'(?s)"(?:\\.|[^"\\])*"|.'


def awk_only_prints(program: str) -> bool:
    """Whether the program is proven only to print. After `print`, `>` writes and `|` runs."""
    statements = (program[found.end() :] for found in re.finditer("print", program))
    return not re.search(UNSAFE, program) and not any(map(_may_redirect, statements))


def _may_redirect(rest: str) -> bool:
    """Whether the print statement with which `rest` starts may have a redirection."""
    for token in re.finditer(TOKEN, rest):
        if token[0] in (";", "}"):
            return False
        # After a slash or a comment, it is unsure where strings and the statement end.
        if token[0] in (">", "|", "/", "#"):
            return any(mark in rest[token.start() :] for mark in ">|")
    return False
