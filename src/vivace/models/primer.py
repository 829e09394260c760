"""Recasts a conversation for a model that is too small to follow instructions.

Such a model copies what it last saw. Straight after its tools' declarations, it calls one whatever
it is told, and picks the name from the notes. So the notes go first, then examples, and each
message ends with the user's own words.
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


class Question(NamedTuple):
    name: str  # of the file
    text: str  # of the file
    words: str
    answer: str


PRACTICE = "The first requests are practice, on made-up files."
PAIRS = (
    (
        "practice3",
        Question("box.cfg", "size = 3", "What is the size in box.cfg?", "The size is 3."),
        Question(
            "NOTES.txt",
            "Written by the release team.",
            "Who wrote NOTES.txt?",
            "The release team wrote it.",
        ),
    ),
    (
        "practice4",
        Question("stop.sh", "exit 1", "What does stop.sh do?", "It exits with an error."),
        Question("wait.sh", "sleep 5", "What does wait.sh do?", "It waits for five seconds."),
    ),
)


def primed(messages: Sequence[Message], tools: Container[str]) -> list[Message]:
    notes = ""
    if messages and isinstance(first := messages[0], UserMessage):
        notes, messages = first.notes, [replace(first, notes=""), *messages[1:]]
    opening = UserMessage(PRACTICE, notes), AssistantMessage("Understood.")
    return [_words_last(message) for message in (*opening, *_examples(tools), *messages)]


def _examples(tools: Container[str]) -> Iterator[Message]:
    """The last is in words: after a call, the model reads attached files again."""
    if "run_shell_command" in tools:
        yield UserMessage("Show me the disk space.")
        yield from _call("practice1", "run_shell_command", "12G free", command="df -h .")
        yield AssistantMessage("12 GB are free.")
    if "edit" in tools:
        # A whole line: shown a word, the model puts a new value in the place of its name.
        old, new = "<h1>Start</h1>", "<h1>Home</h1>"
        yield _about("index.html", f"{old}\n<p>Hi</p>", "Make the title in index.html say Home")
        change = {"file_path": "index.html", "old_string": old, "new_string": new}
        yield from _call("practice2", "edit", "Updated index.html.", **change)
        yield AssistantMessage("The title now says Home.")
    # In pairs: shown only answers from attachments, it makes up what a file says.
    for call_id, unseen, attached in PAIRS:
        if "read_file" in tools:
            yield UserMessage(unseen.words)
            yield from _call(call_id, "read_file", unseen.text, file_path=unseen.name)
            yield AssistantMessage(unseen.answer)
        yield _about(attached.name, attached.text, attached.words)
        yield AssistantMessage(attached.answer)


def _about(name: str, text: str, words: str) -> UserMessage:
    return UserMessage(words, attachments=framed([block(name, text)], {name: True}))


def _call(call_id: str, tool: str, result: str, **arguments: str) -> Iterator[Message]:
    yield AssistantMessage(calls=(ToolCall(call_id, tool, json.dumps(arguments)),))
    yield ToolMessage(call_id, result)


def _words_last(message: Message) -> Message:
    if not isinstance(message, UserMessage):
        return message
    return replace(message, text=paragraphs(message.attachments, message.text), attachments="")
