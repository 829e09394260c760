"""What a server offers, kept on disk so that it need not be started to find out."""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from vivace.config.schema import McpServer
from vivace.store.files import home, replace_file

VERSION = 1


class ToolEntry(Struct, frozen=True):
    name: str
    description: str = ""
    schema: Raw = Raw(b'{"type":"object"}')  # decoded only for a tool that is used


class Argument(Struct, frozen=True):
    name: str
    required: bool = False


class PromptEntry(Struct, frozen=True):
    name: str
    description: str = ""
    arguments: tuple[Argument, ...] = ()


class McpManifest(Struct, frozen=True):
    version: int
    tools: tuple[ToolEntry, ...] = ()
    prompts: tuple[PromptEntry, ...] = ()
    has_resources: bool = False
    problems: tuple[str, ...] = ()  # what is left out of it, for /mcp to show


def manifest_file(declared: McpServer, folder: Path) -> Path:
    """The cache's path: a hash, as a declaration may hold secrets. A command's is per folder."""
    identity = (
        [declared.http_url, declared.url, declared.type, declared.headers, declared.oauth],
        [declared.command, declared.args, declared.env, declared.command and str(folder)],
    )
    return home() / "mcp" / f"{hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]}.json"


def read_manifest(path: Path) -> McpManifest | None:
    try:
        manifest = msgspec.json.decode(path.read_bytes(), type=McpManifest)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    return manifest if manifest.version == VERSION else None


def write_manifest(path: Path, manifest: McpManifest) -> None:
    with suppress(OSError):  # the next run asks the server again
        replace_file(path, msgspec.json.encode(manifest), private=True)
