"""Recognises keys, tokens and passwords in text.

This runs between Enter and the first request. So each pattern has cues, plain words without which
it cannot match, and is compiled only for a text that holds one.
"""

import re
from collections.abc import Iterator

# Each vendor's token starts with one of the prefixes, and goes on like the pattern.
TOKENS = (
    (("AKIA", "ASIA"), r"[A-Z0-9]{16}\b"),  # AWS
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"\w{20}"),  # GitHub
    (("xox", "xapp"), r"[abprs]?-\d[\w-]{15}"),  # Slack
    (("sk_live_", "rk_live_", "sk_test_", "whsec_"), r"[A-Za-z0-9]{12}"),  # Stripe
    (("sk-", "xai-", "pplx-", "nvapi-"), r"(?:[a-z0-9]{1,8}-){0,3}(?:\w{20}|(?=\w*\d)\w{12})"),
    (("AIza", "GOCSPX-", "ya29.", "glpat-", "glrt-", "gldt-"), r"[\w-]{20}"),  # Google, GitLab
    (("hf_", "gsk_", "r8_", "npm_", "shpat_", "dop_v1_", "lin_api_"), r"[A-Za-z0-9]{30}"),
    (("pypi-AgE", "dckr_pat_", "hvs.", "sq0atp-", "sq0csp-", "PMAK-", "ATATT"), r"[\w-]{22}"),
    (("LTAI", "AKID"), r"(?=\w{0,32}\d)[A-Za-z0-9]{12,32}\b"),  # Alibaba Cloud, Tencent Cloud
    (("SG.",), r"[\w-]{16,40}\.[\w-]{30}"),  # SendGrid
    (("eyJ",), r"[\w-]{10,999}\.eyJ[\w-]{10,9999}\.[\w-]{16}"),  # a signed JSON Web Token
    (("AGE-SECRET-KEY-1",), r"\w{40}"),
    (("AccountKey=", "SharedAccessKey="), r"[\w+/]{40}"),  # Azure
    (("hooks.slack.com/services/", "discord.com/api/webhooks/"), r"[\w/-]{30}"),
    (("Bearer ", "Basic "), r"(?=[\w.+/-]{0,24}\d)[\w.+/-]{24}"),
)
# A line must end after the header, or a body follow: code that parses keys only quotes it.
PRIVATE_KEY = (
    r"PRIVATE KEY(?: BLOCK)?-----(?:\s*\n|(?:\\+[rn]|[\s\"'+,]){0,99}[A-Za-z0-9+/]{32}|\\+n\w)"
    r"|PuTTY-User-Key-File-\d: \S+\s+Encryption"
)
ENCODED_PRIVATE_KEY = r"LS0tLS1CRUdJTi[A-Za-z0-9+/]{0,16}(?:UFJJVkFURS|BSSVZBVE|QUklWQVRF)"
URL_PASSWORD = r"://[^\s/:@\"']{0,80}:([^\s/@\"']{3,200})@[\w$\[{]"
KUBERNETES_SECRET = r"""\bkind"?: *["']?Secret\b"""
KUBERNETES_DATA = r"""\b(?:data|stringData)"?: *\{?\s*(?:#.*\s*)*[+-]? *"?[\w.-]+"?: *[^\s{$]"""

# A setting is a name that ends in one of the words, a sign and a value.
SETTING_WORDS = (
    *("password", "passwd", "passphrase", "pass", "pwd", "secret", "secret_key_base", "token"),
    *("key", "key-data", "auth", "credential", "credentials", "密码"),
)
SIGN = r"""["'\]]{0,2}(?: ?: ?&?(?:str|string))?[ \t]*(?::=|=>|[:=>：]|" +value=)[ \t]*"""
VALUE = r"""[bru]?(["'`])([^\s"'`]{6,500})\1|([^\s"'`<;]{6,500})(?=</|[;"']|[ \t]*$|[ \t]+#)"""
SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])pass|pwd|secret(?:_key_base)?|token|key-data|_auth|密码"
    r"|(?:api|access|secret|private|signing|encryption|master|license|app|auth)[_.-]?key"
    r"|credentials?)$"
)
VARIABLE = r"(?:[ +-]*|export |ENV )[A-Z][A-Z0-9_]*=(?:[^,]*$)"  # as a shell or a .env file has it

