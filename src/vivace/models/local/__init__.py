"""The embedded model. Its libraries, the `local` extra, load only when they are needed."""

from vivace.models.local.server import LocalModel, serve

__all__ = ["LocalModel", "serve"]
