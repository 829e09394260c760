"""Rewrites Claude Code's permission rules, whose syntax is Vivace's but not all their meaning."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
from msgspec.structs import replace

from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.importing.items import EVERY_TOOL, Item, Kind, RefusalError, listed
from vivace.importing.sources import Source
from vivace.importing.tools import FAMILIES, TOOLS, family_of
from vivace.permissions.rules import EXACT, Rule
from vivace.workspace.globs import escape

# As in Agent(model:opus). Bash(timeout:*) is a rule for the program of that name.
PARAMETER = (
    r"(run_in_background|dangerouslyDisableSandbox|description|model|isolation|subagent_type"
    r"|prompt|offset|limit|pages|replace_all|pattern|glob|query|args)\s*:|timeout\s*:\s*\d"
)
WILDCARD = r"(?<!\\)\*"
OWN_NAMES = {"LS": "ListFiles", "Task": "Agent", "KillShell": "TaskStop"}
OWN_NAMES |= {"ReadMcpResourceTool": "read_mcp_resource"}


def rule_items(source: Source, data: Json, *kinds: Kind) -> Iterator[Item]:
    permissions = msgspec.convert(data.get("permissions") or {}, Json)
    for kind in kinds:
        yield from (_item(source, kind, str(text)) for text in listed(permissions, kind))


def _item(source: Source, kind: Kind, text: str) -> Item:
    item = Item(source, kind, f"{kind} {text}", ("permissions", kind))
    text = re.sub(r"^SlashCommand\b", "Skill", text)  # its earlier name
    name = text.partition("(")[0].strip()
    if kind == "allow":
        item = replace(item, allows=family_of(name))
    elif _is_known(name) and text != "MultiEdit" and "(!" not in text:
        item = replace(item, limits=EVERY_TOOL if "*" in name else family_of(name))
    if kind != "allow" and name == "Skill":
        item = replace(item, note="here it also holds when you type the command yourself")
    return item.translated(lambda _: replace(item, value=rewritten(text, source, kind != "allow")))


def rewritten(text: str, source: Source, is_restriction: bool) -> list[str]:
    """Returns the rules that mean the same here, the main one first. Raises RefusalError."""
    if not (found := re.fullmatch(r"(?s)\s*([\w.*-]+)\s*(?:\((.*)\))?\s*", text)):
        raise RefusalError("it is not Tool or Tool(specifier)")
    name, specifier = found[1], re.sub(r"\\([()\\])", r"\1", found[2] or "").strip()
    if not _is_known(name) or (name == "MultiEdit" and not specifier):
        raise RefusalError("Vivace has no such tool")
    if specifier in ("", "*") and name != "MultiEdit":
        rules = _whole_tools(name, is_restriction)
    elif re.match(PARAMETER, specifier):
        raise RefusalError("rules here cannot test a parameter")
    elif name in ("Bash", "Monitor"):
        rules = [f"{name}({_command(specifier, is_restriction)})"]
    elif FAMILIES.get(name) in ("Read", "Edit"):
        globs = _anchored(_glob(specifier, is_restriction), source, is_restriction)
        rules = [rule for glob in globs for rule in _of_path(name, glob, is_restriction)]
    elif name == "WebFetch":
        rules = [_of_domain(specifier, is_restriction)]
    elif name in ("Agent", "Task", "Skill"):
        rules = _of_subject(OWN_NAMES.get(name, name), specifier)
    else:
        raise RefusalError("a rule for this tool cannot have a specifier")
    try:
        return [Rule(rule, Path("/"), is_restriction=is_restriction).text for rule in rules]
    except ConfigError as error:
        raise RefusalError(str(error).rstrip(".")) from None


def _is_known(name: str) -> bool:
    return name.startswith(("mcp__", "*")) or any(
        fnmatchcase(known, name) for known in (*TOOLS, "MultiEdit")
    )


def _whole_tools(name: str, is_restriction: bool) -> list[str]:
    is_on_one_server = bool(re.match(r"mcp__[^*]+__", name))
    if "*" in name and not is_restriction and not is_on_one_server:
        raise RefusalError("Claude Code ignores it too")
    if name.startswith("mcp__"):
        return [name]
    names = [OWN_NAMES.get(known, known) for known in TOOLS if fnmatchcase(known, name)]
    if name == "*" or not (rules := names + [name] * name.startswith("*")):
        return [name]
    return rules


def _command(pattern: str, is_restriction: bool) -> str:
    if not (wildcards := len(re.findall(WILDCARD, pattern))):
        return EXACT + pattern.replace("\\*", "*")
    if pattern.startswith(EXACT) or ("\\*" in pattern and not is_restriction):
        raise RefusalError("a rule with a wildcard cannot also hold a plain * or begin with =")
    if wildcards > 1 and not is_restriction and pattern.endswith((" *", ":*")):
        return f"{pattern[:-2]} **"  # a last ` *` would also match no argument at all
    return pattern.replace("\\*", "*")


def _of_path(name: str, glob: str, is_restriction: bool) -> list[str]:
    if not is_restriction and name not in ("Read", "Edit"):
        raise RefusalError(f"Claude Code ignores it too; it reads only {FAMILIES[name]}(path)")
    own = "Edit" if name == "MultiEdit" else OWN_NAMES.get(name, name)
    # There, a file that may not be read may not be overwritten either.
    return [f"{own}({glob})"] + [f"Write({glob})"] * (is_restriction and name == "Read")


def _glob(pattern: str, is_restriction: bool) -> str:
    """Rewrites a pattern that has the syntax of .gitignore."""
    if pattern.startswith("!"):
        raise RefusalError("rules here have no exceptions, so the wider rule covers this too")
    glob = re.sub(r"\\(.)", lambda found: escape(found[1]), pattern).replace("[^", "[!")
    if not is_restriction:  # there, braces are ordinary characters
        glob = re.sub(r"(?<!\[)\{", "[{]", glob)
    name = glob.removesuffix("/**") if is_restriction else glob
    is_at_any_depth = "/" not in name.rstrip("/") and name.rstrip("/") not in ("", ".", "..", "~")
    return f"**/{glob}" if is_at_any_depth and name != "**" else glob


def _anchored(glob: str, source: Source, is_restriction: bool) -> list[str]:
    """Vivace starts a path at the working folder. This keeps where it starts in their file."""
    if glob.startswith(("//", "~")) or (source.is_in_project and not source.is_above):
        return [glob]
    settings = source.path.absolute().parent
    start = "/" + escape(str(settings.parent if source.is_above else settings))
    if glob.startswith("/"):
        return [start + glob]
    # A limit that was written for a folder above still guards that folder's files.
    return (
        [f"{start}/{glob.removeprefix('./')}", glob]
        if is_restriction and source.is_above
        else [glob]
    )


def _of_subject(tool: str, specifier: str) -> list[str]:
    subject = re.sub(r"^skill:\s*|^/|[ :]\*$", "", specifier)
    is_group = specifier.endswith(":*")  # it also covers names such as git:push
    return [f"{tool}({subject})"] + [f"{tool}({subject}:*)"] * is_group


def _of_domain(specifier: str, is_restriction: bool) -> str:
    if not specifier.startswith("domain:"):
        if is_restriction and "*" not in specifier:
            return f"WebFetch({specifier})"
        raise RefusalError("it does not begin with domain:")
    if (host := specifier.removeprefix("domain:").strip().rstrip(".").lower()) == "*":
        return "WebFetch"
    if "*" in host.removeprefix("*.") and not is_restriction:
        raise RefusalError("here, that * would also match dots")
    return f"WebFetch({EXACT}{host})"
