"""`insert` and `through`, held edits, and what follows a failed edit."""

import json
import random
import re
import sys

import pytest

from vivace.core.events import Approval, ApprovalRequested

from support import server as replies
from support.files import write
from support.server import calls, say
from support.talk import assert_valid

BOM = b"\xef\xbb\xbf"
OK = say("Done.")
NO_ATTACH = {"speed": {"attach": False}}
NUMBERED = "".join(f"line {n};\n" for n in range(1, 31))


def edit(old, new, path="f", **options):
    return {"file_path": path, "old_string": old, "new_string": new, **options}


def edits(first, *more, **options):
    return replies.call("edit", **first, more_edits=more, **options)


def told(server, request):
    return server.requests[request]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("before", "given", "after"),
    [
        (b"a\nbcd\ne\n", edit("c", "x", insert="after"), b"a\nbcd\nx\ne\n"),
        (b"a\nbcd\ne\n", edit("c", "x\n", insert="before"), b"a\nx\nbcd\ne\n"),
        (b"a\nb\nc\n", edit("a\nb\n", "\nx\n", insert="after"), b"a\nb\n\nx\nc\n"),
        (b"a\nb\n", edit("\nb", "x", insert="before"), b"a\nx\nb\n"),
        (b"a\r\n\r\nb\r\n", edit("\nb", "x", insert="before"), b"a\r\nx\r\n\r\nb\r\n"),
        (BOM + b"a\r\n", edit("a", "x\ny", insert="before"), BOM + b"x\r\ny\r\na\r\n"),
        (b"a\r\nb", edit("b", "x\n", insert="after"), b"a\r\nb\r\nx"),
        (b"a\n\xff\n", edit("", "x", insert="end"), b"a\n\xff\nx\n"),
        (b"a\n}\n", edit("}", "x", insert="end"), b"a\n}\nx\n"),
        (b"a", edit(None, "x\n", insert="end"), b"a\nx"),
        (BOM, edit("", "x", insert="end"), BOM + b"x\n"),
        (None, {"file_path": "f", "new_string": "x", "insert": "end"}, b"x\n"),
        (b"a\nb\n", edit("a", "x", insert="after", replace_all=True), b"a\nx\nb\n"),
        (
            b"a {\n}\nb {\n}\n",
            edit("a {", "x", insert="after", through="}"),
            b"a {\n}\nx\nb {\n}\n",
        ),
        (b"a\nb\nc\nc\n", edit("a", "x", through="c"), b"x\nc\n"),
        (b"f(a)\nb\ng(a)\nz\n", edit("f(a)\nb", "x", through="(a)"), b"x\nz\n"),
        (b"a\nb\nc\n", edit("a\nb", "x", through="b"), b"x\nc\n"),
        (b"a\nb\nc\nd\n", edit("a\nb", "x", through="b\nc"), b"x\nd\n"),
        (b"a\r\n\xe9\nc\r\n", edit("a", "x\né\ny\n", through="c\n"), b"x\r\n\xe9\ny\r\n"),
        (b"a\n", edit("a", "x", insert="", through=None, replace_all=None, held=0), b"x\n"),
    ],
)
async def test_each_form(call, project, before, given, after):
    if before:
        write(project, {"f": before})
        await call("read_file", file_path="f")
    assert not (await call("edit", **given)).error
    assert (project / "f").read_bytes() == after


@pytest.mark.parametrize(
    ("given", "code"),
    [
        (edit("", "x", insert="after"), "exists"),
        (edit("a", "x", insert="end"), "invalid_arguments"),
        (edit("a", "x", insert="below"), "invalid_arguments"),
        ({"file_path": "f", "new_string": "x"}, "invalid_arguments"),
        (edit("a", "", insert="after"), "no_change"),
        (edit("}", "x", insert="after", replace_all=True), "ambiguous"),
        (edit("a\n}", "x", through="}"), "ambiguous"),
        (edit("b", "x", through="a"), "no_match"),
        (edit("a", "x", held=7), "not_held"),
    ],
)
async def test_an_unclear_form_is_refused(call, project, given, code):
    write(project, {"f": "a\n}\nb\n}\n"})
    await call("read_file", file_path="f")
    assert (await call("edit", **given)).error.code == code
    assert (project / "f").read_text() == "a\n}\nb\n}\n"


