"""Plain words for the names under which the decision log records shortcuts and their reasons."""

SHORTCUTS = {
    "attach": "sending files before the model asks",
    "briefing": "sending git's state and the layout",
    "diagnostics": "adding the language server's errors",
    "finish": "answering along with the last calls",
    "index": "sending the code that the prompt describes",
    "leanSummary": "summarizing without thinking",
    "mention": "sending what you named with @",
    "recheck": "running the failed check again",
    "skillRun": "running a skill's command at once",
    "skipRound": "showing the output as the answer",
    "trimResults": "shortening long output",
    "warmCache": "filling the server's cache while you type",
}
VETOES = {
    "further_action": "the prompt asked for an action",
    "write_tool": "a call changed something",
    "unresolved_error": "a call had failed",
    "deep_reasoning": "the prompt asked for analysis",
    "cross_result": "there were many results to compare",
    "output_tokens": "the output was long",
    "would_compact": "the conversation was too long for it",
    "lang_unsupported": "the prompt's language is not known",
    "compact_or_clear": "the history had just been replaced",
    "no_gain": "it was not measured to be quicker",
    "skill_model": "a skill chose the model",
    "retry": "the round was a second try",
    "steering": "you had added a message",
}
FALLBACKS = {
    "tool_call_seen": "it tried to call a tool",
    "timeout": "it was too slow",
    "error": "its request failed",
}


def shortcut(name: str) -> str:
    return f"{SHORTCUTS[name]} ({name})" if name in SHORTCUTS else name


def reason(logged: str) -> str:
    """Explains a veto or a fallback. Any other reason is in plain words already."""
    return (VETOES | FALLBACKS).get(logged, logged)
