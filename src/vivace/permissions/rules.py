"""Allow, ask and deny rules, in Qwen Code's syntax: `Tool` or `Tool(specifier)`."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from vivace.core.errors import ConfigError
from vivace.core.tool import RuleGroup
from vivace.workspace.globs import PathPattern

SHELL, READ, WRITE, FETCH = "run_shell_command", "read_file", "write_file", "web_fetch"
READ_TOOLS = (READ, "grep_search", "glob", "list_directory", "zoom_image")
EDIT_TOOLS = ("edit", WRITE, "notebook_edit")
SHELL_TOOLS = (SHELL, "monitor")
# A rule for one of these tools covers its whole group: these of Qwen Code's tools, and any
# tool that declares the group.
GROUPS: dict[str, tuple[RuleGroup, tuple[str, ...]]] = {
    READ: ("read", READ_TOOLS),
    "edit": ("edit", EDIT_TOOLS),
    SHELL: ("shell", SHELL_TOOLS),
}
EXACT = "="  # opens the specifier of a rule for one whole command, or for a host alone
ALIASES = {
    **dict.fromkeys(("bash", "shell"), SHELL),
    **dict.fromkeys(("grep", "searchfiles", "search_file_content"), "grep_search"),
    **dict.fromkeys(("editfile", "replace"), "edit"),
    "read": READ,
    "write": WRITE,
    "findfiles": "glob",
    "listfiles": "list_directory",
    "task": "agent",
}


class ToolRef(NamedTuple):
    """A tool as rules see it: its name, and the group that it declares."""

    name: str
    group: RuleGroup | None = None


def _key(tool: str) -> str:
    """Normalises a tool's name, so that web_fetch, WebFetch and WebFetchTool compare equal."""
    return tool if tool.startswith("mcp__") else tool.removesuffix("Tool").replace("_", "").lower()


_KNOWN = {_key(alias): tool for alias, tool in ALIASES.items()}
_KNOWN |= {_key(tool): tool for tool in (*READ_TOOLS, *EDIT_TOOLS, SHELL)}


def names_tool(name: str, tool: str) -> bool:
    """Whether a name or an alias, in a list of tools, means this very tool and not its group."""
    key = _key(name.partition("(")[0].strip())
    return _key(tool) in (key, *(_key(own) for alias, own in ALIASES.items() if _key(alias) == key))


class Rule:
    """One parsed rule. A restriction is a deny or an ask rule."""

    group: RuleGroup | None

    def __init__(self, text: str, root: Path, *, is_restriction: bool) -> None:
        self.text = text.strip()
        try:
            name, specifier = _split(self.text)
            name = _KNOWN.get(_key(name), name)
            self.group, tools = GROUPS.get(name, (None, (name,)))
            self.tools = tuple(map(_key, tools))
            is_file_tool = name in (*READ_TOOLS, *EDIT_TOOLS)
            self.specifier = "" if specifier == "*" and not is_file_tool else specifier
            # Any other named tool may turn out to work on files, so its specifier may be a path.
            self.pattern = None
            if self.specifier and "*" not in name and _key(name) not in map(_key, SHELL_TOOLS):
                self.pattern = PathPattern(specifier, root, is_restriction=is_restriction)
        except ValueError as error:
            raise ConfigError(f"The permission rule {text!r} is invalid: {error}.") from None

    def names(self, tool: str) -> bool:
        """Whether the rule is for this tool, by its name, its server or Qwen Code's groups."""
        key = _key(tool)
        return any(
            _is_like(key, own) or (own.startswith("mcp__") and _is_on_server(key, own))
            for own in self.tools
        )

    def covers_path(self, path: Path) -> bool:
        return self.pattern.matches(path) if self.pattern else not self.specifier

    @property
    def is_exact(self) -> bool:
        return self.specifier.startswith(EXACT)

    def covers_command(self, command: str) -> bool:
        pattern = self._command_pattern()
        if self.is_exact:
            return command == pattern
        if "*" not in pattern:
            return not pattern or f"{command} ".startswith(f"{pattern} ")
        return _is_like(command, pattern) or _is_like(command, pattern.removesuffix(" *"))

    def may_cover_command(self, start: str) -> bool:
        """Whether it could cover a command of which only the first words are known."""
        if self.is_exact:
            return f"{self._command_pattern()} ".startswith(f"{start} ")
        fixed = self._command_pattern().partition("*")[0]
        return fixed.startswith(f"{start} ") or f"{start} ".startswith(fixed)

    def covers_host(self, host: str) -> bool:
        if self.is_exact:
            return _is_like(host, host_of(self.specifier.removeprefix(EXACT)))
        domain = self.specifier.removeprefix("domain:").strip().removeprefix("*.")
        return domain in ("", "*") or f".{host}".endswith(f".{host_of(domain)}")

    def covers_subject(self, subject: str) -> bool:
        return not self.specifier or _is_like(subject, self.specifier)

    def _command_pattern(self) -> str:
        if self.is_exact:
            return self.specifier.removeprefix(EXACT).strip()
        return f"{self.specifier[:-2]} *" if self.specifier.endswith(":*") else self.specifier


class Rules:
    """One list of rules. Iterating gives them as they were written."""

    def __init__(self, texts: Iterable[str], root: Path, *, is_restriction: bool) -> None:
        self.root, self.is_restriction = root, is_restriction
        self._rules: dict[str, Rule] = {}
        self._by_tool: dict[tuple[str, RuleGroup | None], list[Rule]] = {}
        self.add(texts)

    def __iter__(self) -> Iterator[str]:
        return iter(self._rules)

    def parsed(self) -> list[Rule]:
        return list(self._rules.values())

    def add(self, texts: Iterable[str]) -> None:
        rules = [Rule(text, self.root, is_restriction=self.is_restriction) for text in texts]
        self._rules |= {rule.text: rule for rule in rules}
        self._by_tool = {}

    def remove(self, text: str) -> None:
        del self._rules[text]
        self._by_tool = {}

    def on(self, name: str, group: RuleGroup | None = None) -> list[Rule]:
        """Returns the rules that name this tool or its group."""
        if (tool := (name, group)) not in self._by_tool:
            self._by_tool[tool] = [
                rule
                for rule in self._rules.values()
                if rule.names(name) or (group and rule.group == group)
            ]
        return self._by_tool[tool]


def host_of(url: str) -> str:
    """Returns a URL's host, or "". A backslash ends the host, as it does for HTTP clients."""
    url = url.strip().replace("\\", "/")
    try:
        return (urlsplit(url if "://" in url else f"//{url}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def _split(text: str) -> tuple[str, str]:
    name, bracket, rest = text.partition("(")
    name, specifier = name.strip(), rest[:-1].strip()
    if not name or not all(character.isalnum() or character in "_-.*" for character in name):
        raise ValueError("write Tool or Tool(specifier)")
    if bracket and not rest.endswith(")"):
        raise ValueError("it does not end with a closing bracket")
    if bracket and specifier in ("", EXACT):
        raise ValueError("its brackets are empty")
    return name, specifier


def _is_like(text: str, pattern: str) -> bool:
    """Whether the text matches a pattern in which only `*` is a wildcard."""
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


def _is_on_server(tool: str, server: str) -> bool:
    return server.count("__") == 1 and tool.startswith(f"{server}__")
