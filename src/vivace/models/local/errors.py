"""The two ways in which getting a model fails. The list of default models treats them apart."""

from vivace.core.errors import VivaceError


class UnavailableError(VivaceError):
    """The hub refuses the model, or has it in no usable form. Trying again will not help."""


class DownloadError(VivaceError):
    """The network or the hub failed. Trying again may help."""

    fault = "server"
