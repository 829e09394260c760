"""How calls are drawn in the scrollback."""

import re
import sys
import threading

import pytest

from vivace.core.events import CallEnded, MessageAdded, TurnEnded
from vivace.core.messages import AssistantMessage, ToolCall
from vivace.core.tool import Kind, Lookup, ToolResult
from vivace.features.mcp.results import result_of
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.transcript.view import View

from support.files import commit_all, git, write
from support.looks import ALL_PAIRS
from support.server import call, calls, chunk, say, shell
from support.terminal import ESC, ctrl

TAX = "# A comment.\n" * 40 + "def tax(amount, rate):\n    return amount * rate\n\n"
SHOP = {"shop/tax.py": TAX, "shop/cart.py": "cart = 1\n", "tests/test_tax.py": "test = 1\n"}
ROUNDING = call(
    "edit",
    file_path="shop/tax.py",
    old_string="amount * rate",
    new_string="round(amount * rate, 2)",
)
ASKING = ("--approval-mode", "default")
YES = "1. Yes"


def reads(*names):
    return calls(*(("read_file", {"file_path": name}) for name in names))


def marked(screen, text):
    """The runs of marked characters in the row that holds the text."""
    y = next(y for y, row in enumerate(screen.screen.display) if text in row)
    cells = (screen.screen.buffer[y][x] for x in range(screen.screen.columns))
    return re.findall("[^\0]+", "".join(cell.data if cell.reverse else "\0" for cell in cells))


def colour_of(screen, row, word):
    y = next(y for y, text in enumerate(screen.screen.display) if row in text)
    return screen.screen.buffer[y][screen.screen.display[y].index(word)].fg


def drawn(*events):
    view = View(lambda: 80)
    for event in (*events, TurnEnded("answered", "", 1, 1)):
        view.on_event(event)
    return "\n".join(map(lines.text_of, view.take_finished()))


@pytest.mark.parametrize("look", ALL_PAIRS, ids=str)
def test_a_good_turn(styled_terminal, look, server, project):
    write(project, SHOP | {"check": "seq 42; echo 24 passed in 0.91s"})
    server.play(reads(*SHOP), ROUNDING, shell("sh check"), say("It now rounds to cents."))
    screen = styled_terminal("--yolo", "--no-shortcuts")
    screen.send("The tax test fails by a cent. Fix it.")
    text = re.sub(r" *\d+\.\d s", "", screen.expect("4 rounds").text)
    assert (
        "> The tax test fails by a cent. Fix it.\n\n"
        "✓ Read shop/tax.py, shop/cart.py, tests/test_tax.py\n\n"
        "✓ Edit shop/tax.py  +1 -1\n"
        "    39    # A comment.\n"
        "    40    # A comment.\n"
        "    41    def tax(amount, rate):\n"
        "    42 -      return amount * rate\n"
        "    42 +      return round(amount * rate, 2)\n\n"
        "✓ Shell sh check\n"
        "    … 38 earlier lines (Ctrl+O)\n"
        "    39\n    40\n    41\n    42\n    24 passed in 0.91s\n\n"
        "It now rounds to cents.\n\n"
        " · 4 rounds\n"
    ) in text
    assert marked(screen, "42 +") == ["round(", ", 2)"]
    assert marked(screen, "42 -") == []
    colours = {colour_of(screen, "42 +", word) for word in ("return", "amount")}
    assert len(colours) == (1 if look.theme == "no-color" else 2)


def test_approved_calls_are_drawn_once(styled_terminal, server, project):
    write(project, SHOP)
    rounds = (reads("shop/cart.py", "tests/test_tax.py"), reads("shop/tax.py"))
    server.play(*rounds, ROUNDING, shell("touch made"), say("Finished."))
    screen = styled_terminal(*ASKING)
    screen.send("Go")
    screen.expect("? Edit shop/tax.py  +1 -1").expect(YES)
    assert marked(screen, "42 +") == ["round(", ", 2)"]
    screen.press("1")
    screen.expect("? Shell touch made").expect(YES).press("1")
    text = screen.expect("Finished.").expect("rounds").text
    assert "✓ Read shop/cart.py, tests/test_tax.py, shop/tax.py" in text
    assert text.count("touch made") == text.count("round(amount") == text.count("Read") == 1
    assert "\n? " not in text
    assert "ttached" not in text.partition("✓ Edit")[2]


