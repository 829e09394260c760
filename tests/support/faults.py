"""What the seeded fault tests share: their size, and ways to spoil an input."""

import json
import os

# At 67, the fault run has 10,050 turns and the kill test 201 kills.
SCALE = int(os.environ.get("FAULT_SCALE", "1"))
APIS = ["openai", "anthropic", "openai-responses"]
ODD_TEXTS = [
    *("", " ", "\n", "\r", "\r\n", "\t", "\0", "\x0c", "\x1b[2J", "\x85", "\u2028", "\ufeff"),
    *("é", "İ", "中", "😀", "²", "\\", '"', "'", "`", "*", "(", ")", "[", "]", "{", "}", "-1"),
]
ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 10**30, float("inf"), float("nan"), "", "x", "1", "{", "\ud83d"),
    *([], [None], [[]], [{}], {}, {"type": None}, {"type": []}, {"\ud83d": "\ud83d"}),
]


def babble(rng, words, most=12):
    choices = (rng.choice(words if rng.random() < 0.85 else ODD_TEXTS) for _ in range(most))
    return "".join(list(choices)[: rng.randint(0, most)])


def pieces(rng, whole):
    """Text or bytes, split at random places."""
    count = rng.choice([1, 3, len(whole)])
    cuts = sorted(rng.randint(0, len(whole)) for _ in range(count))
    return [whole[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def spoiled(rng, value):
    """A JSON value with one of its parts changed, lost or doubled."""
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    copy = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if (luck := rng.random()) < 0.1:
        del copy[key]
    elif luck < 0.2 and isinstance(copy, list):
        copy.insert(rng.randrange(len(copy)), copy[key])
    else:
        copy[key] = spoiled(rng, value[key])
    return copy


def as_chat(body):
    """A request of any API as one for chat completions, with all that decides if it is valid."""
    if "input" in body:
        messages = _from_items(body["input"])
    elif "system" in body:
        messages = [_said("system", body["system"]), *_from_blocks(body["messages"])]
    else:
        messages = [m | _said(m["role"], m["content"] or "") for m in body["messages"]]
    return {"messages": messages, "tools": body.get("tools")}


def _said(role, content):
    parts = [{"text": content}] if isinstance(content, str) else content
    return {"role": role, "content": "".join(part.get("text", "[image]") for part in parts)}


def _from_blocks(messages):
    for position, message in enumerate(messages):
        assert message["role"] == ("user", "assistant")[position % 2]
        blocks = message["content"]
        texts = [block for block in blocks if block["type"] == "text"]
        assert blocks and all(block["text"].strip() for block in texts)
        assert all(block["signature"] for block in blocks if block["type"] == "thinking")
        if message["role"] == "assistant":
            calls = [block for block in blocks if block["type"] == "tool_use"]
            yield _said("assistant", texts) | {"tool_calls": calls}
            continue
        for block in blocks[: len(blocks) - len(texts)]:
            yield _said("tool", block["content"]) | {"tool_call_id": block["tool_use_id"]}
        if texts:
            yield _said("user", texts)


def _from_items(items):
    out = []
    for item in items:
        role = item.get("role", "assistant").replace("developer", "system")
        if item["type"] == "function_call_output":
            out.append(_said("tool", item["output"]) | {"tool_call_id": item["call_id"]})
            continue
        if not out or out[-1]["role"] != role:
            out.append({"role": role, "content": "", "tool_calls": []})
        if item["type"] == "message":
            out[-1]["content"] += _said(role, item["content"])["content"]
        elif item["type"] == "function_call":
            assert isinstance(json.loads(item["arguments"]), dict)
            out[-1]["tool_calls"].append({"id": item["call_id"]})
    return out