@pytest.mark.parametrize("seed", range(8))
async def test_every_form_leaves_all_other_bytes_and_equals_its_ordinary_text(
    call, prepare, project, seed
):
    chance = random.Random(seed)
    for _ in range(25):
        fillers = [b"", b" x", b" \t", "é".encode(), *([b"\xff"] * (seed % 2))]
        lines = [
            b"<%d>" % n + chance.choice(fillers) + chance.choice([b"\n", b"\r\n"])
            for n in range(chance.randint(1, 6))
        ]
        if chance.random() < 0.3:
            lines[-1] = lines[-1].rstrip(b"\r\n")
        bom = chance.choice([b"", BOM])
        first, last = sorted(chance.choices(range(len(lines)), k=2))
        data, new = bom + b"".join(lines), chance.choice(["N", "N\n", "N\nN", "\nN\r\n"])
        start, end = data.index(b"<%d>" % first), data.index(b"<%d>" % last) + 3
        line_end = len(bom + b"".join(lines[: first + 1]))
        options, kept_to, kept_from = chance.choice(
            [
                ({}, start, start + 3),
                ({"through": f"<{last}>"}, start, end),
                ({"insert": "before"}, start, start),
                ({"insert": "after"}, line_end, line_end),
                ({"insert": "end", "old_string": ""}, len(data), len(data)),
            ]
        )
        given = edit(f"<{first}>", new) | options
        write(project, {"f": data})
        await call("read_file", file_path="f")
        ordinary = prepare("edit", **given).accesses[0].arguments
        assert not (await call("edit", **given)).error
        after = (project / "f").read_bytes()
        head, tail = re.escape(data[:kept_to]), re.escape(data[kept_from:])
        assert re.fullmatch(head + rb"(?:N|\r?\n)+" + tail, after)
        assert after.count(b"N") == new.count("N")
        if "insert" in options:
            assert after.endswith(b"\n") == data.endswith(b"\n")
        if "\ufffd" not in ordinary["old_string"]:
            write(project, {"f": data})
            assert set(ordinary) == {"file_path", "old_string", "new_string"}
            assert not (await call("edit", **ordinary)).error
            assert (project / "f").read_bytes().replace(b"\r", b"") == after.replace(b"\r", b"")


async def test_through_needs_every_line_and_the_refusal_brings_them(talk, server, project):
    write(project, {"f": NUMBERED})
    cut = replies.call("edit", **edit("line 2;", "gone", through="line 9;"))
    t = talk()
    await t.turn("Go", cut, cut, OK)
    assert "lines 2-9 of f" in told(server, 1)
    assert "line 5;" in told(server, 1)
    assert told(server, 2) == "Updated f (line 2)."


async def test_known_lines_move_with_an_edit_and_include_its_text(call, project):
    write(project, {"f": NUMBERED})
    await call("read_file", file_path="f", offset=9, limit=5)
    added = await call("edit", **edit("line 2;", "p\nq\nr", insert="after"))
    assert added.seen[0].spans == ((3, 5), (13, 17))
    too_far = await call("edit", **edit("line 10;", "x", through="line 16;"))
    assert too_far.error.code == "not_read"
    more = [edit("line 10;", "x", through="line 14;"), edit("u", "y", through="w")]
    assert not (await call("edit", **edit("p", "u\nv\nw", through="r"), more_edits=more)).error
    assert "line 2;\ny\nline 3;" in (project / "f").read_text()
    assert "line 9;\nx\nline 15;" in (project / "f").read_text()


@pytest.mark.parametrize(("changed", "is_made"), [("line 20;", True), ("line 5;", False)])
async def test_through_after_a_change_by_someone_else(talk, project, changed, is_made):
    write(project, {"f": NUMBERED})
    t = talk(settings=NO_ATTACH)
    await t.turn("Look", replies.call("read_file", file_path="f"), OK)
    write(project, {"f": NUMBERED.replace(changed, "mine")})
    await t.turn("Go", edits(edit("line 2;", "gone", through="line 9;")), OK)
    text = (project / "f").read_text()
    assert ("gone" in text, "mine" in text) == (is_made, True)


async def test_a_read_in_the_same_reply_was_not_seen(talk, project):
    write(project, {"f": NUMBERED})
    batch = calls(
        ("read_file", {"file_path": "f"}),
        ("edit", edit("line 30;", "last")),
        ("edit", edit("line 2;", "gone", through="line 9;")),
    )
    t = talk()
    await t.turn("Go", batch, OK)
    assert [result.error and result.error.code for result in t.results] == [None, None, "not_read"]


@pytest.mark.parametrize(
    ("name", "permissions"),
    [(".env", {}), ("f", {"ask": ["Read(f)"]}), ("f", {"deny": ["Read(f)"]})],
)
async def test_an_edit_cannot_probe_a_guarded_file(talk, server, project, name, permissions):
    write(project, {name: "pin=4711\n"})
    t = talk(settings={"permissions": permissions}, can_ask=True)
    t.session.listeners.append(
        lambda event: isinstance(event, ApprovalRequested) and event.answer(Approval.ONCE)
    )
    await t.turn("Go", edits(edit("pin=4", "x", name)), edits(edit("pin=5", "x", name)), OK)
    assert t.results[0].error
    assert t.results[0].content == t.results[1].content
    assert "4711" not in server.text()


