"""Reads a project's .lsp.json."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from vivace.config.load import Config
from vivace.config.places import LANGUAGE_SERVERS
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.workspace.reading import read_object

# For an entry with no extensionToLanguage. Any other language's files end in its own name.
EXTENSIONS = {
    "c": ".c .h",
    "cpp": ".cpp .cc .cxx .hpp .hh .c .h",
    "csharp": ".cs",
    "javascript": ".js .jsx .mjs .cjs",
    "kotlin": ".kt .kts",
    "python": ".py .pyi",
    "ruby": ".rb",
    "rust": ".rs",
    "typescript": ".ts .tsx .mts .cts",
    "yaml": ".yaml .yml",
}


class ServerSettings(Struct, frozen=True, rename="camel"):
    command: str = ""
    args: tuple[str, ...] = ()
    transport: str = "stdio"
    env: dict[str, str] = {}
    initialization_options: Any = None
    settings: Json = {}
    extension_to_language: dict[str, str] = {}
    workspace_folder: str = "."
    startup_timeout: Annotated[float, Meta(gt=0)] = 10_000

    def language_of(self, name: str, path: Path) -> str | None:
        """Returns the file's language id, or None if the server of this name does not take it."""
        usual = dict.fromkeys(EXTENSIONS.get(name.lower(), name).split(), name.lower())
        given = self.extension_to_language or usual
        return {f".{k.lower().lstrip('.')}": v for k, v in given.items()}.get(path.suffix.lower())


def server_settings(config: Config) -> dict[str, ServerSettings]:
    """Reads a trusted folder's servers. `trustRequired` is ignored, as the project wrote it too."""
    file, found = config.folder / LANGUAGE_SERVERS, {}
    for name, entry in (read_object(file) if config.is_trusted else {}).items():
        try:
            server = msgspec.convert(entry, ServerSettings, strict=False)
        except msgspec.ValidationError as error:
            raise ConfigError(f"{file}: {name}: {error}.") from None
        if server.transport != "stdio":
            config.warn(f"{file}: {name} is left out: only stdio is supported.")
        elif not server.command:
            raise ConfigError(f"{file}: {name} has no command.")
        else:
            found[name] = server
    return found
