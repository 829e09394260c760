"""Converts the messages that Qwen Code stores, which are in Gemini's format."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from vivace.core.messages import (
    Addendum,
    AssistantMessage,
    Image,
    Json,
    Message,
    ToolCall,
    ToolMessage,
    UserMessage,
)


class _Function(Struct):
    """A call or its response."""

    name: str = ""
    id: str | None = None
    args: Json | None = None
    response: Json | None = None


class _Data(Struct, rename="camel"):
    mime_type: str = ""
    data: str = ""


class _Part(Struct, rename="camel"):
    text: str = ""
    thought: bool = False
    function_call: _Function | None = None
    function_response: _Function | None = None
    inline_data: _Data | None = None


class Content(Struct):
    role: str = "user"
    parts: list[_Part] = []


class Converter:
    """Converts messages in order, since a call with no id is paired with its result by position."""

    def __init__(self) -> None:
        self._count = 0
        self._unnamed: list[str] = []

    def messages(self, content: Content, model: str) -> Iterator[Message]:
        texts = [part.text for part in content.parts if part.text and not part.thought]
        if content.role == "model":
            self._unnamed.clear()
            calls = tuple(self._call(p.function_call) for p in content.parts if p.function_call)
            if texts or calls:
                thoughts = "".join(part.text for part in content.parts if part.thought)
                yield AssistantMessage("".join(texts), thoughts, calls, model)
            return
        results = [self._result(p.function_response) for p in content.parts if p.function_response]
        data = (part.inline_data for part in content.parts if part.inline_data)
        images = tuple(Image(d.mime_type, d.data) for d in data if d.mime_type.startswith("image/"))
        yield from results
        if results and texts:
            yield Addendum("".join(texts))
        elif not results and (texts or images):
            first, *rest = texts or [""]
            yield UserMessage(first, attachments="\n".join(rest).strip(), images=images)

    def _call(self, call: _Function) -> ToolCall:
        if not (call_id := call.id):
            self._count += 1
            self._unnamed.append(call_id := f"imported_{self._count}")
        return ToolCall(call_id, call.name, msgspec.json.encode(call.args or {}).decode())

    def _result(self, result: _Function) -> ToolMessage:
        call_id = result.id or (self._unnamed.pop(0) if self._unnamed else "")
        response = result.response or {}
        value = response.get("error") or response.get("output", response)
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        return ToolMessage(call_id, text or "(no output)", bool(response.get("error")))
