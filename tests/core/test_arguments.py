import json

import pytest

from vivace import Tool, ToolError
from vivace.core.arguments import parse_arguments


def parsed(schema, arguments):
    tool = Tool()
    tool.name, tool.parameters = "t", schema
    return parse_arguments(tool, json.dumps(arguments))


def field(schema):
    return {"type": "object", "properties": {"x": schema}}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": ["string", "null"]}, None),
        ({"type": "null"}, None),
        ({"type": "array", "nullable": True}, None),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, None),
        ({"oneOf": [{"$ref": "#/$defs/Day"}]}, None),
        ({"enum": ["a", None]}, None),
        ({"type": "object"}, {"free": None, "deep": {"er": None}}),
        ({"type": "array", "items": {"type": "integer", "nullable": True}}, [1, None]),
        ({"type": "array", "prefixItems": [{}], "items": {"type": "integer"}}, ["1", 2]),
        ({"type": "array", "items": [{"type": "string"}]}, ["a"]),
        ({"type": "object", "required": True, "properties": []}, {"a": 1}),
        ({"type": ["string", "integer"]}, "007"),
        ({"type": "string"}, '{"a": null}'),
        ({"type": "number"}, 2**70 + 1),
        ({"type": {"odd": 1}}, None),
        *((odd, None) for odd in ({}, True, None, "string")),
    ],
)
def test_what_may_fit_is_passed_as_given(schema, value):
    given = {"x": value, "extra": None}
    assert json.dumps(parsed(field(schema), given)) == json.dumps(given)


@pytest.mark.parametrize("schema", [{"type": "string"}, {"enum": ["a"]}, {"type": ["array"]}])
def test_a_null_that_cannot_fit_means_not_given(schema):
    assert parsed(field(schema), {"x": None}) == {}


@pytest.mark.parametrize(
    "odd",
    [
        {"required": None},
        {"required": [None]},
        {"required": "x"},
        {"properties": None},
        {"type": 3},
    ],
)
def test_an_odd_schema_refuses_no_object(odd):
    assert parsed({"type": "object"} | odd, {"a": 1}) == {"a": 1}
    with pytest.raises(ToolError, match="must be of type object"):
        parsed(odd, [1])


def test_a_quoted_number_keeps_every_digit():
    assert parsed(field({"type": "number"}), {"x": str(2**53 + 1)}) == {"x": 2**53 + 1}


@pytest.mark.parametrize(
    ("kind", "value"), [("number", "nan"), ("integer", 1.5), ("integer", True), ("array", None)]
)
def test_no_conversion_changes_the_meaning(kind, value):
    with pytest.raises(ToolError, match=f"x must be of type {kind}"):
        parsed(field({"type": kind}) | {"required": ["x"]}, {"x": value})
