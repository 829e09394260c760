"""Which text the model knew when it wrote the calls that are now running."""

import msgspec

from vivace.core.history import History
from vivace.core.messages import Addendum, AssistantMessage, Message, ToolMessage
from vivace.core.spans import Span
from vivace.workspace.text_file import TextFile

WRITING_TOOLS = ("edit", "write_file", "notebook_edit")


def lines_sent(history: History, file: TextFile) -> tuple[Span, ...]:
    """The lines of this version of a file that the model was sent, or wrote itself."""
    path, history = str(file.path), _as_sent(history, file)
    if history.has_whole(path, file.digest):
        # A skill that was loaded counts as shown, though its front matter is not sent.
        if file.path.name == "SKILL.md" and file.text.rstrip() not in said_in(history):
            return ()
        return ((1, len(file.lines)),)
    spans, total = history.spans_of(path, file.digest), len(file.lines)
    return tuple((first, min(last, total)) for first, last in spans if first <= total)


def is_current(history: History, file: TextFile) -> bool:
    """Whether this is the version of the file that the model last saw something of."""
    path = str(file.path)
    seen = _as_sent(history, file).seen.get(path) or history.seen.get(path)
    return bool(seen and seen.digest == file.digest)


def said_in(history: History) -> str:
    """All the text that the model was sent, or wrote to files."""
    texts = (text for message in _split(history)[0] for text in _texts(message))
    return "".join(f"\n{text}\n\0" for text in texts)


def _as_sent(history: History, file: TextFile) -> History:
    """The history without what an earlier call of the same reply has shown of the file."""
    path, (sent, unsent) = str(file.path), _split(history)
    is_ahead = any(seen.path == path for result in unsent for seen in result.seen)
    return History(sent) if is_ahead else history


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
    new_source: str = ""
    more_edits: "list[_Written] | None" = None


def _new_strings(arguments: str) -> list[str]:
    """The texts that a call writes to files."""
    try:
        call = msgspec.json.decode(arguments, type=_Written)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return []
    further = (edit.new_string for edit in call.more_edits or ())
    return [call.content, call.new_string, call.new_source, *further]