async def test_only_a_loose_match_is_shown_again(talk, server, project):
    write(project, {"f": "a  \nb\nc\n"})
    read = replies.call("read_file", file_path="f", limit=1)
    await talk().turn("Go", read, edits(edit("a\nb", "a\nloose"), edit("c", "exact")), OK)
    assert told(server, 2).startswith("Updated f (lines 2-3).")
    assert "a  \nloose" in told(server, 2)
    assert "exact" not in told(server, 2)


async def test_only_the_failed_edits_are_sent_again(talk, server, project):
    write(project, {"f": "a\nb\nc\nb\n", "g": "g\n"})
    first = edits(
        edit("a", "a1\na2"),
        edit("b", "B"),
        edit("g", "G", "g"),
        edit("typo", "C"),
        edit("a2", "a3"),
    )
    second = edits(edit("c\nb", "c\nB"), edit("typo again", "C"), held=1)
    third = edits(edit("c", "C"), held=2)
    await talk().turn("Go", first, second, third, third, OK)
    assert "Edit 2 of 5: old_string occurs 2 times in f, on lines 2, 4." in told(server, 1)
    assert "Edit 4 of 5: old_string is not in f." in told(server, 1)
    assert '"held": 1' in told(server, 1)
    assert "No edits are held" in told(server, 4)
    assert [(project / name).read_text() for name in "fg"] == ["a1\na3\nb\nC\nB\n", "G\n"]
    assert_valid(server.requests)


async def test_held_edits_wait_to_be_asked_for_and_end_with_the_turn(talk, server, project):
    write(project, {"f": "a\nb\n", "g": "g\n"})
    t = talk()
    await t.turn("Go", edits(edit("g", "G", "g"), edit("typo", "A")), edits(edit("a", "A")), OK)
    assert told(server, 2) == "Updated f (line 1). Not made by this call: 1 held edit."
    await t.turn("More", edits(edit("b", "B"), held=1), OK)
    assert t.results[-1].error.code == "not_held"
    assert [(project / name).read_text() for name in "fg"] == ["A\nb\n", "g\n"]


async def test_an_approval_shows_held_and_short_edits_in_ordinary_text(talk, project):
    write(project, {"f": "a\n", "g": "g\n"})
    t = talk(mode="default", can_ask=True)
    first = edits(edit("g", "h", "g", insert="after"), edit("typo", "A"))
    t.send("Go", first, edits(edit("a", "A"), held=1), OK)
    asked = await t.until(ApprovalRequested)
    more = [edit("a", "A", str(project / "f"))]
    assert json.loads(asked.call.arguments) == edit(
        "g\n", "g\nh\n", str(project / "g"), more_edits=more
    )
    assert "+h" in asked.diff
    assert "+A" in asked.diff


async def test_a_hook_sees_all_that_goes_and_may_change_it(talk, project, tmp_path):
    script = tmp_path / "hook.py"
    script.write_text(
        "import json, sys\n"
        "given = json.load(sys.stdin)['tool_input']\n"
        "given['new_string'] += ' for ' + given['old_string'].replace('\\n', '+')\n"
        "print(json.dumps({'hookSpecificOutput': {'updatedInput': given}}))\n"
    )
    hook = {"type": "command", "command": f"{sys.executable} {script}"}
    write(project, {"f": "a\nb\nc\nd\n"})
    t = talk(settings={"hooks": {"PreToolUse": [{"matcher": "Edit", "hooks": [hook]}]}})
    await t.turn(
        "Go", replies.call("read_file", file_path="f"), edits(edit("a", "x", through="c")), OK
    )
    assert (project / "f").read_text() == "x for a+b+c\nd\n"


@pytest.mark.parametrize(
    "failing",
    [
        ("edit", edit("typo", "x")),
        ("edit", {"file_path": "f"}),
        ("write_file", {"file_path": "denied", "content": "x"}),
    ],
    ids=["a miss", "bad arguments", "denied"],
)
async def test_no_command_runs_after_a_failed_edit(talk, project, failing):
    write(project, {"f": "a\n"})
    batch = calls(
        ("run_shell_command", {"command": "touch before"}),
        failing,
        ("run_shell_command", {"command": "touch after"}),
        ("run_shell_command", {"command": "cat f"}),
    )
    t = talk(settings={"permissions": {"deny": ["Edit(denied)"]}})
    await t.turn("Go", batch, replies.shell("touch next"), OK)
    assert {path.name for path in project.iterdir()} == {"f", "before", "next"}
    assert t.results[2].content == "Not run, because an edit before it failed."
    assert t.results[3].content.strip() == "a"


async def test_a_rename_needs_only_the_search_that_found_it(talk, project):
    write(project, {"f": f"old()\n{NUMBERED}old()\n", "g": "old, old\n"})
    rename = edits(*(edit("old", "new", name, replace_all=True) for name in "fg"))
    await talk(settings=NO_ATTACH).turn(
        "Go", replies.call("grep_search", pattern="old"), rename, OK
    )
    assert (project / "f").read_text() == f"new()\n{NUMBERED}new()\n"
    assert (project / "g").read_text() == "new, new\n"
