"""Vivace beside the vendors' SDKs: they check its requests, and read the same streams."""

import json
import random
from functools import cache

import httpx2
import PIL.Image
import pytest

from vivace.core.events import RoundEnded
from vivace.core.messages import UserMessage
from vivace.core.model import Request

from support.talk import run_vivace
from support.wires import REPLIES, check_with_sdk, client_of, of, prompt_of, unmarked

APIS = ("openai", "anthropic", "openai-responses")
GO = [{"role": "user", "content": "Go"}]
CUTS = {"length": "limit", "max_tokens": "limit", "max_output_tokens": "limit"}
CUTS |= {"content_filter": "filter", "refusal": "filter"}
TEXTS = ("Done.", 'A "quote", a \\ and\na line.', "é中😀\u2028", "data: [DONE]")


def pieces(rng, text):
    cuts = sorted(rng.sample(range(len(text) + 1), 2)) if text else []
    return [text[a:b] for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def chat_stream(rng, text, calls, _thought, cut):
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in pieces(rng, text))]
    for index, arguments in enumerate(calls):
        start = {"id": f"c{index}", "type": "function", "function": {"name": "look"}}
        rest = ({"function": {"arguments": piece}} for piece in pieces(rng, arguments))
        deltas += [{"tool_calls": [one | {"index": index}]} for one in (start, *rest)]
    reason = {"limit": "length", "filter": "content_filter"}.get(cut, "stop")
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": reason}]
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
    usage["prompt_tokens_details"] = {"cached_tokens": 64}
    events = [{"choices": [choice | {"index": 0}]} for choice in choices]
    head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return [head | event for event in (*events, {"choices": [], "usage": usage})]


def messages_stream(rng, text, calls, thought, cut):
    def deltas(kind, field, whole):
        return [{"type": f"{kind}_delta", field: piece} for piece in pieces(rng, whole)]

    signed = [
        *deltas("thinking", "thinking", thought),
        {"type": "signature_delta", "signature": "s"},
    ]
    blocks = [({"type": "thinking", "thinking": "", "signature": ""}, signed)]
    blocks += [({"type": "redacted_thinking", "data": "x"}, [])] * rng.randrange(2)
    blocks.append(({"type": "text", "text": ""}, deltas("text", "text", text)))
    for index, arguments in enumerate(calls):
        start = {"type": "tool_use", "id": f"c{index}", "name": "look", "input": {}}
        blocks.append((start, deltas("input_json", "partial_json", arguments)))
    usage = {"input_tokens": 6, "cache_read_input_tokens": 64, "cache_creation_input_tokens": 30}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": []}
    events = [
        {"type": "message_start", "message": message | {"usage": usage | {"output_tokens": 1}}}
    ]
    for index, (start, rest) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": one} for one in rest]
        events.append({"type": "content_block_stop", "index": index})
    reason = {"limit": "max_tokens", "filter": "refusal"}.get(cut, "end_turn")
    last = {"delta": {"stop_reason": reason}, "usage": {"output_tokens": 7}}
    return [*events, {"type": "message_delta"} | last, {"type": "message_stop"}]


def responses_stream(rng, text, calls, thought, cut):
    response = {"id": "1", "object": "response", "created_at": 1, "model": "m", "output": []}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    events, items = [{"type": "response.created", "response": response}], []

    def add(item, at_first, kind, whole, **fields):
        item, at = item | {"id": f"i{len(items)}"}, {"output_index": len(items)}
        events.append({"type": "response.output_item.added", "item": item | at_first} | at)
        delta = {"type": f"response.{kind}.delta", "item_id": item["id"]} | at | fields
        events.extend(delta | {"delta": piece} for piece in pieces(rng, whole))
        events.append({"type": "response.output_item.done", "item": item} | at)
        items.append(item)

    summary = [{"type": "summary_text", "text": thought}]
    item = {"type": "reasoning", "summary": summary, "encrypted_content": "s"}
    add(item, {"summary": []}, "reasoning_summary_text", thought, summary_index=0)
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "role": "assistant", "status": "completed", "content": [part]}
    blank = {"content": [part | {"text": ""}]}
    add(item, blank, "output_text", text, content_index=0, logprobs=[])
    for index, arguments in enumerate(calls):
        item = {"type": "function_call", "call_id": f"c{index}", "name": "look"}
        add(
            item | {"arguments": arguments}, {"arguments": ""}, "function_call_arguments", arguments
        )
    usage = {"input_tokens": 100, "output_tokens": 7, "total_tokens": 107}
    usage["input_tokens_details"] = {"cached_tokens": 64, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 1}
    status = "incomplete" if cut else "completed"
    reason = {"limit": "max_output_tokens", "filter": "content_filter"}.get(cut)
    last = {"status": status, "output": items, "usage": usage}
    last["incomplete_details"] = reason and {"reason": reason}
    events.append({"type": f"response.{status}", "response": response | last})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


