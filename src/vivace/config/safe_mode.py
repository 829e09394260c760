"""Safe mode loads no customisation. The settings of the connection and all limits still apply."""

import os

from vivace.config.layers import Entry

VARIABLES = ("QWEN_CODE_SAFE_MODE", "QWEN_CODE_SIMPLE")
CONNECTION = ("model", "security", "providerProtocol", "fastModel", "proxy", "env", "advanced")
LIMITS = ("context.fileFiltering", "tools.core", "tools.sandbox", "tools.executionSandbox")


def is_asked_for() -> bool:
    return any(os.environ.get(name, "").strip().lower() in ("1", "true") for name in VARIABLES)


def keeps(entry: Entry) -> bool:
    """Whether this setting still applies in safe mode."""
    name = entry.key.name
    is_cautious = name == "tools.approvalMode" and entry.key.doc.tidy(entry.written) == "default"
    return entry.is_harmless or is_cautious or name.startswith(CONNECTION + LIMITS)
