import random
import subprocess

import pytest

from vivace.core.tool import ToolError
from vivace.tools.details import EditDetails, EditMiss
from vivace.tools.diffs import Diff

from support.files import write

BOM = b"\xef\xbb\xbf"


@pytest.fixture
def seen(call, project):
    async def seen(**files):
        write(project, files)
        for name in files:
            await call("read_file", file_path=name)

    return seen


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nb\nx\nd", b"a\r\nb\nx\r\nd\n"),
        (BOM + b"a\n", "a", "b", BOM + b"b\n"),
        (b"caf\xe9 = 1\n\xff\n", "= 1", "= 2", b"caf\xe9 = 2\n\xff\n"),
        (b"a\n", "a", r"'^[sv]$' \1 \g<0>", rb"'^[sv]$' \1 \g<0>" + b"\n"),
        (b"k  \na  \nb  \nz \n", "a\nb", "a\nx", b"k  \na  \nx  \nz \n"),
        (b"a\nb\n", "a \nb ", "x", b"x\n"),
        (b"a  \nb\n", "a  \n", "a\n", b"a\nb\n"),
        (b"a\rb\x0c\n", "b", "c", b"a\rc\x0c\n"),
    ],
)
async def test_an_edit_changes_only_its_span(call, seen, project, before, old, new, after):
    await seen(f=before)
    assert not (await call("edit", file_path="f", old_string=old, new_string=new)).error
    assert (project / "f").read_bytes() == after


@pytest.mark.parametrize(
    ("before", "old", "code"),
    [
        (b"a\n", "missing", "no_match"),
        (b"a\na\n", "a", "ambiguous"),
        (b"a \nb\na  \nb\n", "a\nb", "no_match"),
        (b"x =1\n", "x = ", "no_match"),
        (b"caf\xe9\n", "caf\ufffd", "no_match"),
        (b"a\n", "", "exists"),
        (b"new\n", "new", "no_change"),
    ],
)
async def test_a_failed_edit_leaves_the_file(call, seen, project, before, old, code):
    await seen(f=before)
    result = await call("edit", file_path="f", old_string=old, new_string="new")
    assert result.error.code == code
    spans = {"no_match": (), "ambiguous": ((1, 1), (2, 2))}
    assert result.details == (
        (EditMiss(project / "f", old, spans[code]),) if code in spans else None
    )
    assert (project / "f").read_bytes() == before


async def test_the_result_has_the_diff_and_the_spans(call, seen, project):
    await seen(f="a\nb\nc\nb\n")
    result = await call("edit", file_path="f", old_string="b", new_string="x\ny", replace_all=True)
    assert (result.content, result.syntax) == ("Updated f (lines 2-3, 5-6).", "diff")
    assert result.display == "--- f\n+++ f\n@@ -1,4 +1,6 @@\n a\n-b\n+x\n+y\n c\n-b\n+x\n+y\n"
    texts = "a\nb\nc\nb\n", "a\nx\ny\nc\nx\ny\n"
    assert result.details == (EditDetails(project / "f", ((2, 3), (5, 6)), *texts),)
    assert result.seen == (await call("read_file", file_path="f")).seen


@pytest.mark.parametrize("edit", [{"old_string": "a", "replace_all": True}, {"old_string": "b\nc"}])
async def test_several_matches_or_a_loose_one_need_a_reading(call, project, edit):
    write(project, {"f": "a\nb \nc\na\nd\n"})
    exact = await call("edit", file_path="f", old_string="d", new_string="e")
    assert (exact.error, exact.seen) == (None, ())
    edit = edit | {"file_path": "f", "new_string": "x"}
    assert (await call("edit", **edit)).error.code == "not_read"
    await call("read_file", file_path="f", limit=1)
    assert [seen.is_whole for seen in (await call("edit", **edit)).seen] == [False]


async def test_an_edit_does_not_let_write_file_wipe_a_change_by_others(call, seen, project):
    await seen(f="a\n")
    write(project, {"f": "a\nmine\n"})
    assert not (await call("edit", file_path="f", old_string="a", new_string="b")).error
    assert (await call("write_file", file_path="f", content="b\n")).error.code == "changed"