STREAMS = dict(zip(APIS, (chat_stream, messages_stream, responses_stream), strict=True))


def framed(events, rng):
    """Writes events as the vendors do, in packets that end anywhere."""

    def frame(event):
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()

    return list(
        filter(None, pieces(rng, b"".join(e if isinstance(e, bytes) else frame(e) for e in events)))
    )


@cache
def event_type(api):
    from anthropic.types import RawMessageStreamEvent
    from openai.types.chat import ChatCompletionChunk
    from openai.types.responses import ResponseStreamEvent
    from pydantic import TypeAdapter

    types = (ChatCompletionChunk, RawMessageStreamEvent, ResponseStreamEvent)
    return TypeAdapter(types[APIS.index(api)])


def read_with_sdk(api, server):
    """Returns the text, the calls, the usage, the cut, and the parts that should be sent back."""
    import anthropic
    import openai

    with httpx2.Client(trust_env=False) as http:
        options = {"api_key": "k", "http_client": http, "max_retries": 0}
        if api == "anthropic":
            return read_messages(
                anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), **options)
            )
        read = read_chat if api == "openai" else read_responses
        return read(openai.OpenAI(base_url=server.url, **options))


def read_chat(sdk):
    from openai.lib.streaming.chat import ChatCompletionStreamState

    state = ChatCompletionStreamState()
    for chunk in sdk.chat.completions.create(model="m", messages=GO, stream=True):
        state.handle_chunk(chunk)
    whole = state.current_completion_snapshot
    (choice,), usage = whole.choices, whole.usage
    made = choice.message.tool_calls or ()
    calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in made]
    counts = usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details.cached_tokens
    return choice.message.content, calls, counts, CUTS.get(choice.finish_reason, ""), None


def read_messages(sdk):
    with sdk.messages.stream(model="m", max_tokens=9, messages=GO) as stream:
        whole = stream.get_final_message()
    text = "".join(block.text for block in whole.content if block.type == "text")
    calls = [(b.id, b.name, b.input) for b in whole.content if b.type == "tool_use"]
    usage, cached = whole.usage, whole.usage.cache_read_input_tokens
    prompt = usage.input_tokens + cached + usage.cache_creation_input_tokens
    blocks = [block.model_dump(exclude_none=True) for block in whole.content]
    return (
        text,
        calls,
        (prompt, usage.output_tokens, cached),
        CUTS.get(whole.stop_reason, ""),
        blocks,
    )


def read_responses(sdk):
    *events, last = sdk.responses.create(model="m", input="Go", stream=True)
    whole, usage = last.response, last.response.usage
    text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    assert text == whole.output_text
    made = (item for item in whole.output if item.type == "function_call")
    calls = [(item.call_id, item.name, json.loads(item.arguments)) for item in made]
    counts = usage.input_tokens, usage.output_tokens, usage.input_tokens_details.cached_tokens
    cut = CUTS[whole.incomplete_details.reason] if whole.incomplete_details else ""
    return text, calls, counts, cut, [item.model_dump(exclude_none=True) for item in whole.output]


