"""An old_string that differs from the file only in its indentation."""

import pytest

from support.files import write


@pytest.mark.parametrize(
    ("before", "old", "new", "form", "after"),
    [
        ("f:\n\ta\n", "    a", "    if b:\n        a", {}, "f:\n\tif b:\n\t\ta\n"),
        ("f:\n\ta\n", "  a", "  if b:\n    a", {}, "f:\n\tif b:\n\t\ta\n"),
        ("f:\n\ta\n", "f:\n        a", "f:\n        a\n                b", {}, "f:\n\ta\n\t\tb\n"),
        ("f:\n  a\n", "\ta\n", "\ta\n\t\tb\nc\n", {}, "f:\n  a\n    b\nc\n"),
        ("f:\n    a\n", "f:\n  a", "f:\n  if b:\n    a", {}, "f:\n    if b:\n        a\n"),
        ("\tif:\n\t\ta\n", "if:\n    a", "if:\n    a\nelse:", {}, "\tif:\n\t\ta\n\telse:\n"),
        ("\tif:\n\t\ta\n", "if:\n        a", "if:\n        a\n    b", {}, "\tif:\n\t\ta\n\tb\n"),
        ("\ta\r\n\r\n\tb \r\n", "    a\n\n    b\n", "    x\n\n    b\n", {}, "\tx\r\n\r\n\tb \r\n"),
        ("\ufeff\ta\n", "    a", "    /*\n     */", {}, "\ufeff\t/*\n\t */\n"),
        ("\ta\n", "    a", "    b\n", {"insert": "after"}, "\ta\n\tb\n"),
        ("\ta\n\tb\n\tc\n\td\n", "    a", "    x", {"through": "    c"}, "\tx\n\td\n"),
        # These stay as they are: two matches, another nesting, the end of another word.
        ("\ta\n\t\ta\n", "    a", "    b", {}, None),
        ("\ta\n\tb\n", "    a\n        b", "    c", {}, None),
        ("\tba\n", "    a", "    c", {}, None),
    ],
)
async def test_one_match_is_taken_in_the_file_s_style(call, project, before, old, new, form, after):
    write(project, {"f": before.encode()})
    await call("read_file", file_path="f")
    result = await call("edit", file_path="f", old_string=old, new_string=new, **form)
    assert (project / "f").read_bytes().decode() == (after or before)
    assert bool(result.error) == (after is None)
