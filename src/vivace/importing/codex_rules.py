"""Reads Codex's `.rules` files. They are Starlark, which is parsed as Python and never run."""

import ast
import shlex
import warnings
from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

import msgspec
from msgspec.structs import replace

from vivace.core.errors import ConfigError
from vivace.core.text import ellipsized
from vivace.importing.items import Item, Kind, RefusalError
from vivace.importing.sources import Source
from vivace.permissions.rules import EXACT

KINDS: dict[str, Kind] = {"allow": "allow", "prompt": "ask", "forbidden": "deny", "deny": "deny"}
PARAMETERS = {
    "prefix_rule": ("pattern", "decision"),
    "network_rule": ("host", "protocol", "decision"),
}
BASH = frozenset(["Bash"])
MAX_RULES = 256  # that one pattern's alternatives may stand for
MAX_LENGTH = 10_000  # of a value, since a sum can double it on every line
MAX_SHOWN = 70


def may_restrict(text: str) -> bool:
    """Whether the text may hold more than allow rules, which are all that Codex itself writes."""
    return any(word in text for word, kind in KINDS.items() if kind != "allow")


def rule_items(source: Source, text: str) -> Iterator[Item]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's, about odd escapes
            statements = ast.parse(text).body
    except (SyntaxError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        raise ConfigError(f"{source.path}:{line}: is not valid Starlark.") from None
    names: dict[str, Any] = {}
    lines = text.split("\n")
    for statement in statements:
        try:
            yield from _of_statement(source, statement, names)
        except (RefusalError, msgspec.ValidationError) as error:
            names.clear()  # the statement may have changed any of them
            start = ellipsized(lines[statement.lineno - 1].strip(), MAX_SHOWN)
            limits = BASH if may_restrict(text) and not _only_allows(statement) else frozenset()
            label = f"line {statement.lineno}, {start}"
            yield Item(source, "unread", label, refusal=str(error), limits=limits)


def _of_statement(source: Source, statement: ast.stmt, names: dict[str, Any]) -> Iterator[Item]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]):
            names[name] = _value(statement.value, names)
        case ast.Expr(ast.Constant()):
            pass
        case ast.Expr(ast.Call(ast.Name(id=name), given, keywords)) if name in PARAMETERS:
            nodes = dict(zip(PARAMETERS[name], given, strict=False))
            nodes |= {keyword.arg or "decision": keyword.value for keyword in keywords}
            fields = {key: _value(nodes[key], names) for key in PARAMETERS[name] if key in nodes}
            if not (kind := KINDS.get(msgspec.convert(fields.get("decision", "allow"), str))):
                raise RefusalError("its decision is not allow, prompt or forbidden")
            if name == "prefix_rule":
                yield from _of_prefix(source, kind, fields.get("pattern"))
            else:
                yield _of_host(source, kind, msgspec.convert(fields.get("host"), str))
        case ast.Expr(ast.Call(ast.Name(id="host_executable"))):
            reason = "an allow rule here covers a program only as it is written"
            yield Item(source, "other", f"line {statement.lineno}, host_executable", refusal=reason)
        case _:
            raise RefusalError("Vivace reads rules, and runs no code to make them")


def _value(node: ast.expr, names: dict[str, Any]) -> Any:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.List(entries) | ast.Tuple(entries):
            return [_value(entry, names) for entry in entries]
        case ast.Name(id=name) if name in names:
            return names[name]
        case ast.BinOp(left, ast.Add(), right):
            first, second = _value(left, names), _value(right, names)
            if type(first) is type(second) and len(first) + len(second) <= MAX_LENGTH:
                return first + second
    raise RefusalError("Vivace reads rules, and runs no code to make them")


def _only_allows(statement: ast.stmt) -> bool:
    """Whether a statement makes rules, and plainly none but allow rules."""
    calls = [
        node
        for node in ast.walk(statement)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "prefix_rule"
    ]
    decisions = [
        *(node for call in calls for node in call.args[1:2]),
        *(k.value for call in calls for k in call.keywords if k.arg in ("decision", None)),
    ]
    return bool(calls) and all(getattr(node, "value", None) == "allow" for node in decisions)


def _of_prefix(source: Source, kind: Kind, pattern: object) -> Iterator[Item]:
    places = msgspec.convert(pattern, list[str | list[str]])
    choices = [[place] if isinstance(place, str) else place for place in places]
    if not choices or not 0 < prod(map(len, choices)) <= MAX_RULES:
        raise RefusalError(f"its pattern must stand for 1 to {MAX_RULES} commands")
    for words in product(*choices):
        start = shlex.join(words)
        item = Item(source, kind, f"{kind} {start}", ("permissions", kind), [f"Bash({start} *)"])
        item = replace(item, allows=BASH) if kind == "allow" else replace(item, limits=BASH)
        if start.startswith(EXACT) or (kind == "allow" and "*" in start):
            item = replace(item, refusal="here, its * or = would not be a plain character")
        elif kind != "allow" and start != " ".join(words):
            # A restriction is compared with the words as well, however they were quoted.
            item = replace(item, value=[f"Bash({' '.join(words)} *)"])
        yield item


def _of_host(source: Source, kind: Kind, host: str) -> Item:
    item = Item(source, kind, f"{kind} the host {host}", ("permissions", kind))
    if kind == "allow":
        return replace(item, refusal="Vivace's sandbox has no list of hosts")
    note = "binds web_fetch, curl and wget, and no other program"
    return replace(item, value=[f"WebFetch({EXACT}{host.lower()})"], note=note)
