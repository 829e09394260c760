"""Files whose names suggest that they hold keys or passwords."""

import re
from fnmatch import fnmatchcase
from pathlib import PurePath

FOLDERS = (".ssh", ".aws", ".azure", ".gnupg", ".kube", ".password-store")
NAMES = (
    *(".envrc", ".npmrc", ".netrc", "_netrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd"),
    *(".git-credentials", ".dockercfg", ".s3cfg", ".vault-token", ".mcp.json", ".claude.json"),
    *(".bash_history", ".zsh_history", ".dev.vars", "auth.json", "kubeconfig", ".boto"),
    *(".dockerconfigjson", ".flaskenv", ".terraformrc", ".vault_pass", "token.json", "token.txt"),
)
SUFFIXES = (
    *(".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx"),
    *(".tfvars", ".tfvars.json", ".tfstate", ".keytab", ".kubeconfig", ".ovpn", ".token"),
)
PREFIXES = (".env.", ".env-", ".env_", ".env~", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
# These words mark a data file; `secrets.py` and `credentials.go` are code.
WORDS = (
    *("credentials", "creds", "secret", "passwords", "account", "adminsdk", "key", "token"),
    *("_rsa", "_dsa", "_ecdsa", "_ed25519"),
)
# How the words are used: `secrets.prod.yaml` and `deploy_key`, but not `secretary.txt` or `hotkey`.
STEM = (
    r"(?:credentials|creds|secrets?|passwords|service[_-]account|_(?:rsa|dsa|ecdsa|ed25519)"
    r"|(?:account|access|api|deploy|host|master|private|secret|signing|ssh)[_-]?keys?"
    r"|(?:access|api|auth)[_-]?token)(?:\.|$)"
    r"|^(?:credentials|secrets|client_secret)[_-]|adminsdk|^serviceaccount$"
)
DATA_SUFFIXES = (
    *("", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".txt"),
    *(".csv", ".xml", ".prod", ".production", ".local"),
)
BACKUP_SUFFIXES = (".bak", ".backup", ".old", ".orig", "~")
PUBLIC_SUFFIXES = (".example", ".sample", ".template", ".dist", ".pub")
TOOL_FOLDERS = (".qwen", ".vivace", ".claude", ".gemini", ".codex", ".docker", ".git", "gh")
TOOL_SETTINGS = ("settings.", "config.", "hosts.", "mcp-oauth-tokens.")
# A path in lower case that holds none of these does not look secret.
CUES = (*FOLDERS, *NAMES, *SUFFIXES, *PREFIXES, *WORDS, *TOOL_SETTINGS)
COMMON_NAMES = (".env", ".env.local", ".npmrc", ".netrc", "id_rsa", "id_ed25519")


def looks_secret(path: PurePath) -> bool:
    """Whether the path's name, in any letter case, suggests secrets. The caller resolves links."""
    *folders, name = str(path).lower().split("/")
    if any(part in FOLDERS for part in (*folders, name)):
        return True
    for suffix in BACKUP_SUFFIXES:
        name = name.removesuffix(suffix)
    if name.endswith(PUBLIC_SUFFIXES):
        return False
    return (
        name in NAMES
        or name.endswith(SUFFIXES)
        or name.startswith(PREFIXES)
        or _is_secret_data(PurePath(name))
        or (path.parent.name.lower() in TOOL_FOLDERS and f"{name}.".startswith(TOOL_SETTINGS))
        or (name == "settings.json" and folders[-3:-1] == [".vivace", "projects"])
    )


def secret_name_for(glob: str) -> str | None:
    """A secret-like name that the glob singles out, as `.env*` does and `*.json` does not."""
    glob = glob.lower().rpartition("/")[2]
    literal = re.sub(r"\[(.)[^\]]*\]|[*?]", r"\1", glob)
    is_general = not literal.strip(".") and not glob.startswith(".")
    matched = [] if is_general else [name for name in COMMON_NAMES if fnmatchcase(name, glob)]
    return next((name for name in (*matched, literal) if looks_secret(PurePath(name))), None)


def _is_secret_data(name: PurePath) -> bool:
    has_word = name.suffix in DATA_SUFFIXES and any(word in name.stem for word in WORDS)
    return has_word and bool(re.search(STEM, name.stem))
