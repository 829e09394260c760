"""Adds variables from dotenv files and settings to a copy of the real environment."""

import io
import os
from collections.abc import Collection, Mapping
from itertools import takewhile
from pathlib import Path

from vivace.config.places import QWEN, VIVACE, user_folders
from vivace.core.errors import ConfigError
from vivace.workspace.folders import real
from vivace.workspace.reading import read_text

DOTENV = ".env"
# An application sets these for itself, in its plain .env.
EXCLUDED = ("DEBUG", "DEBUG_MODE")
# These move configuration, weaken TLS or the sandbox, or load code into every command.
# No project sets them.
RESERVED = (
    *("QWEN_HOME", "QWEN_RUNTIME_DIR", "VIVACE_HOME", "HOME", "QWEN_TLS_INSECURE"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "SSLKEYLOGFILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "NODE_TLS_REJECT_UNAUTHORIZED", "NODE_OPTIONS", "NODE_PATH"),
    *("BASH_ENV", "ZDOTDIR", "LD_PRELOAD", "LD_AUDIT", "LD_LIBRARY_PATH"),
    *("QWEN_SANDBOX", "SEATBELT_PROFILE"),
)


def is_reserved(name: str) -> bool:
    """Whether a project may not set this variable."""
    is_path_override = name.startswith("QWEN_CODE_") and name.endswith("_PATH")
    return name in RESERVED or is_path_override or name.startswith(("DYLD_", "BASH_FUNC_"))


def with_fixed_path(env: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment with only the absolute folders of PATH.

    With `.` or an empty entry in PATH, a project could supply Vivace's helper programs.
    """
    folders = filter(os.path.isabs, env.get("PATH", os.defpath).split(os.pathsep))
    return {**env, "PATH": os.pathsep.join(folders) or os.defpath}


def is_dotenv(path: Path) -> bool:
    name = path.name.lower()
    return name.endswith(DOTENV) or name.startswith((".env.", ".envrc"))


def project_dotenvs(folder: Path) -> list[Path]:
    """Returns the nearest `.vivace/.env`, then the dotenv file that Qwen Code would read."""
    home = real(Path.home())
    above = list(takewhile(lambda up: up != home, (folder, *folder.parents)))
    own = (up / VIVACE / DOTENV for up in above)
    shared = (file for up in above for file in (up / QWEN / DOTENV, up / DOTENV))
    nearest = (next(filter(os.path.isfile, files), None) for files in (own, shared))
    return [file for file in nearest if file]


def user_dotenvs() -> list[Path]:
    files = (place / DOTENV for place in (*reversed(user_folders()), Path.home()))
    return list(filter(os.path.isfile, files))


def read_dotenv(path: Path, warnings: list[str]) -> dict[str, str]:
    """Reads a dotenv file. An error is only a warning, as the file may be another program's."""
    from dotenv.parser import parse_stream

    try:
        bindings = list(parse_stream(io.StringIO(read_text(path))))
    except ConfigError as error:
        warnings.append(str(error))
        return {}
    if bad := next((b.original for b in bindings if b.error), None):
        line = bad.line + bad.string.removesuffix(bad.string.lstrip()).count("\n")
        warnings.append(f"{path}:{line}: is not NAME=value, and was skipped.")
    return {b.key: b.value for b in bindings if b.key and b.value is not None}


def read_project_dotenv(
    path: Path, excluded: Collection[str], warnings: list[str]
) -> dict[str, str]:
    barred = () if path.parent.name in (QWEN, VIVACE) else {*EXCLUDED, *excluded}
    variables = read_dotenv(path, warnings)
    return {k: v for k, v in variables.items() if k not in barred and not is_reserved(k)}


def fill(env: dict[str, str], variables: Mapping[str, str]) -> None:
    """Sets the variables that are missing or empty in `env`."""
    for name, value in variables.items():
        if not name or "=" in name or "\0" in name + value:
            raise ConfigError(f"{name!r} cannot be an environment variable: it has = or NUL in it.")
        if not env.get(name):
            env[name] = value
