"""Errors that end a turn or a run. Errors for the model to read are in `tool`.

JSON output gives an error's class name as its type, so renaming a class changes that output.
"""

from collections.abc import Callable
from typing import ClassVar, Literal

Fault = Literal["user", "server", "vivace"]  # "user" covers input, settings and the account
ErrorKind = Literal[
    "rate_limit",
    "authentication_failed",
    "billing_error",
    "invalid_request",
    "server_error",
    "loop_detected",
    "unknown",
]


class VivaceError(Exception):
    """A failure whose message is written for the user."""

    exit_code = 1
    fault: Fault = "user"
    kind: ErrorKind = "unknown"  # passed to StopFailure hooks as it is


class InternalError(VivaceError):
    """A bug in Vivace. In the command, creating one saves its traceback to the debug log."""

    fault = "vivace"
    # Set by `store.debug_log.install`. It returns the log's path, or None if writing failed.
    save_traceback: ClassVar[Callable[[BaseException], object] | None] = None

    def __init__(self, cause: BaseException) -> None:
        message = f"Vivace hit a fault of its own. {type(cause).__name__}: {cause}"
        if InternalError.save_traceback and (path := InternalError.save_traceback(cause)):
            message += f" (the traceback is in {path})"
        super().__init__(message)
        self.__cause__ = cause


class SurroundingsError(VivaceError):
    """The system refused something: a full disk, a missing folder, a closed output."""

    def __init__(self, cause: OSError, what: str = "") -> None:
        subject = what or cause.filename or "The system refused an operation"
        super().__init__(f"{subject}: {cause.strerror or cause}.")
        self.__cause__ = cause


def as_vivace_error(error: BaseException) -> VivaceError:
    """Gives any failure a message for the user, and tells the system's from a bug."""
    if isinstance(error, VivaceError):
        return error
    if isinstance(error, BaseExceptionGroup):
        return as_vivace_error(error.exceptions[0])
    if isinstance(error, OSError) and error.errno:
        return SurroundingsError(error)
    return InternalError(error)


class InputError(VivaceError):
    """A prompt or an argument that cannot be used."""

    exit_code = 42


class ConfigError(VivaceError):
    """A settings, context or skill file that cannot be used."""

    exit_code = 52


class SignInUnsupportedError(ConfigError):
    """The settings choose a Qwen Code sign-in method that Vivace does not have."""


class RoundLimitError(VivaceError):
    """The turn reached its limit on rounds."""

    exit_code = 53


class BudgetError(VivaceError):
    """An unattended run reached its limit on tool calls, time or spending."""

    exit_code = 55


class LoopError(VivaceError):
    """The model kept making the same call and getting the same result."""

    fault = "server"
    kind = "loop_detected"


class ModelError(VivaceError):
    """A request to the model server failed, and retrying did not or would not help."""

    def __init__(
        self, message: str, kind: ErrorKind = "server_error", fault: Fault = "server"
    ) -> None:
        super().__init__(message)
        self.kind, self.fault = kind, fault


class CutReplyError(ModelError):
    """The server cut a reply short, and it could not be continued to its end."""

    def __init__(self, message: str, text: str, kind: ErrorKind = "unknown") -> None:
        super().__init__(message, kind)
        self.text = text  # as much of the answer as there is


class ContextOverflowError(ModelError):
    """The request is longer than the model's context window."""

    def __init__(self, message: str, limit: int | None = None) -> None:
        super().__init__(message, "invalid_request")
        self.limit = limit  # the window in tokens, if the server named it