async def test_further_edits_build_on_each_other(call, prepare, seen, project, tool_context):
    await seen(f="a\n")
    (project / "link").symlink_to("f")
    (project / "f").chmod(0o751)
    saved = []
    tool_context.before_write = lambda path: saved.append((path.name, path.exists()))
    more = [
        {"old_string": "b", "new_string": "c"},
        {"file_path": "f", "old_string": "c", "new_string": "d"},
        {"file_path": "new/g", "old_string": "", "new_string": "made\n"},
    ]
    edit = {"file_path": "link", "old_string": "a", "new_string": "b", "more_edits": more}
    action = prepare("edit", **edit)
    assert [access.path.name for access in action.accesses] == ["link", "link", "f", "g"]
    assert {len(access.arguments) for access in action.accesses} == {3}
    assert "+made" in action.diff()
    assert not (project / "new").exists()
    await call("edit", **edit)
    assert [(project / name).read_text() for name in ("f", "new/g")] == ["d\n", "made\n"]
    assert (project / "link").is_symlink()
    assert (project / "f").stat().st_mode & 0o777 == 0o751
    assert saved == [("f", True), ("g", False)]


@pytest.mark.parametrize(
    "second",
    [{"file_path": "g", "old_string": "missing"}, {"file_path": "g/below", "old_string": ""}],
    ids=["a miss", "a failed write"],
)
async def test_edits_are_all_or_nothing(call, seen, project, second):
    await seen(f="a\n", g="b\n")
    more = [second | {"new_string": "y"}]
    assert (
        await call("edit", file_path="f", old_string="a", new_string="x", more_edits=more)
    ).error
    assert {path.name: path.read_text() for path in project.iterdir()} == {"f": "a\n", "g": "b\n"}


@pytest.mark.parametrize("tool", ["edit", "write_file"])
async def test_nothing_is_written_over_a_change_made_after_the_diff(prepare, seen, project, tool):
    await seen(f="a\n")
    action = prepare(tool, file_path="f", old_string="a", new_string="b", content="b\n")
    action.diff()
    write(project, {"f": "a\nmine\n"})
    with pytest.raises(ToolError, match="changed"):
        await action.run(print)
    assert (project / "f").read_text() == "a\nmine\n"


@pytest.mark.parametrize("tool", ["edit", "write_file"])
async def test_read_only_and_hidden_files_are_refused(call, seen, project, tool):
    await seen(f="a\n", g="a\n")
    (project / "f").chmod(0o444)
    write(project, {".qwenignore": "g"})
    for name, code in (("f", "read_only"), ("g", "ignored")):
        result = await call(tool, file_path=name, old_string="a", new_string="b", content="b")
        assert (result.error.code, (project / name).read_text()) == (code, "a\n")


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (None, "a\nb\n", b"a\nb\n"),
        (None, "a\r\n", b"a\r\n"),
        (None, "", b""),
        (BOM + b"a\r\n", "x\ny\n", BOM + b"x\r\ny\r\n"),
        (BOM + b"a\r\n", "\ufeffx\r\n", BOM + b"x\r\n"),
        (b"a\r\nb\nc\n", "a\nb\nx\n", b"a\r\nb\nx\n"),
        (BOM + b"caf\xe9\na\n", "caf\ufffd\nb\n", BOM + b"caf\xe9\nb\n"),
        (BOM + b"a\n", "", b""),
    ],
)
async def test_write_file_keeps_the_form_of_a_file(call, project, before, content, after):
    write(project, {"d/f": before} if before else {})
    await call("read_file", file_path="d/f")
    result = await call("write_file", file_path="d/f", content=content)
    assert (project / "d/f").read_bytes() == after
    assert result.seen[0].is_whole


async def test_write_file_refuses_a_file_that_changed_since_it_was_seen(call, seen, project):
    await seen(f="a\n")
    write(project, {"f": "mine\n"})
    assert (await call("write_file", file_path="f", content="b")).error.code == "changed"
    assert (project / "f").read_text() == "mine\n"


@pytest.mark.parametrize("seed", range(30))
def test_git_can_apply_any_diff(project, seed):
    chance = random.Random(seed)

    def lines(most):
        return [f"{chance.randrange(400)}\n" for _ in range(chance.randrange(most))]

    old = lines(chance.choice([4, 2000]))
    new = list(old)
    for _ in range(chance.randrange(6)):
        at = chance.randrange(len(new) + 1)
        new[at : at + chance.randrange(5)] = lines(chance.choice([3, 900]))
    before, after = "".join(old) + chance.choice(["", "x"]), "".join(new) + "end\r\n"
    write(project, {"f": before, "patch": Diff(before, after).unified("a/f", "b/f")})
    subprocess.run(["git", "apply", "--whitespace=nowarn", "patch"], cwd=project, check=True)
    assert (project / "f").read_bytes() == after.encode()


def test_changes_far_apart_stay_apart():
    old = [f"{number}\n" for number in range(50_000)]
    new = ["first\n", *old[:30_000], *old[30_001:], "last\n"]
    assert Diff("".join(old), "".join(new)).spans == ((1, 1), (30_002, 30_002), (50_001, 50_001))
