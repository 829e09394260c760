from pathlib import Path

import pytest

from vivace.permissions.secrets import looks_secret

SECRET = """.env .ENV .env.local prod.env .envrc id_rsa id_ed25519_work tls/server.KEY a.pem .npmrc
.netrc credentials credentials.json client_secret.json secrets.yaml .ssh/config .AWS/x/y
.qwen/settings.json .vivace/settings.json .qwen/oauth_creds.json .mcp.json .git/config"""
ORDINARY = """.env.example .env.local.sample id_rsa.pub env.py secrets.py credentials.go README.md
settings.json .vscode/settings.json .qwen/skills/a/SKILL.md keyboard.txt"""


@pytest.mark.parametrize(("names", "expected"), [(SECRET, True), (ORDINARY, False)])
def test_names(names, expected):
    assert [n for n in names.split() if looks_secret(Path("/p", n)) is not expected] == []
