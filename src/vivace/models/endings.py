"""What a server's reason for ending a reply means: done, cut, refused, or worth another try."""

from vivace.core.events import Notice
from vivace.core.messages import Cut
from vivace.models.assembly import Assembly
from vivace.models.failures import TransientError

# One vocabulary serves all formats, since gateways pass on the reasons of the server behind them.
DONE = (
    *("stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete", "completed"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
)
AT_LIMIT = (
    *("length", "model_length", "max_tokens", "max_output_tokens", "max_messages", "pause_turn"),
    *("model_context_window_exceeded", "reasoning_deadline_exceeded", "continuation"),
)
REFUSED = (
    *("content_filter", "content_filtered", "refusal", "sensitive", "guardrail_intervened"),
    *("safety", "image_safety", "recitation", "prohibited_content", "blocklist", "spii"),
    *("error_toxic", "language", "image_prohibited_content", "image_recitation", "escalation"),
    "model_armor",
)
GIVEN_UP = (
    *("abort", "aborted", "cancelled", "error", "failed", "timeout", "network_error"),
    *("insufficient_system_resource", "engine_overloaded", "repetition"),
    *("malformed_function_call", "malformed_tool_use", "malformed_model_output"),
    *("unexpected_tool_call", "schema_enforcement_failed", "malformed_response"),
)
CUTS: dict[str, Cut] = {**dict.fromkeys(AT_LIMIT, "limit"), **dict.fromkeys(REFUSED, "filter")}
MAX_REASON_CHARS = 80


def apply_ending(assembly: Assembly, reason: str) -> None:
    """Marks the reply as cut, or raises TransientError, as the reason requires."""
    # Gemini's chat completions put a class in front: "content_filter: PROHIBITED_CONTENT".
    names = [name.strip() for name in reason.lower().split(":")]
    if given_up := next((name for name in names if name in GIVEN_UP), None):
        raise TransientError(f"The server gave up the reply ({given_up}).")
    if cut := next(filter(None, map(CUTS.get, names)), None):
        assembly.cut = assembly.cut or cut
    elif names[0] not in DONE:
        shown = repr(reason[:MAX_REASON_CHARS])
        assembly.emit(Notice(f"The reply may be incomplete: the server ended it with {shown}."))
