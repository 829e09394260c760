"""Asks typescript-language-server for a file's errors, since it never says when it has sent all."""

from pathlib import Path

from vivace.core.messages import Json

COMMAND = "typescript.tsserverRequest"
CHECKS = ("syntacticDiagnosticsSync", "semanticDiagnosticsSync", "suggestionDiagnosticsSync")
SEVERITIES = {"warning": 2, "suggestion": 4}


def is_offered(capabilities: Json) -> bool:
    return COMMAND in (capabilities.get("executeCommandProvider") or {}).get("commands", ())


def requests(path: Path) -> list[Json]:
    """The parameters of each `workspace/executeCommand`."""
    return [{"command": COMMAND, "arguments": [check, {"file": path.as_uri()}]} for check in CHECKS]


def diagnostics_in(reply: Json | None) -> list[Json]:
    return [
        {
            "range": {"start": _position(item["start"]), "end": _position(item["end"])},
            "message": item["text"],
            "severity": SEVERITIES.get(item["category"], 1),
        }
        for item in (reply or {}).get("body") or ()
    ]


def _position(place: Json) -> Json:
    return {"line": place["line"] - 1, "character": place["offset"] - 1}