# Values that are no secret: a template's, one that says where the secret is, or a made-up one.
TEMPLATE = r"^[$%<{\[(!*&@~]\w*$|\$\{|^\$\(|\{\w*[{}]|%[s(]|^[<{\[%].*[>}\]%]$|\*{3}|\.{3}|…"
REFERENCE = r"[./~].*|\w+://.*|[\w.]+[(\[].*|[A-Z]+(?:_[A-Z]+)+|[\^~<>=]*\d+\.\d[\w.*-]*"
PLAIN_WORDS = r"[A-Za-z_.:/-]+,?"
MADE_UP = (
    r"(?i)example|sample|dummy|fake|mock|placeholder|change[_-]?(?:me|it|this)|your|redacted|x{5}"
    r"|^(?:my|the|some|db|test)?[_-]?(?:pass(?:w(?:or)?d)?|pwd|secret|token|test(?:ing)?|user|admin"
    r"|root|guest|postgres|mysql|redis|foo|bar|baz|string|required|optional|inherit)$"
)
CONFIG_FILE = (
    r"(?i)\.(?:json[c5]?|ya?ml|toml|ini|cfg|conf|cnf|config|properties|xml|plist|tf|hcl|service)$"
    r"|^\.\w+rc$|^(?:\w+[_-])?(?:settings|config|secrets|credentials)\.\w+$"
)
CODE_SUFFIXES = (".py", ".js", ".ts", ".rb", ".go", ".rs", ".java", ".php")
MIN_RANDOM_CHARS = 12


def holds_secret(text: str, name: str = "") -> bool:
    """Whether the text has the shape of a secret in it. `name` is its file's, if it has one."""
    return (
        _has_private_key(text)
        or _has_token(text)
        or _has_url_password(text)
        or _is_kubernetes_secret(text)
        or any(_has_secret_setting(*part) for part in _by_file(text, name))
    )


def declares_kubernetes_secret(text: str) -> bool:
    return "Secret" in text and "kind" in text and bool(re.search(KUBERNETES_SECRET, text))


def _has_private_key(text: str) -> bool:
    has_header = "PRIVATE KEY" in text or "PuTTY-User-Key" in text
    return bool(
        (has_header and re.search(PRIVATE_KEY, text))
        or ("LS0tLS1CRUdJTi" in text and re.search(ENCODED_PRIVATE_KEY, text))
    )


def _has_token(text: str) -> bool:
    return any(
        re.search(rf"(?a){start}(?<![A-Za-z0-9]{start}){rest}", text)
        for prefixes, rest in TOKENS
        for start in map(re.escape, filter(text.__contains__, prefixes))
    )


def _has_url_password(text: str) -> bool:
    passwords = re.findall(URL_PASSWORD, text) if "://" in text and "@" in text else ()
    return any(_looks_random(word) or not _is_stand_in(word) for word in passwords)


def _is_kubernetes_secret(text: str) -> bool:
    return declares_kubernetes_secret(text) and bool(re.search(KUBERNETES_DATA, text))


def _by_file(text: str, name: str) -> Iterator[tuple[str, str]]:
    """Yields the text with its file's name. Each part of a diff has a name of its own."""
    first, *parts = re.split(r"\ndiff --(?:git|cc) ", f"\n{text}")
    yield first, name
    for part in parts:
        yield part, part.partition("\n")[0].rpartition("/")[2].rstrip('"')


def _has_secret_setting(text: str, name: str) -> bool:
    """In configuration any literal counts. Code is full of made-up ones, so it must look random."""
    for setting, value, line in _settings(text):
        if re.search(TEMPLATE, value) or re.fullmatch(REFERENCE, value):
            continue
        if _looks_random(value):
            return True
        is_config = re.search(CONFIG_FILE, name) or re.match(VARIABLE, line)
        # Words can be a password. As a token or a key, they are the name of one.
        is_name = re.fullmatch(PLAIN_WORDS, value) and ("pass" not in setting or "." in value)
        is_code = name.endswith(CODE_SUFFIXES) and value in line.split()  # unquoted
        if is_config and not (is_name or is_code or _is_stand_in(value)):
            return True
    return False


def _settings(text: str) -> Iterator[tuple[str, str, str]]:
    """Yields the name's last word, the value and the line of each setting with a secret's name."""
    lowered = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    for word in SETTING_WORDS:
        end = 0
        while (at := lowered.find(word, end)) >= 0:
            end = at + len(word)
            if lowered[end : end + 1] not in " \t\"']:=>：":
                continue
            sign = re.compile(SIGN).match(text, end)
            if not sign or not re.search(SECRET_NAME, lowered[max(at - 12, 0) : end]):
                continue
            if value := re.compile(VALUE, re.MULTILINE).match(text, sign.end()):
                line = text[max(at - 80, 0) : value.end() + 1].strip("\n").rpartition("\n")[2]
                yield word, value[2] or value[3], line


def _is_stand_in(value: str) -> bool:
    return bool(re.search(TEMPLATE, value) or re.search(MADE_UP, value))


def _looks_random(value: str) -> bool:
    """Whether letters and digits alternate, as they seldom do in words and names."""
    is_literal = len(value) >= MIN_RANDOM_CHARS and not re.match(r"\w+(?:[(\[]|,$|\.[a-z_])", value)
    return is_literal and len(re.findall(r"\d+[A-Za-z]", value)) >= 2
