"""Vivace, a terminal coding agent. `__all__` is the library; everything else is private."""

__all__ = [
    "Agent",
    "ApprovalRequested",
    "CallEnded",
    "CallStarted",
    "Kind",
    "Retrying",
    "TextDelta",
    "Tool",
    "ToolError",
    "ToolResult",
    "TurnEnded",
    "VivaceError",
]

TYPE_CHECKING = False  # the command imports this module too, so even typing is not imported
if TYPE_CHECKING:
    from vivace.core.errors import VivaceError
    from vivace.core.events import (
        ApprovalRequested,
        CallEnded,
        CallStarted,
        Retrying,
        TextDelta,
        TurnEnded,
    )
    from vivace.core.tool import Kind, Tool, ToolError, ToolResult
    from vivace.core.version import __version__ as __version__
    from vivace.session.library import Agent
else:

    def __getattr__(name):
        from importlib import import_module

        for place in ("core.version", "core.errors", "core.tool", "core.events", "session.library"):
            is_public = name in __all__ or name == "__version__"
            if is_public and hasattr(module := import_module(f"vivace.{place}"), name):
                return getattr(module, name)
        raise AttributeError(f"module 'vivace' has no attribute {name!r}")

    def __dir__():
        return __all__
