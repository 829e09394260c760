"""The facts that follow the system text: project instructions, skills, the folder and the date."""

import hashlib
from collections.abc import Callable, Iterable, Sequence

from vivace.context import prompt
from vivace.context.files import ContextFile
from vivace.core.messages import Addendum, Message, UserMessage, paragraphs
from vivace.core.turn import Conversation
from vivace.workspace.folders import Workspace

DEFERRED_TOOLS, INSTRUCTIONS, ENVIRONMENT = "deferred_tools", "instructions", "environment"
# The most stable come first, for the server's cache. Other keys follow in the order added.
ORDER = (DEFERRED_TOOLS, "mcp", "subagents", INSTRUCTIONS, "skills", ENVIRONMENT)
CHANGED = "What follows has changed since it was given above."
FILE_WITHDRAWN = "(These no longer apply.)"


class Preamble:
    """Sends its sections with the first message, and later only those that have changed.

    Each section has a key. A message records a digest for each section that it holds, so that
    after a resume or a rewind the history itself says what the model has been told.
    """

    def __init__(
        self,
        conversation: Conversation,
        workspace: Workspace,
        load_files: Callable[[], Iterable[ContextFile]],
    ) -> None:
        self._conversation, self._workspace, self._load_files = conversation, workspace, load_files
        self._renderers: dict[str, Callable[[], str]] = {}
        self._withdrawals: dict[str, str] = {}
        self.add(ENVIRONMENT, lambda: prompt.environment(workspace))

    def add(self, key: str, render: Callable[[], str], withdrawal: str = "") -> None:
        """Adds a section. `withdrawal` is sent if it had text before, and now has none."""
        self._renderers[key], self._withdrawals[key] = render, withdrawal

    def sections(self) -> dict[str, str]:
        """The present text of each section that has any, by key and in order."""
        texts = {key: render() for key, render in self._renderers.items()}
        for file in self._load_files():
            label = self._workspace.label(file.path)
            texts[f"{INSTRUCTIONS}:{label}"] = prompt.instructions(label, file.text)
        return {key: texts[key] for key in sorted(texts, key=_position) if texts[key]}

    def send_changes(self, messages: Sequence[Message]) -> None:
        """Queues whatever this history lacks, or has in an older form, for the next message."""
        told: dict[str, str] = {}
        for message in messages:
            told |= message.digests if isinstance(message, UserMessage | Addendum) else {}
        sections = self.sections()
        if messages and not told:  # it is from Qwen Code or the first release: it may hold anything
            sections |= {key: "" for key in self._withdrawals if key not in sections}
        changed = _changed_sections(sections, told | self._conversation.digests)
        self.send(changed, CHANGED if told else "")

    def send(self, sections: dict[str, str], heading: str = "") -> None:
        """Queues these sections for the next message. An empty one is withdrawn."""
        texts = [text or self._withdrawal(key) for key, text in sections.items()]
        if any(texts):
            self._conversation.notes.append(paragraphs(heading, *texts))
            self._conversation.digests.update(digests_of(sections))

    def _withdrawal(self, key: str) -> str:
        kind, _, label = key.partition(":")
        if kind == INSTRUCTIONS:
            return prompt.instructions(label, FILE_WITHDRAWN)
        return self._withdrawals.get(key, "")


def digests_of(sections: dict[str, str]) -> dict[str, str]:
    return {key: _digest(text) for key, text in sections.items()}


def _changed_sections(sections: dict[str, str], told: dict[str, str]) -> dict[str, str]:
    now = sections | {key: "" for key in told if key not in sections}
    return {key: text for key, text in now.items() if _digest(text) != told.get(key)}


def _digest(text: str) -> str:
    return text and hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def _position(key: str) -> int:
    kind = key.partition(":")[0]
    return ORDER.index(kind) if kind in ORDER else len(ORDER)
