"""Makes a server's schema one that model servers accept: they refuse a whole request for one."""

import re
from typing import Any

import msgspec

from vivace.core.messages import Json

TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
CHOICES = ("anyOf", "oneOf", "allOf")
NOT_AT_THE_TOP = (*CHOICES, "enum", "const", "not", "$ref")
MAPS = ("properties", "patternProperties", "$defs", "definitions")
SCHEMAS = ("items", "additionalProperties", "propertyNames", "contains", "not")
BOUNDS = r"(exclusiveM|m)(in|ax)(imum|Length|Items|Properties)|multipleOf"
KINDS: dict[str, type] = {
    **dict.fromkeys(("description", "title", "format", "$schema", "$id"), str),
    **dict.fromkeys(("uniqueItems", "nullable", "deprecated", "readOnly"), bool),
    **dict.fromkeys(MAPS, dict),
    "examples": list,
}
MAX_DEPTH = 40


def portable(schema: Json) -> Json:
    """Returns a valid schema of an object. What had to go is told in words, in a description."""
    top = {"type": "object", "properties": {}} | _repaired(schema, schema, 0)
    return top | {"type": "object"}


def _repaired(schema: Any, root: Json, depth: int) -> Json:
    if not isinstance(schema, dict):
        schema = {} if schema is True else {"type": schema}
    kept, odd = {}, {}
    for key, value in schema.items():
        is_allowed = depth < MAX_DEPTH and (depth > 0 or key not in NOT_AT_THE_TOP)
        if is_allowed and _is_valid(key, value, root):
            kept[key] = _with_parts_repaired(key, value, root, depth + 1)
        elif value not in (None, []):
            odd[key] = value
    if "items" not in kept and "array" in _types(kept.get("type")):
        kept["items"] = {}
    if odd:
        told = msgspec.json.encode(odd).decode()
        kept["description"] = f"{kept.get('description', '')} {told}".strip()
    return kept


def _with_parts_repaired(key: str, value: Any, root: Json, depth: int) -> Any:
    if key in MAPS:
        return {name: _repaired(part, root, depth) for name, part in value.items()}
    if key in (*CHOICES, "prefixItems"):
        return [_repaired(part, root, depth) for part in value]
    if key in SCHEMAS and isinstance(value, dict):
        return _repaired(value, root, depth)
    return list(dict.fromkeys(value)) if key == "required" else value


def _is_valid(key: str, value: Any, root: Json) -> bool:
    match key:
        case "type":
            return value != [] and all(kind in TYPES for kind in _types(value))
        case "required":
            return isinstance(value, list) and all(isinstance(name, str) for name in value)
        case "enum" | "prefixItems" | "anyOf" | "oneOf" | "allOf":
            return isinstance(value, list) and bool(value)
        case "$ref":
            return _resolves(value, root)
        case "pattern":
            # Servers that build a grammar take only anchored patterns, with no (?...) groups.
            return isinstance(value, str) and _is_plain_pattern(value)
        case _ if key in SCHEMAS:
            return isinstance(value, dict | bool)
        case _ if re.fullmatch(BOUNDS, key):
            return type(value) in (int, float)
    return isinstance(value, KINDS.get(key, object))


def _types(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _resolves(reference: Any, root: Json) -> bool:
    first, *steps = str(reference).split("/")
    if first != "#" or (steps and steps[0] not in MAPS):
        return False
    target: Any = root
    for step in steps:
        target = target.get(step) if isinstance(target, dict) else None
    return isinstance(target, dict)


def _is_plain_pattern(pattern: str) -> bool:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return pattern.startswith("^") and pattern.endswith("$") and "(?" not in pattern
