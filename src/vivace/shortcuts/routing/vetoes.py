"""The reasons why a round after a batch needs the primary model and its reasoning."""

from msgspec import Struct

MANY_CALLS = 3
MIN_GAIN = 1.5


class BatchFacts(Struct, frozen=True, kw_only=True):
    """What the vetoes look at. With the defaults, none applies."""

    has_action_word: bool = False
    has_write: bool = False
    has_unresolved_error: bool = False
    has_analysis_word: bool = False
    distinct_calls: int = 0
    output_tokens: int = 0
    max_output_tokens: int = 0
    is_language_known: bool = True
    is_after_reset: bool = False
    # These two are about the fast model, and stay as they are where there is none.
    would_compact: bool = False
    gain: float | None = MIN_GAIN  # the primary's time over the fast model's; None if unmeasured


def veto(facts: BatchFacts) -> str | None:
    """Returns the first veto that applies."""
    vetoes = {
        "further_action": facts.has_action_word,
        "write_tool": facts.has_write,
        "unresolved_error": facts.has_unresolved_error,
        "deep_reasoning": facts.has_analysis_word,
        "cross_result": facts.distinct_calls >= MANY_CALLS,
        "output_tokens": facts.output_tokens > facts.max_output_tokens,
        "would_compact": facts.would_compact,
        "lang_unsupported": not facts.is_language_known,
        "compact_or_clear": facts.is_after_reset,
        "no_gain": facts.gain is None or facts.gain < MIN_GAIN,
    }
    return next((reason for reason, applies in vetoes.items() if applies), None)
