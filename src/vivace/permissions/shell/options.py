"""Splits a program's arguments into options and operands, given the options that it has.

Options are declared in one string. `-abc` and `--all` are switches. A final `=` means that each
takes a value, `<` a file to read, `>` a file to write, and `?` a value only if it is attached.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from vivace.permissions.shell.words import Word

MARKS = "=<>?"
NO_VALUE = Word("")


class Arguments:
    """A command's options and operands.

    An undeclared or abbreviated option counts as a switch, and clears `is_understood`.
    """

    def __init__(self, words: Sequence[Word], declared: str, *, stops: bool = False) -> None:
        """Parses `words`. With `stops`, everything from the first operand on is an operand."""
        self.marks = _marks(declared)
        self.options: list[tuple[str, Word]] = []
        self.operands: list[Word] = []
        self.is_understood = True
        self.is_mixed = False  # an option follows an operand: BSD tools take it for an operand
        rest = iter(words)
        for word in rest:
            if word.text == "--":
                self.operands += rest
            elif word.text.startswith("-") and word.text != "-":
                self.is_mixed |= bool(self.operands)
                self.is_understood &= word.is_literal
                self._read(word, rest)
            else:
                self.operands += [word, *rest] if stops else [word]

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def values(self, names: str) -> list[Word]:
        wanted = names.split()
        return [value for name, value in self.options if name in wanted]

    def marked(self, mark: str) -> list[Word]:
        """Returns the values of the options that were declared with this mark."""
        return [value for name, value in self.options if self.marks.get(name) == mark]

    def _read(self, word: Word, rest: Iterator[Word]) -> None:
        if word.text.startswith("--"):
            name, equals, value = word.text.partition("=")
            self._add(name, Word(value, is_computed=word.is_computed) if equals else None, rest)
            return
        for position, letter in enumerate(word.text[1:], 2):
            if self.marks.get(name := f"-{letter}"):
                value = word.text[position:]
                self._add(name, Word(value, is_computed=word.is_computed) if value else None, rest)
                return
            if not letter.isdigit():
                self._add(name, None, rest)

    def _add(self, name: str, value: Word | None, rest: Iterator[Word]) -> None:
        self.is_understood &= name in self.marks
        if value is None and self.marks.get(name) in ("=", "<", ">"):
            value = next(rest, NO_VALUE)
            # Where another version of the program takes no value here, this would be an option.
            is_option = value.text.startswith("-") and value.text[1:].strip("0123456789")
            self.is_understood &= value.is_literal and not value.is_match
            self.is_understood &= name == "-e" or not is_option
        self.options.append((name, value or NO_VALUE))


@cache
def _marks(declared: str) -> dict[str, str]:
    marks = {}
    for entry in declared.split():
        name = entry.rstrip(MARKS)
        for option in [name] if name.startswith("--") else [f"-{letter}" for letter in name[1:]]:
            marks[option] = entry[len(name) :]
    return marks
