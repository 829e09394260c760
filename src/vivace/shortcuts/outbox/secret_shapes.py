"""Recognises keys, tokens and passwords in text.

This runs between Enter and the first request. So each pattern has cues, plain words without which
it cannot match, and is compiled and run only on the lines that hold one.
"""

import re

# Each vendor's token starts with one of the prefixes, and goes on like the pattern.
TOKENS = (
    (("AKIA", "ASIA"), r"[A-Z0-9]{16}\b"),  # AWS
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"\w{30,}"),  # GitHub
    (("xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"), r"\d[\w-]{15,}"),  # Slack
    (("sk_live_", "rk_live_", "sk_test_", "whsec_"), r"[A-Za-z0-9]{16,}"),  # Stripe
    (("sk-", "xai-", "pplx-", "nvapi-"), r"(?:[a-z0-9]+-){0,3}(?=[\w-]*\d)\w{12}[\w-]{8,}"),
    (("AIza", "GOCSPX-", "ya29.", "glpat-", "glrt-", "gldt-"), r"[\w-]{20,}"),  # Google, GitLab
    (("hf_", "gsk_", "r8_", "npm_", "shpat_", "dop_v1_", "lin_api_"), r"[A-Za-z0-9]{30,}"),
    (("pypi-AgE", "dckr_pat_", "hvs.", "sq0atp-", "sq0csp-", "PMAK-", "ATATT"), r"[\w-]{22,}"),
    (("LTAI", "AKID"), r"(?=\w*\d)[A-Za-z0-9]{12,32}\b"),  # Alibaba Cloud, Tencent Cloud
    (("SG.",), r"[\w-]{16,}\.[\w-]{30,}"),  # SendGrid
    (("eyJ",), r"[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{16,}"),  # a signed JSON Web Token
    (("AGE-SECRET-KEY-1",), r"\w{40,}"),
    (("AccountKey=", "SharedAccessKey="), r"[\w+/]{40,}"),  # Azure
    (("hooks.slack.com/services/", "discord.com/api/webhooks/"), r"[\w/-]{30,}"),
    (("Bearer ", "Basic "), r"(?=[\w.+/-]*\d)[\w.+/-]{24,}"),
)
# The header counts only with a body behind it: code that parses keys has the header alone.
PRIVATE_KEY = (
    r"PRIVATE KEY(?: BLOCK)?-----(?:\\[rn]|[\s\"'+,#>]|(?:Proc-Type|DEK-Info|Version|Comment):.*)*+"
    r"[A-Za-z0-9+/]{8}|PuTTY-User-Key-File-\d: \S+\s+Encryption"
)
ENCODED_PRIVATE_KEY = r"LS0tLS1CRUdJTi[A-Za-z0-9+/]{0,16}(?:UFJJVkFURS|BSSVZBVE|QUklWQVRF)"
URL_PASSWORD = r"://[^\s/:@\"']{0,80}:([^\s/@\"']{3,200})@([\w.-]+)"
KUBERNETES_SECRET = r"""(?m)^[ +-]*"?kind"?: *["']?Secret["']?,?\s*(?:#.*)?$"""
KUBERNETES_DATA = r"""(?m)^[ +-]*"?(?:data|stringData)"?: *\{?\s*[+-]? *"?[\w.-]+"?: *[^\s{$]"""

