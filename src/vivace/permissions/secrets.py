"""Files whose names suggest that they hold keys or passwords."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

FOLDERS = (".ssh", ".aws", ".azure", ".gnupg", ".kube", ".password-store")
NAMES = (
    *(".envrc", ".npmrc", ".netrc", "_netrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd"),
    *(".git-credentials", ".dockercfg", ".s3cfg", ".vault-token", ".mcp.json", ".claude.json"),
    *(".bash_history", ".zsh_history", ".dev.vars", "auth.json", "kubeconfig"),
)
SUFFIXES = (
    *(".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx"),
    *(".tfvars", ".tfstate", ".tfstate.backup"),
)
PREFIXES = (".env.", ".env-", ".env_", ".env~", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
# These words mark a data file; `secrets.py` and `credentials.go` are code.
WORDS = ("credentials", "creds", "secret", "secrets", "service-account", "service_account")
DATA_SUFFIXES = ("", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".txt", ".csv", ".xml")
PUBLIC_SUFFIXES = (".example", ".sample", ".template", ".dist", ".pub")
TOOL_FOLDERS = (".qwen", ".vivace", ".claude", ".gemini", ".codex", ".docker", ".git", "gh")
TOOL_SETTINGS = ("settings.", "config.", "hosts.", "mcp-oauth-tokens.")


def looks_secret(path: PurePath) -> bool:
    """Whether the path's name, in any letter case, suggests secrets. The caller resolves links."""
    path = PurePath(str(path).lower())
    name = path.name
    if any(part in FOLDERS for part in path.parts):
        return True
    if name.endswith(PUBLIC_SUFFIXES):
        return False
    return (
        name in NAMES
        or name.endswith(SUFFIXES)
        or name.startswith(PREFIXES)
        or (path.suffix in DATA_SUFFIXES and path.stem.endswith(WORDS))
        or (path.parent.name in TOOL_FOLDERS and f"{name}.".startswith(TOOL_SETTINGS))
    )


def may_look_secret(paths: Sequence[str]) -> Iterator[str]:
    """Yields the few paths of a long list that are worth giving to `looks_secret`."""
    text = "\0".join(paths).lower()
    cues = (*FOLDERS, *NAMES, *SUFFIXES, *PREFIXES, *WORDS, *TOOL_SETTINGS)
    present = [cue for cue in cues if cue in text]
    return (path for path in paths if any(map(path.lower().__contains__, present)))
