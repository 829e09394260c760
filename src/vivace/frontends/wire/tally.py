"""Counts the tokens, times and calls that a result message reports."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable

from vivace.core import events
from vivace.core.messages import Json
from vivace.core.tool import Kind
from vivace.frontends.wire.messages import input_of

DECISIONS = ("accept", "reject", "modify", "auto_accept")


class Tally:
    def __init__(self, offers: Callable[[str], bool]) -> None:
        self._offers = offers
        self._models: dict[str, Counter[str]] = defaultdict(Counter)
        self._tools: dict[str, Counter[str]] = defaultdict(Counter)
        self._lines = Counter[str]()
        self._model = ""
        self.begin()

    def begin(self) -> None:
        """Resets the figures for a new prompt. Tokens go on adding up, as in Qwen Code."""
        self._started, self._rounds, self._api_ms = time.monotonic(), 0, 0
        self._denials: list[Json] = []
        self._asked: set[str] = set()

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.SubagentEvent(event=events.RoundEnded() | events.CallEnded() as inner):
                self.on_event(inner)
            case events.RoundStarted():
                self._rounds, self._model = self._rounds + 1, event.model
            case events.Retrying():
                self._models[self._model].update(requests=1, errors=1)
            case events.RoundEnded():
                usage = event.usage or events.Usage(0, 0)
                self._api_ms += (ms := round(event.seconds * 1000))
                self._models[event.model].update(
                    requests=1,
                    ms=ms,
                    input=usage.input_tokens,
                    output=usage.output_tokens,
                    cached=usage.cached_tokens or 0,
                )
            case events.ApprovalRequested():
                self._asked.add(event.call.id)
            case events.CallEnded():
                self._count(event)

    def figures(self) -> Json:
        total = sum(self._models.values(), Counter[str]())
        return {
            "duration_ms": round((time.monotonic() - self._started) * 1000),
            "duration_api_ms": self._api_ms,
            "num_turns": self._rounds,
            "usage": {
                "input_tokens": total["input"],
                "output_tokens": total["output"],
                "cache_read_input_tokens": total["cached"],
                "total_tokens": total["input"] + total["output"],
            },
            "permission_denials": self._denials,
        }

    def stats(self) -> Json:
        total = _tool_stats(sum(self._tools.values(), Counter[str]()))
        return {
            "models": {name: _model_stats(counts) for name, counts in self._models.items()},
            "tools": {
                "totalCalls": total["count"],
                "totalSuccess": total["success"],
                "totalFail": total["fail"],
                "totalDurationMs": total["durationMs"],
                "totalDecisions": total["decisions"],
                "byName": {name: _tool_stats(counts) for name, counts in self._tools.items()},
            },
            "files": {"totalLinesAdded": self._lines["+"], "totalLinesRemoved": self._lines["-"]},
        }

    def _count(self, end: events.CallEnded) -> None:
        call, result = end.call, end.result
        code = result.error.code if result.error else None
        is_denied = code == "denied" or (code == "unknown_tool" and not self._offers(call.name))
        decision = "reject" if is_denied else "accept" if call.id in self._asked else "auto_accept"
        outcome = "fail" if code else "success"
        self._tools[call.name].update({outcome: 1, "ms": round(end.seconds * 1000)})
        self._tools[call.name][decision] += code != "invalid_arguments"
        if is_denied:
            denial = {"tool_name": call.name, "tool_use_id": call.id, "tool_input": input_of(call)}
            self._denials.append(denial)
        if end.kind is Kind.EDIT and result.syntax == "diff":
            hunks = result.shown.partition("@@")[2]
            self._lines.update(line[:1] for line in hunks.split("\n"))


def _model_stats(counts: Counter[str]) -> Json:
    return {
        "api": {
            "totalRequests": counts["requests"],
            "totalErrors": counts["errors"],
            "totalLatencyMs": counts["ms"],
        },
        "tokens": {
            "prompt": counts["input"],
            "candidates": counts["output"],
            "total": counts["input"] + counts["output"],
            "cached": counts["cached"],
            "thoughts": 0,  # they are among the candidates
        },
    }


def _tool_stats(counts: Counter[str]) -> Json:
    return {
        "count": counts["success"] + counts["fail"],
        "success": counts["success"],
        "fail": counts["fail"],
        "durationMs": counts["ms"],
        "decisions": {name: counts[name] for name in DECISIONS},
    }
