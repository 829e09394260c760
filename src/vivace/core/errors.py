"""Errors that end a turn or a run. Those that the model should see are in `tool`."""


class VivaceError(Exception):
    """A failure whose message is written for the user."""

    exit_code = 1
    kind = "unknown"  # as a StopFailure hook is told


class InternalError(VivaceError):
    """A bug in Vivace."""

    def __init__(self, cause: BaseException) -> None:
        super().__init__(f"Vivace hit a fault of its own. {type(cause).__name__}: {cause}")
        self.__cause__ = cause


class InputError(VivaceError):
    """A prompt or an argument that cannot be used."""

    exit_code = 42


class ConfigError(VivaceError):
    """A settings, context or skill file that cannot be used."""

    exit_code = 52


class SignInUnsupportedError(ConfigError):
    """The settings choose one of Qwen Code's ways to sign in that Vivace lacks."""


class RoundLimitError(VivaceError):
    """The turn used all the rounds that it may."""

    exit_code = 53


class BudgetError(VivaceError):
    """An unattended run used all the calls or the time that it may."""

    exit_code = 55


class ModelError(VivaceError):
    """The model server failed, and retrying did not or would not help."""


class ContextOverflowError(ModelError):
    """The request is longer than the model's context window."""

    limit: int | None = None  # the window in tokens, if the server named it
