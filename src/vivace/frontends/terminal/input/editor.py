"""The input field, with its history and its folded pastes."""

import re
from collections.abc import Iterable

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.history import History, InMemoryHistory

from vivace.core.errors import InputError
from vivace.core.text import counted, well_formed
from vivace.store.prompts import PromptLog

FOLDED_LINES, FOLDED_CHARS = 10, 1_000
MAX_PASTE_CHARS = 8 << 20


class SavedHistory(History):
    def __init__(self, log: PromptLog) -> None:
        super().__init__()
        self.log = log

    def load_history_strings(self) -> Iterable[str]:
        return reversed(self.log.read())

    def store_string(self, string: str) -> None:
        self.log.add(string)


class Editor:
    def __init__(self) -> None:
        self.buffer = Buffer(history=InMemoryHistory(), tempfile_suffix=".md")
        self._pastes: dict[str, str] = {}

    @property
    def text(self) -> str:
        """The input, with each paste in the place of its label."""
        label = r"\[Paste \d+: [\d,]+ lines?\]"
        whole = re.sub(label, lambda found: self._pastes.get(found[0], found[0]), self.buffer.text)
        return well_formed(whole)

    def replace(self, text: str) -> None:
        self.buffer.document = Document(text)

    def paste(self, text: str) -> None:
        if len(text) > MAX_PASTE_CHARS:
            raise InputError(f"A paste may have at most {MAX_PASTE_CHARS:,} characters.")
        text = well_formed(text).replace("\r\n", "\n").replace("\r", "\n")
        rows = text.rstrip("\n").count("\n") + 1
        if rows > FOLDED_LINES or len(text) > FOLDED_CHARS:
            label = f"[Paste {len(self._pastes) + 1}: {counted(rows, 'line')}]"
            self._pastes[label], text = text, label
        self.buffer.insert_text(text, fire_event=False)  # which would open the menu

    def take(self) -> str:
        """Clears the input, adds its text to the history, and returns it."""
        text, history = self.text, self.buffer.history
        if text.strip() and history.get_strings()[-1:] != [text]:
            history.append_string(text)
        self.buffer.reset()
        self._pastes.clear()
        return text
