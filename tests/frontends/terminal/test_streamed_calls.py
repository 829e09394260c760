"""A call is shown while the model is writing it."""

import json
import random
import threading

import pytest

from vivace.core.events import CallArrived, RoundEnded
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.frontends.terminal.transcript.call_preview import Scanner
from vivace.frontends.terminal.transcript.streamed_calls import StreamedCalls

from support.server import CUT, call, chunk, ending, say
from support.terminal import ESC
from support.wires import REPLIES, Look, client_of

TEXT = "".join(f"value_{number} = {number}\n" for number in range(1, 301))
WRITE = json.dumps({"file_path": "shop/big.py", "content": TEXT})


def piece(text, name=None, index=0):
    head = {"id": f"w{index}"} if name else {}
    function = {"arguments": text} | ({"name": name} if name else {})
    return chunk(tool_calls=[{"index": index, "function": function} | head])


def halted(name, text, *marks):
    """A streamed call that waits before each mark, and the events that let it go on."""
    gates, steps, start = [threading.Event() for _ in marks], [piece("", name)], 0
    for mark, gate in zip(marks, gates, strict=True):
        steps += [piece(text[start : (start := text.index(mark))]), gate]
    return [*steps, piece(text[start:]), *ending("tool_calls")], gates


def test_a_file_is_shown_while_it_is_written(styled_terminal, server, project):
    reply, gates = halted("write_file", WRITE, '"content', "value_101", "value_251")
    server.play(reply, say("Written."))
    screen = styled_terminal("--yolo")
    screen.send("Write it")
    screen.expect("… Write shop/big.py")
    gates[0].set()
    screen.expect("… Write shop/big.py  100 lines").expect("value_100 = 100")
    assert "value_96 " in screen.text
    assert "value_95 " not in screen.text
    gates[1].set()
    screen.expect("… Write shop/big.py  250 lines")
    gates[2].set()
    screen.expect("Written.").expect_gone("… Write")
    assert (project / "shop/big.py").read_text() == TEXT


def test_the_name_may_come_last_and_the_text_stays_text(terminal, server):
    text = json.dumps({"content": "\x1b]0;owned\x07 é😀\nnext\n", "file_path": "late.py", "x": 1})
    reply, gates = halted("write_file", text, '"file_path', '"x"')
    server.play(reply)
    screen = terminal("--yolo")
    screen.send("Write it")
    screen.expect("2 lines").expect("\\x1b]0;owned\\x07 é😀")
    gates[0].set()
    screen.expect("… Write late.py  2 lines")
    screen.press(ESC)
    screen.expect("Stopped").expect_gone("late.py")
    assert b"\x1b]0;owned" not in screen.raw


def test_each_call_of_a_reply_is_shown_until_a_retry(terminal, server):
    gate, second = threading.Event(), threading.Event()
    edit = json.dumps({"file_path": "a.py", "old_string": "OLD", "new_string": "one\ntwo"})
    command = '{"command": "cat <<END\\nfirst\\nsec'
    steps = [piece(edit, "edit"), piece(command, "run_shell_command", 1), gate, CUT]
    server.play(steps, [second, *say("Never mind.")])
    screen = terminal("--yolo")
    screen.send("Go")
    screen.expect("… Edit a.py  2 lines\n… Shell   3 lines\n  cat <<END\n  first\n  sec")
    gate.set()
    screen.expect("Trying again").expect_gone("a.py")
    second.set()


def test_a_screen_reader_hears_of_a_long_file_once(terminal, server):
    reply, gates = halted("write_file", WRITE, "value_41")
    server.play(reply, say("Done."))
    screen = terminal("--yolo", "--screen-reader", ready="Type a message")
    screen.send("Write it")
    screen.expect("Writing shop/big.py")
    gates[0].set()
    assert screen.expect("Done.").text.count("Writing") == 1


def test_a_subagents_line_shows_what_it_writes(terminal, server):
    reply, gates = halted("write_file", WRITE, "value_41")
    server.play(call("agent", description="big", prompt="Write"), reply, say("Ok."), say("Done."))
    screen = terminal("--yolo")
    screen.send("Delegate")
    screen.expect("Write shop/big.py · 40 lines")
    gates[0].set()
    screen.expect("Done.")


@pytest.mark.parametrize("api", REPLIES)
async def test_every_wire_shows_each_call_once(server, api):
    arguments = {"file_path": "a.py", "content": "one\ntwo\n"}
    reply = REPLIES[api](calls=[arguments, arguments | {"file_path": "b.py"}])
    if api == "openai-responses":
        added = {"type": "response.output_item.added"}
        added["item"] = {"type": "function_call", "name": "look"}
        reply = [reply[0], added, *reply[1:3], added, *reply[3:]]
    server.play(reply)
    drafts, early, last = StreamedCalls(), [], []

    def watch(event):
        shown = [(one.name, *one.titles, one.line_count) for one in drafts.previews()]
        if isinstance(event, CallArrived | RoundEnded):
            (early if isinstance(event, CallArrived) else last).append(shown)
        drafts.on_event(event)

    client = client_of(server, api)
    await client.reply(Request("", [Look()], [UserMessage("Go")]), watch)
    await client.close()
    assert last == [[("look", "a.py", 2), ("look", "b.py", 2)]]
    assert early[0] == ([] if api == "gemini" else [("look", "a.py", 2)])  # it sends calls whole
    assert not list(drafts.previews())


def test_a_call_that_is_written_as_text_is_shown(terminal, server):
    gate = threading.Event()
    start = "<tool_call>\n<function=write_file>\n<parameter=file_path>\nx.py\n</parameter>\n"
    first = chunk(content=f"{start}<parameter=content>\none\ntwo\n")
    rest = chunk(content="</parameter>\n</function>\n</tool_call>")
    server.play([first, gate, rest, *ending()], say("Done."))
    screen = terminal("--yolo", "-m", "qwen3-coder", ready=" · qwen3-coder")
    screen.send("Go")
    screen.expect("… Write x.py  2 lines\n  one\n  two")
    gate.set()
    screen.expect("Done.").expect_gone("… Write")


@pytest.mark.parametrize("seed", range(30))
def test_the_preview_is_the_same_however_the_stream_is_cut(seed):
    chance = random.Random(seed)
    words = ["\n", "\n", '"', "\\", "\\n", "é", "<b>", "</para", '"file_path": "no"', "{", "\t"]
    text = "".join(chance.choices(words, k=60)) + "end"
    arguments = {"content": text, "file_path": "a é.py"}
    parameters = "".join(f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in arguments.items())
    for form in (
        json.dumps({"name": "write_file", "arguments": arguments}),
        f"<tool_call>\n{json.dumps({'arguments': arguments, 'name': 'write_file'})}\n</tool_call>",
        f"<function=write_file>\n{parameters}</function>",
    ):
        scanner, at = Scanner(), 0
        while at < len(form):
            scanner.feed(form[at : (at := at + chance.randint(1, 9))])
        preview = scanner.previews[-1]
        assert (preview.name, *preview.titles) == ("write_file", "a é.py")
        assert preview.line_count == text.count("\n") + 1
        assert preview.rows[-5:] == text.split("\n")[-5:]


@pytest.mark.parametrize("start", ['{"content": "\\uZZ', '{"content": "\\u"', '{"', "<", "<a="])
def test_broken_arguments_leave_nothing_to_read_again(start):
    scanner = Scanner()
    for text in (start, *["x" * 100] * 50):
        scanner.feed(text)
    assert scanner._rest == ""
