"""Which text the model knew when it wrote the calls that are now running."""

import msgspec

from vivace.core.history import History
from vivace.core.messages import Addendum, AssistantMessage, Message, ToolMessage
from vivace.core.spans import Span
from vivace.workspace.text_file import TextFile

WRITING_TOOLS = ("edit", "write_file")


def lines_sent(history: History, file: TextFile) -> tuple[Span, ...]:
    """The lines of this version of a file that the model was sent, or wrote itself."""
    path, (sent, unsent) = str(file.path), _split(history)
    if any(seen.path == path for result in unsent for seen in result.seen):
        history = History(sent)
    if history.has_whole(path, file.digest):
        return ((1, len(file.lines)),)
    spans, total = history.spans_of(path, file.digest), len(file.lines)
    return tuple((first, min(last, total)) for first, last in spans if first <= total)


def is_quoted(history: History, text: str) -> bool:
    """Whether the conversation holds this very text, as it may after the file changed elsewhere."""
    return any(text in said for message in _split(history)[0] for said in _texts(message))


def _split(history: History) -> tuple[list[Message], list[ToolMessage]]:
    """The messages up to the latest reply, and the results since then of all but its edits."""
    messages = history.messages
    for position in reversed(range(len(messages))):
        if isinstance(reply := messages[position], AssistantMessage):
            edits = {call.id for call in reply.calls if call.name in WRITING_TOOLS}
            results = (m for m in messages[position:] if isinstance(m, ToolMessage))
            return messages[: position + 1], [m for m in results if m.call_id not in edits]
    return messages, []


def _texts(message: Message) -> list[str]:
    if isinstance(message, AssistantMessage):
        return [text for call in message.calls for text in _new_strings(call.arguments)]
    return [message.text if isinstance(message, Addendum) else message.content]


class _Written(msgspec.Struct):
    new_string: str = ""
    content: str = ""
    more_edits: "list[_Written] | None" = None


def _new_strings(arguments: str) -> list[str]:
    """The texts that a call writes to files."""
    try:
        call = msgspec.json.decode(arguments, type=_Written)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return []
    return [call.content, call.new_string, *(edit.new_string for edit in call.more_edits or ())]
