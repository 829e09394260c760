import asyncio
import tracemalloc

import pytest

from vivace.core.tool import Kind
from vivace.process.children import git
from vivace.tools.details import CommandDetails

from support.files import commit_all, saved_file, write
from support.processes import pid_in, until, wait_until_gone

SHELL = "run_shell_command"


async def test_output_and_errors_come_in_order(call, project):
    (project / "d").mkdir()
    line = r"pwd; printf 'caf\xe9\n' >&2; [[ $QWEN_CODE == 1 ]] && exit 3"
    result = await call(SHELL, command=line, directory="d", description="x", is_background=False)
    output = f"{project}/d\ncaf\ufffd\n"
    assert result.content == output + "Exit code 3."
    details = CommandDetails(line, project / "d", 3, output, output.rstrip(), size=len(output))
    assert result.details == result.error.details == details


@pytest.mark.parametrize(
    ("line", "content"),
    [
        ("false", "(no output)\nExit code 1."),
        ("cat", "(no output)"),
        ("kill -9 $$", "(no output)\nExit code 137."),
        ("exec >&- 2>&-; sleep 0.1; exit 2", "(no output)\nExit code 2."),
        ("(: </dev/tty) 2>/dev/null || echo none", "none\n"),
    ],
)
async def test_nothing_waits_for_input_or_output(call, line, content):
    assert (await call(SHELL, command=line)).content == content


async def test_git_opens_no_editor(call, tool_context, project):
    write(project, {"a": ""})
    commit_all(project)
    tool_context.env = {**tool_context.env, "GIT_EDITOR": "sleep 60;"}
    assert not (await call(SHELL, command="git commit --amend", timeout=10_000)).error


@pytest.mark.parametrize("child", ["sleep 60", "(while true; do echo x; done)"])
async def test_it_returns_when_the_shell_exits(call, tool_context, project, child):
    result = await call(SHELL, command=f"echo done; {child} & echo $! > pid", timeout=10_000)
    await tool_context.tasks.close()
    await wait_until_gone(await pid_in(project / "pid"))
    assert result.content.startswith("done\n")
    assert not result.error


async def test_what_is_left_running_meets_no_closed_pipe(call, project):
    await call(SHELL, command="(until [ -e go ]; do sleep .01; done; seq 99999 && touch done) &")
    (project / "go").touch()
    await until((project / "done").exists)


@pytest.mark.parametrize("start", ["", "trap '' TERM;", "set -m;"])
async def test_a_timeout_ends_every_process_and_keeps_the_output(call, start):
    result = await call(SHELL, command=f"{start} sleep 60 & echo $!; wait", timeout=500)
    assert (result.error.code, result.details.exit_code) == ("timeout", None)
    await wait_until_gone(result.content.split()[0])


async def test_output_streams_and_a_cancel_ends_every_process(prepare):
    printed = asyncio.Queue()
    action = prepare(SHELL, command="sleep 60 & echo $!; wait")
    task = asyncio.create_task(action.run(printed.put_nowait))
    pid = await printed.get()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await wait_until_gone(pid.strip())


async def test_long_output_is_cut_and_saved(call, tool_context):
    result = await call(SHELL, command="seq 100000")
    saved = saved_file(result.content)
    assert result.is_partial
    assert result.content.startswith("1\n2\n")
    assert result.content.endswith("99999\n100000\n")
    assert len(result.content) < 25_500
    assert saved.read_text() == "".join(f"{n}\n" for n in range(1, 100_001))
    assert not (saved.stat().st_mode | tool_context.output_folder.stat().st_mode) & 0o077


async def test_a_flood_leaves_memory_flat(prepare):
    action, streamed = prepare(SHELL, command="yes | head -c 30000000"), []
    tracemalloc.start()
    try:
        result = await action.run(streamed.append)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saved_file(result.content).stat().st_size == 30_000_000
    assert peak < 6_000_000


async def test_output_that_cannot_be_saved_is_still_returned(call, tool_context):
    tool_context.output_folder.write_text("in the way")
    result = await call(SHELL, command="seq 100000")
    assert (result.error, result.is_partial) == (None, True)
    assert "could not be saved" in result.content


@pytest.mark.parametrize(
    ("line", "is_terminal", "seen"),
    [
        ("cat a b", True, ["a", "b"]),
        ("cat -n a", False, ["a"]),
        ("cat a | head -1", False, ["a"]),
        ("cat a > c", False, []),
        ("cat a missing", False, ["a"]),
        ("git status -s", True, []),
        ("git log", True, []),
        ("git log; ls", False, []),
        ("ls", False, []),
    ],
)
async def test_directives(call, project, line, is_terminal, seen):
    write(project, {"a": "1\n2\n", "b": "3\r\n"})
    commit_all(project)
    result = await call(SHELL, command=line)
    assert result.result_is_terminal is is_terminal
    assert [file.path for file in result.seen] == [str(project / name) for name in seen]


def test_the_access_has_the_kind_of_the_line(prepare, project):
    for line, kind in (("ls", Kind.READ), ("touch a", Kind.EXECUTE)):
        [access] = prepare(SHELL, command=line).accesses
        assert (access.kind, access.command, access.path) == (kind, line, project)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"is_background": True, "directory": "nowhere"}, "not_found"),
        ({"directory": "nowhere"}, "not_found"),
        ({"timeout": 0}, "invalid_arguments"),
        ({"command": " "}, "invalid_arguments"),
        ({"command": "touch a\0"}, "not_started"),
    ],
)
async def test_bad_calls_run_nothing(call, project, arguments, code):
    assert (await call(SHELL, **{"command": "touch a"} | arguments)).error.code == code
    assert not list(project.iterdir())


async def test_own_git_calls(tool_context, project):
    assert await git(tool_context.launcher, "status") is None
    write(project, {"a": ""})
    commit_all(project)
    assert await git(tool_context.launcher, "ls-files") == "a\n"
    assert await git(tool_context.launcher, "show", "nothing") is None
    with (project / ".git/config").open("a") as config:
        config.write("[core]\nfsmonitor = touch marker\n")
    assert await git(tool_context.launcher, "status") is None
    assert not (project / "marker").exists()