async def read_with_vivace(api, server):
    client, events, prompt = client_of(server, api), [], UserMessage("Go")
    reply = await client.reply(Request("", (), [prompt]), events.append)
    server.play(REPLIES[api]("ok"))
    await client.reply(Request("", (), [prompt, reply]), events.append)
    await client.close()
    body, usage, sent_back = unmarked(server.requests[-1]), of(events, RoundEnded)[0].usage, None
    if api == "anthropic":
        sent_back = body["messages"][1]["content"]
    elif api == "openai-responses":
        sent_back = [item for item in body["input"][1:] if item["type"] != "function_call_output"]
    calls = [(call.id, call.name, json.loads(call.arguments)) for call in reply.calls]
    counts = usage.input_tokens, usage.output_tokens, usage.cached_tokens
    return reply.text, calls, counts, reply.cut, sent_back


@pytest.mark.parametrize("api", APIS)
async def test_both_read_the_same_from_streams_that_fit_the_sdk_s_types(server, api):
    rng = random.Random(api)
    for cut in ("", "", "limit", "filter") * 5:
        arguments = (
            {"path": rng.choice(TEXTS), "lines": [n, None]} for n in range(rng.randrange(4))
        )
        calls = [json.dumps(one, ensure_ascii=False) for one in arguments]
        events = STREAMS[api](rng, rng.choice(TEXTS), calls, rng.choice(["", *TEXTS]), cut)
        for event in events:
            event_type(api).validate_python(event)
        server.play(framed(events, rng), framed(events, rng))
        theirs = read_with_sdk(api, server)
        assert await read_with_vivace(api, server) == theirs
        assert (len(theirs[1]), theirs[3]) == (len(calls), cut)


@pytest.mark.parametrize("api", APIS)
async def test_both_read_the_same_from_the_streams_that_other_tests_script(server, api):
    events, rng = REPLIES[api]("Looking.", [{"path": "a"}, {}], "hm"), random.Random(1)
    if api == "openai":
        events = [
            e | {"object": "chat.completion.chunk"} if isinstance(e, dict) else e for e in events
        ]
    server.play(framed(events, rng), framed(events, rng))
    theirs = read_with_sdk(api, server)
    assert (await read_with_vivace(api, server))[:4] == theirs[:4]


@pytest.mark.parametrize("effort", ["none", "minimal"])
@pytest.mark.parametrize(
    ("api", "row", "model"),
    [
        ("openai", "openai", "gpt-5"),
        ("anthropic", "anthropic", "claude-opus-5"),
        ("openai-responses", "openai", "gpt-6"),
    ],
)
def test_the_command_s_own_requests_fit_the_sdk_s_types(server, project, api, row, model, effort):
    PIL.Image.new("RGB", (8, 8)).save(project / "shot.png")
    generation = {
        "quirks": {"row": row, "hasWebsocket": False},
        "samplingParams": {"max_tokens": 999},
    }
    (project / ".vivace").mkdir(exist_ok=True)
    settings = {"model": {"reasoningEffort": effort, "generationConfig": generation}}
    (project / ".vivace/settings.json").write_text(json.dumps(settings))
    reads = [("read_file", {"file_path": name}) for name in ("shot.png", "missing.txt")]
    thought = "" if api == "openai" else "hm"
    server.play(REPLIES[api]("", reads, thought), REPLIES[api]("One."), REPLIES[api]("Two."))
    env = server.env | {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "k"}
    for words in (["-p", "Look"], ["--continue", "-p", "Again"]):
        run = run_vivace(project, env, "--trust", "--auth-type", api, "-m", model, *words)
        assert run.returncode == 0, run.stderr
    for body in server.requests:
        check_with_sdk(api, body)
    first, second, resumed = map(prompt_of, server.requests)
    assert second[: len(first)] == first and resumed[: len(second)] == second
    cache = "cache_control" if api == "anthropic" else "prompt_cache_key"
    assert all(cache in json.dumps(body) for body in server.requests)
    assert "base64" in json.dumps(server.requests[-1])
    assert ("signed hm" in json.dumps(server.requests[-1])) == bool(thought)
