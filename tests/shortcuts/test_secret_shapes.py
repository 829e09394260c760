import pytest

from vivace.shortcuts.outbox.secret_shapes import holds_secret

# Tokens are put together here, so that no scanner takes this file for a leak.
RANDOM = "q7Rk2Lw9Zx4Tb8Nc1Vd6Hs3Jm5Pf0Gy7Ua2E"
HEADER = "-----BEGIN {0}PRIVATE " + "KEY-----"
SECRETS = [
    *(("notes.md", f"{HEADER.format(kind)}\nabc\n") for kind in ("", "RSA ", "OPENSSH ")),
    ("a.json", f'{{"k": "{HEADER.format("")}\\nMIIE\\n"}}'),
    *(
        ("a.py", f"connect('{prefix}{RANDOM}')")
        for prefix in (
            "ghp_",
            "sk-",
            "sk-ant-api03-",
            "sk_live_",
            "AIza",
            "glpat-",
            "xoxb-1",
            "hf_",
        )
    ),
    ("a.go", "AKIA" + RANDOM[:16].upper()),
    ("a.sh", f"curl -H 'Authorization: Bearer {RANDOM}'"),
    ("a.js", f"const t = 'eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}'"),
    ("a.py", "URL = 'postgres://shop:hunter2@db.internal/shop'"),
    ("a.txt", "redis://:hunter2@cache:6379"),
    ("a.toml", 'password = "hunter2"'),
    ("a.yml", "db:\n  password: correct-horse-battery  # live\n"),
    ("a.json", '{"clientSecret":"s3cr3t!"}'),
    ("a.properties", "spring.datasource.password=Winter2024\n"),
    ("a.xml", "<password>Winter2024</password>"),
    ("web.config", '<add connectionString="Server=db;Password=Winter2024;" />'),
    ("settings.py", 'DB_PASSWORD = "hunter2"'),
    ("deploy.sh", "set -e\nexport DB_PASSWORD=hunter2\n"),
    ("a.py", f'client = Client(api_key="{RANDOM}")'),
    ("a.go", f'apiToken := "{RANDOM.lower()}"'),
    ("db.yaml", "kind: Secret\nmetadata:\n  name: db\ndata:\n  url: cG9zdGdyZXM=\n"),
    ("", "diff --git a/a.yml b/a.yml\n@@ -1 +0,0 @@\n-password: hunter2\n"),
]
ORDINARY = [
    ("a.py", "token = get_token()\npassword = self.password\nsecret = os.environ['SECRET']"),
    ("test_a.py", 'login(password="test")\nlogin(password="hunter2", token="abc123")'),
    ("a.py", f'DIGEST = "{"9f86d081" * 8}"\nID = "123e4567-e89b-12d3-a456-426614174000"'),
    ("a.py", f'if text.startswith("{HEADER.format("")}"):'),
    ("a.py", "URL = f'postgres://{user}:{password}@db'  # as in https://user:pass@host"),
    ("a.py", "token = base64.b64encode(sha256sum)\nkey = 'disk-usage-by-folder-and-by-user'"),
    ("settings.py", "PASSWORD = db_password\nSECRET_KEY = env('KEY')"),
    ("ci.yml", "token: ${{ secrets.TOKEN }}\npassword: $PASSWORD\nid-token: write"),
    ("compose.yml", "POSTGRES_PASSWORD: postgres\nsecret: tls-certificate\npassword: changeme"),
    ("package.json", '{"jsonwebtoken": "^9.0.2", "password": "Password"}'),
    ("app.yaml", "kind: Deployment\nenv:\n  - secretKeyRef:\n      key: password\n"),
    (".env.example", "API_KEY=your-key-here\nDB_PASSWORD=\nTOKEN=<token>"),
]


@pytest.mark.parametrize(("name", "text"), SECRETS)
def test_a_secret_is_found(name, text):
    assert holds_secret(text, name)


@pytest.mark.parametrize(("name", "text"), ORDINARY)
def test_ordinary_code_is_no_secret(name, text):
    assert not holds_secret(text, name)