def test_a_call_taller_than_the_window_is_printed_whole_and_once(terminal, server):
    content = "".join(f"line_{n} = {n}\n" for n in range(60))
    server.play(call("write_file", file_path="a.py", content=content), say("Finished."))
    screen = terminal(*ASKING, rows=24)
    screen.send("Go")
    screen.expect("line_59 = 59").expect(YES)
    start = len(screen.raw)
    assert all(
        f"line_{n} ".encode() in re.sub(rb"\x1b\[[\d;]*m", b"", screen.raw) for n in range(60)
    )
    screen.press("1")
    screen.expect("✓ Write (shown above)").expect("Finished.")
    assert b"line_" not in screen.raw[start:]


def test_a_call_that_awaits_approval_is_printed_when_the_window_shrinks(terminal, server):
    server.play(shell("".join(f"touch file_{n}\n" for n in range(12))))
    screen = terminal(*ASKING, rows=70)
    screen.send("Go")
    screen.expect(YES).resize(80, 16)
    start = len(screen.raw)
    screen.until(lambda: b"Shell" in screen.raw[start:]).press(ESC)
    screen.expect("✗ Shell (shown above)  refused")


def test_the_lines_of_a_command_stand_apart_from_its_output():
    made = ToolCall("1", "run_shell_command", "{}")
    event = CallEnded(made, "a\nb\nc\nd\ne", Kind.EXECUTE, ToolResult("out"), 0)
    assert " a\n  │ b\n  │ c  … 2 more lines\n    out\n" in drawn(event)


def test_refusals_and_failures_stand_alone(styled_terminal, server, project):
    write(project, SHOP)
    server.play(reads("shop/cart.py", "gone.py"), shell("ls nowhere"), shell("touch made"))
    screen = styled_terminal(*ASKING, "--no-shortcuts")
    screen.send("Go")
    screen.expect(YES).press(ESC)
    text = screen.expect("Stopped").text
    assert "✓ Read shop/cart.py\n" in text and "✗ Read gone.py\n" in text
    assert "✗ Shell ls nowhere  exit code 2" in text and "Exit code" not in text
    assert "✗ Shell touch made  refused" in text and text.count("touch made") == 1


def test_counts_are_of_the_real_output(styled_terminal, server, project):
    write(project, {"a.py": "".join(f"a{n} = {n}\n" for n in range(160))})
    part = call("read_file", file_path="a.py", offset=40, limit=20)
    server.play(shell("seq 20000"), shell("seq 300000; false"), part, say("Finished."))
    screen = styled_terminal("--yolo")
    screen.send("Go")
    screen.expect("… 19,995 earlier lines (Ctrl+O)\n    19996\n")
    screen.expect("… 299,990 earlier lines (Ctrl+O)\n    299991\n")
    screen.expect("✓ Read a.py:41-60").expect("4 rounds").send("!seq 30000")
    screen.expect("… 29,940 earlier lines (Ctrl+O)\n    29941\n")


def test_a_long_result_of_a_server_is_counted_whole(tmp_path):
    result = result_of([{"text": "row\n" * 90_000}], tmp_path)
    assert len(result.content) <= 25_000
    event = CallEnded(ToolCall("1", "mcp__a__b", "{}"), "", Kind.OTHER, result, 0)
    assert "… 89,995 more lines" in drawn(event)


def test_searches_and_commands_that_read_share_the_line(terminal, server, project):
    write(project, {"a.py": "".join(f"a{n} = {n}\n" for n in range(30)), "b.py": "b = 1\n"})
    search = calls(("grep_search", {"pattern": "a1"}), ("glob", {"pattern": "*.py"}))
    thinking = [chunk(reasoning_content="Now the other."), *shell("cat b.py")]
    others = shell("sed -n 3,9p a.py"), shell("grep -n a2 a.py"), call("list_directory", path=".")
    server.play(search, thinking, *others, say("Finished."))
    screen = terminal("--yolo", "--no-shortcuts", columns=200)
    screen.send("Go")
    line = next(row for row in screen.expect("Finished.").text.split("\n") if "Grep" in row)
    assert line.startswith(
        "✓ Grep a1 (11 matches) · Glob *.py (2 names) · Read b.py, a.py:3-9"
        " · Search grep -n a2 a.py (11 lines) · List . (2 names)"
    )


