"""Reads content that a server sends as parts, where OpenAI's chat format has a string."""

from collections.abc import Iterator

from vivace.core.messages import Json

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


def thinking_parts(content: object) -> list[Json]:
    parts = content if isinstance(content, list) else [content]
    return [part for part in parts if isinstance(part, dict) and part.get("type") == "thinking"]


def joined_thinking(pieces: list[Json]) -> list[Json]:
    """Joins streamed thinking parts, to be sent back whole. A signature ends a part."""
    runs: list[list[Json]] = []
    for piece in pieces:
        if not runs or runs[-1][-1].get("signature"):
            runs.append([])
        runs[-1].append(piece)
    return [_whole_part(run) for run in runs]


def _whole_part(pieces: list[Json]) -> Json:
    fields = {key: value for piece in pieces for key, value in piece.items() if value is not None}
    text = "".join(text_of(piece.get("thinking")) for piece in pieces)
    is_nested = any(isinstance(piece.get("thinking"), list) for piece in pieces)
    return fields | {"thinking": [{"type": "text", "text": text}] if is_nested else text}
