"""Adds practice exchanges to a conversation, for a model too small to follow instructions.

Such a model copies what it last saw. Straight after the tool declarations, it calls a tool whatever
it is told, and picks the tool's name from the notes. So the notes go first, then the examples, and
each message ends with the user's own words.
"""

import json
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vivace.core.attachments import block, framed
from vivace.core.messages import (
    AssistantMessage,
    Message,
    ToolCall,
    ToolMessage,
    UserMessage,
    paragraphs,
)


class Example(NamedTuple):
    """A practice question about a made-up file."""

    file_name: str
    file_text: str
    question: str
    answer: str


PRACTICE = "The first requests are practice, on made-up files."
EXAMPLE_PAIRS = (
    (
        "practice3",
        Example("box.cfg", "size = 3", "What is the size in box.cfg?", "The size is 3."),
        Example(
            "NOTES.txt",
            "Written by the release team.",
            "Who wrote NOTES.txt?",
            "The release team wrote it.",
        ),
    ),
    (
        "practice4",
        Example("stop.sh", "exit 1", "What does stop.sh do?", "It exits with an error."),
        Example("wait.sh", "sleep 5", "What does wait.sh do?", "It waits for five seconds."),
    ),
)


def primed(messages: Sequence[Message], tools: Container[str]) -> list[Message]:
    """Returns `messages` after the practice exchanges that use only the given tools."""
    notes = ""
    if messages and isinstance(first := messages[0], UserMessage):
        notes, messages = first.notes, [replace(first, notes=""), *messages[1:]]
    opening = UserMessage(PRACTICE, notes), AssistantMessage("Understood.")
    return [_attachments_first(message) for message in (*opening, *_examples(tools), *messages)]


def _examples(tools: Container[str]) -> Iterator[Message]:
    """Yields the exchanges. The last has no call: after one, the model rereads attached files."""
    if "run_shell_command" in tools:
        yield UserMessage("Show me the disk space.")
        yield from _call("practice1", "run_shell_command", "12G free", command="df -h .")
        yield AssistantMessage("12 GB are free.")
    if "edit" in tools:
        # Replace a whole line. Shown one word, the model overwrites a name instead of its value.
        old, new = "<h1>Start</h1>", "<h1>Home</h1>"
        yield _with_attachment(
            "index.html", f"{old}\n<p>Hi</p>", "Make the title in index.html say Home"
        )
        change = {"file_path": "index.html", "old_string": old, "new_string": new}
        yield from _call("practice2", "edit", "Updated index.html.", **change)
        yield AssistantMessage("The title now says Home.")
    # Show both cases. Shown only attached files, the model makes up what other files say.
    for call_id, unattached, attached in EXAMPLE_PAIRS:
        if "read_file" in tools:
            yield UserMessage(unattached.question)
            yield from _call(
                call_id, "read_file", unattached.file_text, file_path=unattached.file_name
            )
            yield AssistantMessage(unattached.answer)
        yield _with_attachment(attached.file_name, attached.file_text, attached.question)
        yield AssistantMessage(attached.answer)


def _with_attachment(name: str, text: str, prompt: str) -> UserMessage:
    return UserMessage(prompt, attachments=framed([block(name, text)], {name: True}))


def _call(call_id: str, tool: str, result: str, **arguments: str) -> Iterator[Message]:
    yield AssistantMessage(calls=(ToolCall(call_id, tool, json.dumps(arguments)),))
    yield ToolMessage(call_id, result)


def _attachments_first(message: Message) -> Message:
    if not isinstance(message, UserMessage):
        return message
    return replace(message, text=paragraphs(message.attachments, message.text), attachments="")