def test_many_reads_wrap_in_the_order_of_the_calls():
    made = [ToolCall(f"c{n}", "read_file", "{}") for n in range(30)]
    names = [f"folder/名字_{n}.py" for n in range(30)]
    results = (ToolResult("", lookup=Lookup("Read", name)) for name in names)
    ends = [
        CallEnded(one, "", Kind.READ, result, 0) for one, result in zip(made, results, strict=True)
    ]
    text = drawn(MessageAdded(AssistantMessage("", calls=tuple(made))), *ends[::-1])
    assert re.findall(r"folder/\S+py", text) == names
    assert max(map(lines.columns, text.split("\n"))) <= 80


def test_reads_are_shown_while_the_next_round_runs(terminal, server, project):
    write(project, SHOP)
    server.play(reads("shop/cart.py"), [gate := threading.Event(), *say("Finished.")])
    screen = terminal()
    screen.send("Go")
    screen.expect("✓ Read shop/cart.py")
    gate.set()
    assert screen.expect("2 rounds").text.count("✓ Read") == 1


def test_one_endless_line_does_not_flood_the_window(terminal, server):
    server.play(shell(f"{sys.executable} -c 'print(chr(120) * 500_000)'"), say("Finished."))
    screen = terminal("--yolo")
    screen.send("Go")
    text = screen.expect("Finished.").text
    assert "x… (Ctrl+O)" in text and text.count("x") < 400


def test_the_last_line_claims_only_a_round_that_was_left_out(styled_terminal, server, project):
    write(project, {"b.py": "b = 1\n"})
    edit = call("edit", file_path="b.py", old_string="1", new_string="2")
    server.play([0.5, *say("Hi.")], [0.5, *edit], [0.5, *say("Done.")])
    screen = styled_terminal("--yolo")
    screen.send("I like the name b.py. Say hi")
    screen.expect("Attached b.py").expect("s · 1 round\n").send("Make it 2")
    screen.expect("s · 2 rounds\n")
    assert "saved" not in screen.text and "tokens" not in screen.text
    screen.send("show b.py")
    screen.expect("saved (skip)")


def test_diff_draws_each_file_under_its_heading(styled_terminal, project):
    write(project, SHOP | {"old.txt": "a\nb\n", "gone.txt": "bye\n", "é x.txt": "a b\r\n"})
    write(project, {"logo.bin": b"\0\1"})
    commit_all(project)
    git(project, "config", "diff.noprefix", "true")
    git(project, "mv", "old.txt", "new.txt")
    (project / "gone.txt").unlink()
    write(project, {"shop/tax.py": TAX.replace("* rate", "* share"), "é x.txt": "a b\n"})
    write(project, {"logo.bin": b"\0\2", "fresh.py": "fresh = 1\n", ".env": "KEY=hush\n"})
    screen = styled_terminal()
    screen.send("/diff")
    text = screen.expect("Untracked: fresh.py").text
    assert "  shop/tax.py  +1 -1\n    39 " in text
    assert marked(screen, "42 +") == ["share"]
    assert "  gone.txt  +0 -1  deleted file\n     1 -  bye\n" in text
    assert "  fresh.py  +1 -0  new file\n     1 +  fresh = 1\n" in text
    assert "  é x.txt  +1 -1\n     1 -  a b\\r\n     1 +  a b\n" in text
    assert "new.txt  renamed from old.txt" in text and "logo.bin  binary" in text
    assert not any(part in text for part in ("@@", "+++", "index ", "hush"))


def test_a_screen_reader_gets_the_lines_and_the_whole_turn_on_request(terminal, server, project):
    write(project, SHOP)
    server.play(reads("shop/cart.py", "shop/tax.py"), ROUNDING, say("Finished."))
    screen = terminal("--screen-reader", "--yolo", ready="Type a message")
    screen.send("Go")
    screen.expect("✓ Read shop/cart.py, shop/tax.py").expect("42 +      return round(")
    assert "cart = 1" not in screen.expect("3 rounds").text
    screen.send(ctrl("o"))
    screen.expect("    cart = 1")
    assert len(server.requests) == 3
