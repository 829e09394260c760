import random
import re

import pytest

from vivace.providers.meter import HOSTED, Meter

from support.files import commit_all, write
from support.server import call, say, shell

OK = say("ok")


@pytest.fixture(autouse=True)
def hosted_speed(monkeypatch):
    monkeypatch.setattr(Meter, "speed", HOSTED)


def function(name, body="pass"):
    """Ten lines, the last two blank."""
    steps = "".join(f"    {name}_{n} = x + {n}\n" for n in range(6))
    return f"def {name}(x):\n{steps}    {body}\n\n\n"


def module(count, name="step"):
    return "".join(function(f"{name}{n}", f"return {name}{n}_5") for n in range(count))


async def after(talk, server, *replies, **fields):
    """Plays the calls, and returns the last result and what is attached to it."""
    await talk(**fields).turn("Go", *replies, OK)
    result, _, attached = server.requests[-1]["messages"][-1]["content"].partition("Attached for")
    return result, attached


@pytest.mark.parametrize(
    "read",
    [
        call("read_file", file_path="src/a.py", offset=22, limit=12),
        shell("sed -n 23,34p src/a.py"),
        shell("cd src && head -34 a.py | tail -12"),
        shell("echo start; cat -n src/a.py | sed -n '23,34p'; echo end"),
        shell("nl -ba src/a.py | sed -n '23,34p'"),
        shell("nl src/a.py | sed -n '23,34p'"),
        shell("awk 'NR>=23 && NR<=34' src/*.py; false"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_a_range_brings_the_rest_of_the_file_once(talk, server, project, read, ending):
    write(project, {"src/a.py": module(8).replace("\n", ending)})
    result, attached = await after(talk, server, read)
    assert "def step3(x)" in result
    assert "step2_0 = x + 0\n[Lines 23-34 were sent above]\n[Lines 35-80 of 80]\n" in attached
    assert attached.endswith("call no tool to read: the rest of src/a.py.")
    for line in filter(None, module(8).split("\n")):
        assert (result + attached).count(line) == 1


async def test_in_a_large_file_a_range_brings_its_definitions_and_their_callees(
    talk, server, project
):
    write(project, {"a.py": function("first", "return step300(x)") + module(600)})
    _, attached = await after(talk, server, shell("sed -n 3,14p a.py"))
    assert re.findall(r'name="a.py, lines (\S+)', attached) == ["1-2", "15-18", "3011-3018"]


async def test_the_top_of_a_long_document_does_not_bring_the_rest(talk, server, project):
    write(project, {"NEWS": "".join(f"Release {n} mends a fault.\n\n" for n in range(500))})
    _, attached = await after(talk, server, shell("head -20 NEWS; grep 'Release 90 ' NEWS"))
    assert "Release 400" not in attached


async def test_a_range_that_ends_on_a_heading_does_not_bring_its_body(talk, server, project):
    write(project, {"a.py": module(600)})
    _, attached = await after(talk, server, shell("sed -n '/def step7(/,/def step8(/p' a.py"))
    assert "step8_0" not in attached


async def test_a_search_with_wide_context_brings_definitions_and_no_whole_file(
    talk, server, project
):
    write(project, {"a.py": module(30)})
    _, attached = await after(talk, server, shell("grep -n -A6 'def step7(' a.py"))
    assert "return step7_5" in attached and "step20_0" not in attached


async def test_indentation_stands_in_for_an_unknown_language(talk, server, project):
    write(project, {"a.nim": module(600)})
    _, attached = await after(talk, server, shell("sed -n 101,103p a.nim"))
    assert "return step10_5" in attached
    assert "step12" not in attached


async def test_a_second_range_brings_a_file_that_was_too_large_for_the_first(talk, server, project):
    write(project, {"a.py": module(200)})
    _, attached = await after(talk, server, shell("head -14 a.py"), shell("tail -14 a.py"))
    assert "step100" not in server.text(1)
    assert "[Lines 1-18 were sent above]" in attached
    assert "def step100(x)" in attached


@pytest.mark.parametrize("seed", range(4))
async def test_random_ranges_are_never_attached_twice(talk, server, project, seed):
    rng, count = random.Random(seed), [30, 200, 600, 600][seed]
    write(project, {"a.py": module(count)})
    starts = [rng.randrange(1, 280) for _ in range(6)]
    await after(
        talk, server, *(shell(f"sed -n {n},{n + rng.randint(4, 19)}p a.py") for n in starts)
    )
    sent = ""
    for message in server.requests[-1]["messages"][2:]:
        result, _, attached = (message["content"] or "").partition("Attached for")
        sent += result
        assert not [row for row in re.findall(r" +step\d+_\d = .*\n", attached) if row in sent]
        sent += attached
    assert "<attachment" in sent


@pytest.mark.parametrize(
    "files",
    [{".gitignore": "a.py\n"}, {".qwen/settings.json": '{"speed": {"attach": false}}'}],
)
@pytest.mark.parametrize("line", ["head -12 a.py", "grep -n step1_3 a.py"])
async def test_nothing_is_widened_that_may_not_be_attached(talk, server, project, files, line):
    write(project, {"a.py": module(8), "b.py": ""} | files)
    commit_all(project)
    await after(talk, server, shell(line))
    assert "step7" not in server.text()


SEARCHES = [
    call("grep_search", pattern="needle"),
    shell("grep -rn needle ."),
    shell("grep -r --include=*.py needle . | head -90"),
    shell("cd src; grep -rn -A1 -e needle ."),
    shell("git grep -n -C1 needle"),
    shell("git grep -B1 needle -- src"),
]


@pytest.mark.parametrize("search", SEARCHES)
async def test_a_search_in_few_files_brings_them_whole(talk, server, project, search):
    files = {f"src/{name}.py": module(40, name) + f"{name} = needle\n" for name in "abc"}
    write(project, files)
    commit_all(project)
    _, attached = await after(talk, server, search)
    assert all(f"def {name}7(x)" in attached for name in "abc")


@pytest.mark.parametrize("search", SEARCHES)
async def test_a_wide_search_brings_the_definition_before_uses_and_source_before_tests(
    talk, server, project, search
):
    files = {f"src/a{n}_test.py": function(f"test_needle{n}", "needle()") for n in range(6)}
    files |= {f"src/b{n}.py": function(f"use{n}", "needle(1)") for n in range(6)}
    write(project, files | {"src/z.py": module(3) + function("z").replace("z(", "needle(")})
    commit_all(project)
    _, attached = await after(talk, server, search)
    assert re.findall(r'name="src/(\w)', attached) == list("zbbbbb")
    assert "z_4 = x + 4" in attached
    assert "step1" not in attached


async def test_a_search_that_is_cut_still_brings_its_best(talk, server, project):
    write(project, {"a.py": function("needle") + "needle(1)\n" * 9_000})
    result, attached = await after(talk, server, call("grep_search", pattern="needle"))
    assert "Cut at 100" in result
    assert "    pass" in attached


@pytest.mark.parametrize(("count", "is_attached"), [(3, True), (4, False)])
async def test_a_glob_that_finds_few_files_brings_them(talk, server, project, count, is_attached):
    write(project, {f"f{n}.toml": "wanted" for n in range(count)})
    _, attached = await after(talk, server, call("glob", pattern="*.toml"))
    assert ("wanted" in attached) is is_attached


async def test_a_named_file_over_the_cap_comes_as_its_outline_and_best_definitions(
    talk, server, project
):
    write(project, {"big.py": module(200) + function("parse_due_date") + module(200, "last")})
    settings = {"model": {"generationConfig": {"contextWindowSize": 120_000}}}
    await talk(settings=settings).turn("Due dates are wrong in big.py", OK)
    sent = server.requests[0]["messages"][1]["content"]
    assert "\n2001-2008 parse_due_date\n" in sent
    assert "parse_due_date_5 = x + 5" in sent
    assert "step70_0" not in sent


@pytest.mark.parametrize(
    "line",
    [
        "sed -n 1,900p a.py; seq 20000; exit 1",
        "seq 20000; cat -n a.py | head -900; sh -c 'seq 3'",
        "sed -n 1,900p a.py; cat b.py; seq 20000",
    ],
)
async def test_a_range_is_not_cut_to_make_room_for_its_neighbour(talk, server, project, line):
    write(project, {"a.py": module(600), "b.py": module(150, "other")})
    result, _ = await after(talk, server, shell(line))
    assert all(row in result for row in module(90).split("\n"))
    assert "\n10000\n" not in result
    assert "\n20000\n" in result or "\n1\n2\n3\n" in result


async def test_a_log_that_the_line_wrote_is_trimmed_like_any_output(talk, server):
    result, _ = await after(talk, server, shell("seq 4000 > out.log; cat out.log"))
    assert "\n2000\n" not in result


async def test_only_lines_that_are_left_after_trimming_count_as_seen(talk, server, project):
    write(project, {"a.py": module(600)})
    t = talk(settings={"speed": {"attach": False}})
    await t.turn("Go", shell("grep -n return a.py; sh -c true"), OK)
    result = server.requests[-1]["messages"][-1]["content"]
    numbers = [int(number) for number in re.findall(r"(?m)^(\d+):", result)]
    assert 0 < len(numbers) < 600
    seen = t.session.conversation.history.seen[str(project / "a.py")]
    assert seen.spans == tuple((number, number) for number in numbers)


async def test_a_failure_brings_the_whole_function_that_it_names(talk, server, project):
    body = "".join(f"    x += {n}\n" for n in range(90))
    write(project, {"a.py": f"{module(30)}def long(x):\n{body}\n\n{module(30, 'last')}"})
    _, attached = await after(talk, server, shell("echo 'a.py:380: error: no'; false"))
    assert re.findall(r'name="a.py, lines (\S+)', attached) == ["301-391"]
