"""The ways in which servers differ. `quirks_table` has the values for each."""

from msgspec import Struct, field

from vivace.core.messages import Json

# Placeholders in a profile's request fields, which are replaced by the conversation's values.
SESSION, EFFORT = "${session_id}", "${effort}"
OUTPUT_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")  # of effort, in order


class Quirks(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """What one server needs and supports. The defaults suit an unknown chat completions server."""

    context_window: int | None = None

    # What makes a history valid.
    must_alternate: bool = True  # no user message straight after a result
    call_id: str = ".+"  # a pattern; other ids are replaced
    needs_reasoning: bool = False  # on each assistant message, whoever wrote it
    unsigned_call: Json = {}  # fields added to a call that lacks this model's signature
    takes_images: bool = True
    parts_need_tools: bool = False  # without tools, content must be a string and so has no markers

    # Fields of a request.
    body: Json = field(default_factory=lambda: {"stream_options": {"include_usage": True}})
    tool_fields: Json = {}
    output_cap: str = "max_tokens"
    effort: Json = field(default_factory=lambda: {"reasoning_effort": EFFORT})
    effort_levels: tuple[str, ...] = ()  # if any, the nearest of them replaces another level
    no_thinking: Json = {}
    priority: Json = {}  # what asks for the priority tier, where there is one

    # The cache.
    marks_cache: bool = False
    cache_lifetime_s: float = 300
    warming: Json | None = field(default_factory=lambda: {"max_tokens": 1})  # None: do not warm
    cache_survives_no_thinking: bool = False
    cache_survives_no_calls: bool = False

    has_websocket: bool = False
    takes_bearer: bool = True  # beside x-api-key, on the Messages API
    writes_calls_as_text: bool = True
    needs_primer: bool = False  # see primer.py
