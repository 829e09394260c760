"""Reads content that a server sends as parts, where OpenAI's chat format has a string."""

from collections.abc import Iterator

THINKING_PARTS = ("thinking", "reasoning", "reasoning_text", "summary_text")
# Where a part keeps its text, or further parts: Mistral nests in `thinking`, Databricks `summary`.
TEXT_FIELDS = ("text", "thinking", "reasoning", "summary", "content", "refusal", "value")


def texts_in(content: object, *, is_thinking: bool = False) -> Iterator[tuple[str, bool]]:
    """Yields each text in a string, a part or a list of either, and whether it is thinking."""
    match content:
        case str():
            yield content, is_thinking
        case list():
            for part in content:
                yield from texts_in(part, is_thinking=is_thinking)
        case dict():
            is_thinking |= content.get("type") in THINKING_PARTS or bool(content.get("thought"))
            inner = next(filter(None, map(content.get, TEXT_FIELDS)), None)
            yield from texts_in(inner, is_thinking=is_thinking)


def text_of(content: object) -> str:
    return "".join(text for text, _ in texts_in(content))