SECRET_WORDS = ("pass", "pwd", "secret", "token", "key", "auth", "credential", "密码")
# A setting whose name ends in one of these, and its value.
SETTING = (
    r"(?i)(?P<name>pass(?:word|wd|phrase)|(?<=[_.-])pass|pwd|secret(?:_key_base)?|token|密码"
    r"|(?:api|access|secret|private|signing|encryption|master|license|app|auth)[_.-]?key"
    r"|key-data|_auth|credentials?)"
    r"""["'\]]{0,2}(?: ?: ?&?(?:str|string))?[ \t]*(?::=|=>|[:=>：]|" +value=)[ \t]*"""
    r"""(?:[bru]?(?P<quote>["'`])(?P<quoted>[^\s"'`]{6,500})(?P=quote)"""
    r"""|(?P<bare>[^\s"'`<]{6,500})(?=</|\s*$|\s+#))"""
)
# What stands in for a secret, in an example, a template or a test.
PLACEHOLDER = (
    r"(?i)example|sample|dummy|fake|mock|placeholder|change[_-]?(?:me|it|this)|your|redacted"
    r"|x{5}|\*{3}|\.{3}|…|^[$%<{\[(!*&@~]\w*$|\$[{(]|\{\w*[{}]|%[s(]|^[<{\[].*[>}\]]$"
)
WEAK_PASSWORD = (
    r"(?i)(?:my|the|some|top|super|db)?[_-]?(?:pass(?:w(?:or)?d)?|pwd|secret|token|test\w*|user"
    r"|admin|root|guest|postgres|mysql|redis|foo|bar|baz|(?:api[_-]?)?key)?[_-]?\d{0,6}"
)
# A value that says where the secret is, or what type it has.
REFERENCE = (
    r"(?:[A-Za-z]+[_.:/-]+)+[A-Za-z]*|[./~$].*|\w+://.*|\w+[(\[].*|[A-Z]+(?:_[A-Z0-9]+)+"
    r"|(?i:string|required|optional|inherit|enabled|disabled|boolean|integer|default|keyring)"
    r"|[\^~<>=]*\d+\.\d[\w.*-]*"
)
CONFIG_SUFFIXES = (
    *(".json", ".jsonc", ".json5", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".cnf"),
    *(".config", ".properties", ".xml", ".plist", ".tf", ".hcl", ".service", "rc"),
)
MIN_RANDOM_CHARS = 12


def holds_secret(text: str, name: str = "") -> bool:
    """Whether the text has the shape of a secret in it. `name` is its file's, if it has one."""
    return (
        _has_private_key(text)
        or _has_token(text)
        or _has_url_password(text)
        or _is_kubernetes_secret(text)
        or _has_secret_setting(text, is_config=name.lower().endswith(CONFIG_SUFFIXES))
    )


def _has_private_key(text: str) -> bool:
    has_header = "PRIVATE KEY" in text or "PuTTY-User-Key" in text
    return bool(
        (has_header and re.search(PRIVATE_KEY, text))
        or ("LS0tLS1CRUdJTi" in text and re.search(ENCODED_PRIVATE_KEY, text))
    )


def _has_token(text: str) -> bool:
    for prefixes, rest in TOKENS:
        for prefix in filter(text.__contains__, prefixes):
            start = re.escape(prefix)
            tokens = re.findall(rf"(?a){start}(?<![A-Za-z0-9]{start}){rest}", text)
            if any(not re.search(r"(?i)example|x{8}|your", token) for token in tokens):
                return True
    return False


def _has_url_password(text: str) -> bool:
    found = re.findall(URL_PASSWORD, text) if "://" in text and "@" in text else ()
    return any(not _is_stand_in(password) for password, _ in found)


def _is_kubernetes_secret(text: str) -> bool:
    has_kind = "Secret" in text and "kind" in text and re.search(KUBERNETES_SECRET, text)
    return bool(has_kind and re.search(KUBERNETES_DATA, text))


def _has_secret_setting(text: str, is_config: bool) -> bool:
    """In configuration any literal counts. Code is full of made-up ones, so it must look random."""
    for line in _lines_with(SECRET_WORDS, text):
        for found in re.finditer(SETTING, line):
            value = found["quoted"] or found["bare"]
            if _is_stand_in(value) or re.fullmatch(REFERENCE, value):
                continue
            if is_config or _looks_random(value, is_quoted=bool(found["quote"])):
                return True
    return False


def _lines_with(words: tuple[str, ...], text: str) -> list[str]:
    lowered = text.lower()
    if not (present := [word for word in words if word in lowered]):
        return []
    pairs = zip(text.split("\n"), lowered.split("\n"), strict=True)
    return [line for line, lower in pairs if any(map(lower.__contains__, present))]


def _is_stand_in(value: str) -> bool:
    return bool(re.search(PLACEHOLDER, value) or re.fullmatch(WEAK_PASSWORD, value))


def _looks_random(value: str, is_quoted: bool) -> bool:
    """Whether letters and digits alternate, as they seldom do in words and names."""
    if not is_quoted and not re.fullmatch(r"[\w+/=!@#%^-]+", value):
        return False  # an expression
    return len(value) >= MIN_RANDOM_CHARS and len(re.findall(r"\d+[A-Za-z]", value)) >= 2
