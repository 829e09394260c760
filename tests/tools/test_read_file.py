import os
import random
import re
import tracemalloc

import pytest

from vivace.workspace.text_file import MAX_FILE_BYTES

from support.files import write


async def test_a_whole_file_is_plain_text(call, project):
    write(project, {"a.py": b"\xef\xbb\xbfone\r\ncaf\xe9\x0c\r\n"})
    result = await call("read_file", file_path="a.py")
    assert result.content == "one\ncaf\ufffd\x0c\n"
    assert (result.result_is_terminal, result.is_partial, result.syntax) == (True, False, "a.py")
    assert [(s.path, s.is_whole) for s in result.seen] == [(str(project / "a.py"), True)]


async def test_a_part_says_which_lines(call, project):
    write(project, {"a": "1\n2\n3\n4\n"})
    result = await call("read_file", file_path="a", offset=1, limit=2)
    assert result.content == "[Lines 2-3 of 4. For more, use offset 3.]\n2\n3\n"
    assert result.is_partial
    assert not result.seen[0].is_whole
    assert not (await call("read_file", file_path="a", offset=0, limit=4)).is_partial


@pytest.mark.parametrize(
    ("text", "note"),
    [("x\n" * 3000, "Lines 1-2000 of 3000"), ("x" * 10**6, "1-60,000"), ("x" * 999 + "\n", None)],
    ids=["many lines", "one long line", "long lines"],
)
async def test_a_long_file_is_cut(call, project, text, note):
    write(project, {"a": text if note else text * 100})
    result = await call("read_file", file_path="a")
    assert (note or "Lines 1-60 of 100") in result.content
    assert result.is_partial
    assert len(result.content) < 61_000


async def test_further_paths_are_calls_of_their_own(call, prepare, project):
    write(project, {"a": "A\n", "b": ""})
    arguments = {"file_path": "a", "limit": 5, "more_paths": ["b", "a", "gone"]}
    assert [access.arguments for access in prepare("read_file", **arguments).accesses] == [
        {"file_path": str(project / "a"), "limit": 5},
        {"file_path": str(project / "b")},
        {"file_path": str(project / "gone")},
    ]
    result = await call("read_file", **arguments)
    assert result.content.startswith("==> a <==\nA\n\n==> b <==\n(empty file)\n==> gone <==\n")
    assert result.error.code == "not_found"
    assert result.details.paths == (project / "a", project / "b")


@pytest.mark.parametrize("asked", ["config.py", "src/confg.py", "SRC/Config.py"])
async def test_a_missing_file_names_the_nearest(call, project, asked):
    write(project, {"src/config.py": "", "src/other.py": "", "far/away/down/config.py": ""})
    assert (await call("read_file", file_path=asked)).content.endswith("is src/config.py")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"file_path": "."}, "is_folder"),
        ({"file_path": "pipe"}, "not_a_file"),
        ({"file_path": "image"}, "binary"),
        ({"file_path": "loop"}, "unreadable"),
        ({"file_path": "private"}, "ignored"),
        ({"file_path": "a\0b"}, "invalid_arguments"),
        ({"file_path": "a", "offset": 1}, "invalid_arguments"),
        ({"file_path": "a", "offset": -1}, "invalid_arguments"),
        ({"file_path": "a", "limit": 0}, "invalid_arguments"),
        ({"file_path": "a", "more_paths": ["a"] * 51}, "invalid_arguments"),
    ],
)
async def test_failures_set_an_error(call, project, arguments, code):
    write(project, {"a": "x", "image": b"\x89PNG\0", "private": "x", ".qwenignore": "private"})
    os.mkfifo(project / "pipe")
    (project / "loop").symlink_to("loop")
    assert (await call("read_file", **arguments)).error.code == code


async def test_a_part_of_a_huge_file_is_read_in_little_memory(call, project):
    total = MAX_FILE_BYTES // 100 + 60_000
    write(project, {"a": "".join(f"{n:<98}\r\n" for n in range(1, total + 1))})
    tracemalloc.start()
    result = await call("read_file", file_path="a", offset=250_000, limit=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    note, *lines = result.content.removesuffix("\n").split("\n")
    assert lines == [f"{n:<98}" for n in (250_001, 250_002, 250_003)]
    assert "use offset 250003" in note and peak < 5_000_000
    assert f"has {total:,} lines" in (await call("read_file", file_path="a", offset=total)).content
    edit = await call("edit", file_path="a", old_string="250001", new_string="x")
    assert edit.error.code == "too_large"


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("is_huge", [False, True])
async def test_following_the_notes_gives_all_of_a_file(call, project, monkeypatch, seed, is_huge):
    rng = random.Random(seed)
    if is_huge:
        monkeypatch.setattr("vivace.tools.read_file.MAX_FILE_BYTES", 0)
        monkeypatch.setattr("vivace.workspace.large_file.CHUNK", 4_000)
    sizes = [70_000, *rng.choices([0, 1, 3_999, 30_000, 59_999, 60_000, 60_001, 130_000], k=6)]
    rng.shuffle(sizes)
    lines = ["first", *("".join(rng.choices("abé ", k=size)) for size in sizes), "last"]
    text = rng.choice(["\n", "\r\n"]).join([*lines, *[""] * rng.randrange(2)])
    write(project, {"a": text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))})
    got, part = "", {"offset": 0}
    while part:
        note, body = (await call("read_file", file_path="a", **part)).content.split("\n", 1)
        if page := re.search(r'offset (\d+) and pages "(\d+)"', note):
            got, part = got + body[:-1], {"offset": int(page[1]), "pages": page[2]}
        else:
            more = re.search(r"For more, use offset (\d+)", note)
            got, part = got + body, more and {"offset": int(more[1])}
    assert got.split("\n") == [*lines, ""]


async def test_a_range_is_not_cut_to_make_room_for_other_files(call, project):
    others = {f"{n}.txt": "x\n" for n in range(20)}
    write(project, {"a.txt": "".join(f"line {n}\n" for n in range(3_000))} | others)
    result = await call("read_file", file_path="a.txt", limit=1_900, more_paths=list(others))
    assert "[Lines 1-1900 of 3000." in result.content
