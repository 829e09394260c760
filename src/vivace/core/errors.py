"""Errors that end a turn or a run. Those that the model should see are in `tool`."""


class VivaceError(Exception):
    """A failure whose message is written for the user."""

    exit_code = 1


class InputError(VivaceError):
    """A prompt or an argument that cannot be used."""

    exit_code = 42


class ConfigError(VivaceError):
    """A settings, context or skill file that cannot be used."""

    exit_code = 52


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
