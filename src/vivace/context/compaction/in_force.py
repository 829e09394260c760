"""Says again, word for word, the instructions that a compaction would otherwise drop."""

import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from vivace.context.compaction.summary import clipped
from vivace.core.arguments import unwrapped
from vivace.core.messages import (
    AssistantMessage,
    Message,
    ToolCall,
    ToolMessage,
    UserMessage,
    paragraphs,
    prompts_in,
)
from vivace.core.text import counted, estimate_tokens

STANDING = "These were given earlier, and still hold unless their task is done:"
NO_ROOM = "There is no room to repeat this. Load or read it again if you need it: {}"
SAID = "The user's earlier messages, oldest first. Their rules hold until the user lifts them:"
UNSAID = "({} left out, which the summary covers.)"
PROMPT_SHARE = 0.3  # of the room
MAX_PROMPT_TOKENS, MAX_SAID_TOKENS = 2_000, 6_000
# When not all of the user's messages fit, those that sound like a rule go first.
RULE_WORDS = (
    r"(?i)\b(?:always|never|must|only|avoid|from now on|remember|do not|don['’]?t)\b"
    "|不要|不许|不能|别|禁止|必须|始终|总是|一律|以后|记住"
)


class InForce(Struct, frozen=True):
    standing: Sequence[str]  # texts that stay in force once the history has held them
    reminders: Sequence[str]  # the present state of things, such as the to-do list
    prompts: Sequence[str]

    def restated(self, old: Sequence[Message], new: Sequence[Message], room: float) -> str:
        """What `new` lacks of this, in about `room` tokens."""
        before, after = _text_of(old), _text_of(new)
        said = _said(self.prompts, new, min(PROMPT_SHARE * room, MAX_SAID_TOKENS))
        reminders = paragraphs(*self.reminders)
        room -= estimate_tokens(said + reminders)
        lost = [
            text for text in dict.fromkeys(self.standing) if text in before and text not in after
        ]
        kept: list[str] = []
        for text in sorted(lost, key=before.rfind, reverse=True):
            fits = estimate_tokens(text) <= room
            kept.insert(0, text if fits else NO_ROOM.format(text.partition("\n")[0]))
            room -= estimate_tokens(kept[0])
        return paragraphs(said, STANDING if kept else "", *kept, reminders)


def _said(prompts: Sequence[str], new: Sequence[Message], room: float) -> str:
    """Quotes the prompts that are no longer messages of their own."""
    present = set(prompts_in(new))
    most = min(MAX_PROMPT_TOKENS, int(room / 2))
    gone = [clipped(text, most) for text in prompts if text not in present]
    newest_first = list(dict.fromkeys(reversed(gone)))
    chosen = set()
    for text in sorted(newest_first, key=lambda text: not re.search(RULE_WORDS, text)):
        if estimate_tokens(text) <= room:
            room -= estimate_tokens(text)
            chosen.add(text)
    quotes = [f"<user>{text}</user>" for text in reversed(newest_first) if text in chosen]
    left_out = len(newest_first) - len(chosen)
    rest = [UNSAID.format(counted(left_out, "message"))] if left_out else []
    return "\n".join([SAID, *quotes, *rest]) if quotes else ""


def _text_of(messages: Sequence[Message]) -> str:
    return "\0".join(_texts(messages))


def _texts(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        if isinstance(message, UserMessage | ToolMessage):
            yield message.content
        elif isinstance(message, AssistantMessage):
            yield from map(_argument_texts, message.calls)  # a plan, for one
        else:
            yield message.text


def _argument_texts(call: ToolCall) -> str:
    try:
        arguments = msgspec.json.decode(unwrapped(call).arguments, type=dict)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return ""
    return "\0".join(value for value in arguments.values() if isinstance(value, str))
