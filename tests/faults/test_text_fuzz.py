"""Whatever people or models write is read, or refused with an error that names its place."""

import json
import random
import re
from pathlib import Path

import pytest
from msgspec import Struct

from vivace.config.front_matter import listed, read_front_matter
from vivace.config.load import load_config
from vivace.context.files import load_context
from vivace.core.errors import ConfigError
from vivace.frontends.terminal.markdown.stream import MarkdownStream
from vivace.permissions.rules import Rule
from vivace.runtime.options import ResumeOptions
from vivace.shortcuts.intent import classify
from vivace.store.transcript import transcript_path
from vivace.store.transcript_reading import QwenSaved

from support.faults import SCALE, as_chat, babble, pieces, spoiled
from support.files import write
from support.server import say
from support.talk import assert_valid

pytestmark = pytest.mark.parametrize("seed", range(SCALE))
FIXTURES = Path(__file__).parents[1] / "fixtures"
LONG_NAME = "n" * 300  # more than a file system allows


class Header(Struct):
    name: str = ""
    description: str = ""
    paths: str | tuple[str, ...] = ()
    hooks: dict[str, object] = {}


def test_rules(seed, project):
    rng = random.Random(seed)
    tools = ["Read", "Edit", "Bash", "WebFetch", "mcp__a", "*", ""]
    words = [*"/~*?.:[]{,}!-^a ", "**", "//", "..", "domain:", "z-a", LONG_NAME]
    for _ in range(1_500):
        text, subject = f"{rng.choice(tools)}({babble(rng, words, 6)})", babble(rng, words, 4)
        try:
            rule = Rule(text, project, is_restriction=rng.random() < 0.5)
        except ConfigError as error:
            assert repr(text) in str(error)
            continue
        asks = (rule.names, rule.covers_command, rule.covers_host, rule.covers_subject)
        assert {rule.covers_path(project / subject), *(a(subject) for a in asks)} <= {True, False}


def test_front_matter(seed, project):
    rng, path = random.Random(seed), project / "SKILL.md"
    keys = ["name: ", "description: ", "paths: ", "hooks: ", "  a: ", "- ", "? ", "<<: ", "1: "]
    words = [
        *("a", " ", ", ", ": ", "&a ", "*a", "|", ">", "#", "---", "%", "=", "[", "]", "{", "}"),
        *("!!int ", "!!set ", "!!binary ", "!!timestamp ", "!!float ", "!!bool ", "!x ", ".inf"),
        *("2026-13-45", "0x", "1:30", "9" * 5_000, '"\\ud83d"', '"\\U99999999"', "null"),
    ]
    for _ in range(700):
        lines = (rng.choice(keys) + babble(rng, words, 4) for _ in range(rng.randint(1, 3)))
        path.write_text("\n".join(["---", *lines, "---", "Body"]), "utf-8")
        try:
            header, body = read_front_matter(path, Header)
        except ConfigError as error:
            assert str(error).startswith(f"{path}:")
        else:
            assert body.endswith("Body") and "" not in listed(header.description)


def test_imports(seed, project):
    rng = random.Random(seed)
    write(project.parent, {"out.md": "private"})
    (project / "loop").symlink_to("loop")
    (project / "up").symlink_to("..")
    words = [" @", "\n@", " @a.md ", " @QWEN.md ", "../", "up/", "./", "loop", "out.md", "/", "~"]
    for _ in range(150):
        texts = {name: babble(rng, [*words, "\n```\n", LONG_NAME]) for name in ("QWEN.md", "a.md")}
        write(project, texts)
        files = load_context(load_config(project, is_trusted=False))
        assert len(files) <= 2 and all(file.text != "private" for file in files)


def spoiled_lines(rng, name):
    records = [json.loads(line) for line in (FIXTURES / name).read_text().splitlines()]
    for _ in range(rng.randint(1, 6)):
        one, other = rng.sample(range(len(records)), 2)
        match rng.choice(["spoil", "spoil", "spoil", "copy", "lose"]):
            case "spoil":
                records[one] = spoiled(rng, records[one])
            case "copy":
                records.insert(one, records[other])
            case "lose":
                del records[one]
    return "".join(f"{json.dumps(record)}\n" for record in records)


async def test_a_spoiled_transcript_resumes_with_a_valid_request(seed, talk, server, project):
    rng, path = random.Random(seed), transcript_path(project, "spoiled")
    for _ in range(40):
        write(path.parent, {path.name: spoiled_lines(rng, "transcript-v1.jsonl")})
        t = talk(opening=ResumeOptions("spoiled"))
        assert (await t.turn("next", say("ok"))).answer == "ok"
        await t.session.close()
        assert_valid([as_chat(server.requests[-1])])


def test_a_spoiled_chat_of_qwen_code_is_read(seed, project):
    rng, path = random.Random(seed), project / "chat.jsonl"
    for _ in range(300):
        path.write_text(spoiled_lines(rng, "qwen-chat-0.24.jsonl"))
        saved = QwenSaved("id", path, 0)
        assert saved.load().is_foreign and isinstance(saved.outline().title, str)


def test_any_chunking_of_markdown_loses_no_word(seed):
    rng = random.Random(seed)
    forms = [
        *("{} {} ", "{} {}\n", "\n\n{} {}", "\n# {} {}\n", "\n- {}\n  - {}\n", "\n1. {}\n2. {}\n"),
        *("\n> {}\n> > {}\n", " **{}** `{}` ", "\n```\n{}\n\n{}\n```\n", "\n~~~py\n{} {}\n"),
        *("\n| {} | b |\n|---|---|\n| {} | d |\n", "\n| {} | {} | c |\n", " <{}> <b>{}</b> "),
        *(" [{}](x/{}) ", "\n[{}]: {}\n", " ![{}](x/{}) ", "\n{}\n---\n{}\n", "\n    {}\n\t{}\n"),
        *("{} " + "so " * 600 + "{} ", "{}\r\n{}\r\n"),
    ]
    for _ in range(40):
        chosen = rng.choices(forms, k=rng.randint(1, 6))
        text = "".join(form.format(f"w{n}a", f"w{n}b") for n, form in enumerate(chosen))
        stream, lines = MarkdownStream(lambda: 80), []
        for piece in pieces(rng, text):
            stream.add(piece)
            lines += stream.advance() if rng.random() < 20 / len(text) else []
        drawn = "".join(fragment[1] for line in lines + stream.finish() for fragment in line)
        assert set(re.findall(r"w\d[ab]", drawn)) == set(re.findall(r"w\d[ab]", text)), text


def test_intent(seed):
    rng = random.Random(seed)
    words = [
        *("show ", "me ", "what ", "is ", "list ", "the ", "and ", "fix ", "why ", "a.py", "src/"),
        *(":12", "f_x()", "@", "?", ". ", "`", "显示", "有哪些", "修复", "的", "http://a/"),
    ]
    for _ in range(2_000):
        intent = classify(prompt := babble(rng, words, 8))
        assert all(path in prompt for path in intent.paths)
        assert intent.is_bare_display <= intent.is_display <= intent.is_plain
        assert not (intent.is_plain and (intent.has_action_word or intent.has_analysis_word))
