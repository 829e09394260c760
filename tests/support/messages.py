"""Reads Qwen Code's JSON messages as a strict client would."""

import json


def checked(text):
    """The messages, once it is clear that each call has one result and each block is closed."""
    messages, open_calls, open_parts = [json.loads(line) for line in text.splitlines()], [], []
    for message in messages:
        for block in message.get("message", {}).get("content", ()):
            if block["type"] == "tool_use":
                open_calls.append(block["id"])
            elif block["type"] == "tool_result":
                open_calls.remove(block["tool_use_id"])
        part, _, step = message.get("event", {}).get("type", "").rpartition("_")
        if step == "start":
            open_parts.append(part)
        elif step == "stop":
            assert open_parts.pop() == part
    assert (open_calls, open_parts) == ([], [])
    return messages


def outline(messages):
    """A word or a text for each whole message."""
    return [
        block.get("text") or block.get("name") or block.get("subtype") or block["type"]
        for message in messages
        if message["type"] != "stream_event"
        for block in message.get("message", {}).get("content", [message])
    ]
