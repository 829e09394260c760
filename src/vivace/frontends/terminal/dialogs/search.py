"""How typed words select among the entries of a list."""

from collections.abc import Sequence

from vivace.runtime.command import Entry

LEAD_CHARS = 20


class Search:
    """Finds the entries that have every typed word, in any order and any letter case."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._labels = [entry.label.casefold() for entry in entries]
        self._texts = ["\n".join([entry.label, *entry.texts]).casefold() for entry in entries]
        self._typed, self._found = "", list(range(len(entries)))

    def matches(self, typed: str) -> list[int]:
        """Returns their positions. Those whose label has the words come first."""
        if typed != self._typed:
            words = typed.casefold().split()
            among = self._found if typed.startswith(self._typed) else range(len(self._texts))
            found = [at for at in among if all(word in self._texts[at] for word in words)]
            found.sort(key=lambda at: (not all(word in self._labels[at] for word in words), at))
            self._typed, self._found = typed, found
        return self._found


def excerpt(entry: Entry, typed: str, label: str) -> str:
    """The text in which a typed word was found, if the label as drawn does not have it."""
    for word in typed.casefold().split():
        for text in () if word in label.casefold() else (entry.label, *entry.texts):
            if (at := text.casefold().find(word)) >= 0:
                if at <= 2 * LEAD_CHARS:
                    return text
                return f"…{text[text.find(' ', at - LEAD_CHARS, at) + 1 or at - LEAD_CHARS :]}"
    return ""
