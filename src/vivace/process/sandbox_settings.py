"""Builds a conversation's sandbox from its settings, if they ask for one."""

from pathlib import Path
from typing import TYPE_CHECKING

from vivace.core.errors import VivaceError

if TYPE_CHECKING:
    from vivace.config.load import Config
    from vivace.process.sandbox import Sandbox

OFF, ON = ("false", "0", ""), ("true", "1", "bwrap", "sandbox-exec")
CONTAINERS = ("docker", "podman")


class SandboxError(VivaceError):
    """A sandbox was asked for in a way that cannot be followed."""

    exit_code = 44


def sandbox_for(config: "Config", temporary: Path, readable: list[Path]) -> "Sandbox | None":
    chosen = config.settings.tools.execution_sandbox
    if not (_is_switched_on(config) or chosen.filesystem or chosen.network or chosen.backend):
        return None
    from vivace.process.sandbox import Sandbox

    is_closed = config.env.get("SEATBELT_PROFILE", "").endswith(("-closed", "-proxied"))
    return Sandbox(
        temporary,
        readable,
        may_write=chosen.filesystem != "read-only",
        has_network=chosen.network == "open" if chosen.network else not is_closed,
    )


def _is_switched_on(config: "Config") -> bool:
    setting = str(config.settings.tools.sandbox).strip().lower()
    variable = config.env.get("QWEN_SANDBOX", "").strip().lower()
    source, value = ("QWEN_SANDBOX", variable) if variable else ("tools.sandbox", setting)
    if value in CONTAINERS:
        config.warnings.append(
            f"{source} names {value}. Vivace runs no container, and uses its own sandbox instead."
        )
    elif value not in (*ON, *OFF):
        raise SandboxError(f"{source} is {value!r}. Set it to true or false.")
    elif value in OFF and setting not in OFF:
        config.warnings.append(f"QWEN_SANDBOX={value} overrides --sandbox and tools.sandbox.")
    return value not in OFF
