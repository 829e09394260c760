import json
import random
from pathlib import Path
from statistics import mean

import pytest

from vivace.shortcuts.intent import classify


def table(text):
    prompts = [cell.strip() for line in text.strip().splitlines() for cell in line.split(" ¦ ")]
    return pytest.mark.parametrize("prompt", prompts)


@table("""
    What workspaces do I have? ¦ list my branches ¦ which branch am I on? ¦ what tests are there
    list the recent changes ¦ Could you list all the docker containers, please? ¦ show git status
    what's the current branch ¦ list my invoices ¦ what files are in src/ ¦ LIST SKILLS
    show me my pull requests ¦ which plugins are installed ¦ list the files in this folder
    我有哪些工作区？ ¦ 列出所有分支 ¦ 有哪些测试 ¦ 请显示最近的提交记录 ¦ 当前分支是什么
    src/ 下有哪些文件 ¦ list invoices ¦ what queues do I have ¦ 有哪些队列 ¦ 列出所有订单
    列出我的课程
""")
def test_plain_queries(prompt):
    intent = classify(prompt)
    assert (intent.label, intent.is_plain, intent.is_display) == ("query", True, False)
    assert not intent.has_action_word


@table("""
    how many branches do I have? ¦ is there a lock file ¦ do I have any workspaces?
    which file is the largest ¦ list the oldest branches ¦ list stale branches ¦ count the tests
    list the files over 1 MB ¦ list the branches without a remote ¦ which tests are not passing
    where is parse_args defined ¦ what does a.py do ¦ what is a monad ¦ show the last commit
    show me the first line of a.py ¦ show me the port in a.toml ¦ list the top 3 files
    list my workspaces alphabetically ¦ list my workspaces as json ¦ what is the build command
    list the risks ¦ what options do I have ¦ show me a.py in french
    list only my branches ¦ show me a.py without comments ¦ what is the project ¦ show me this
    show `rm -rf a.py` ¦ show me CI/CD ¦ cat *.py ¦ list the newest
    我有多少个工作区 ¦ 有没有测试文件 ¦ 哪个文件最大 ¦ 列出过期的分支 ¦ 显示 a.py 的第一行
    列出不用的依赖 ¦ 有工作区吗 ¦ 列出所有 workspace
""")
def test_queries_that_need_an_answer_in_words(prompt):
    intent = classify(prompt)
    assert (intent.label, intent.is_plain, intent.is_display) == ("query", False, False)


@table("""
    list my branches and frobnicate the old ones ¦ show a.py, then b.py ¦ show a.py. Is it long?
    list my branches; thanks a lot ¦ what tests are there? any slow? ¦ list the logs zip them
    show a.py if it exists ¦ cat a.py | wc ¦ cat a.py > b.py ¦ cat a.py -n ¦ cat a.py && ls
    don't show a.py ¦ frobnicate a.py ¦ hello ¦ a.py ¦ do the dishes ¦ show a.py or b.py
    list my branches - oldest first ¦ show a.py to Ann ¦ show a.py (briefly) ¦ read a.py
    list pliki ¦ list ramas ¦ show the file count
    列出分支并告诉我哪个最旧 ¦ 看一下 a.py 然后看 b.py ¦ 列出分支，哪个最旧 ¦ 不要显示 a.py
    看一下 a.py 再说 ¦ 如果有的话列出分支 ¦ 列出分支。谁建的？
""")
def test_unknown(prompt):
    intent = classify(prompt)
    assert (intent.label, intent.is_plain) == ("unknown", False)


@table("""
    fix the bug ¦ show a.py and delete it ¦ list the tests and run them ¦ test the parser
    show me the fix
    can you update the README? ¦ what tests are there, fix them ¦ add/remove a flag
    list files delete logs ¦ explain and fix a.py ¦ list files test ¦ show file commit
    修复这个错误 ¦ 把a.py删了 ¦ 列出分支并删除旧的 ¦ 看一下a.py改一下 ¦ 测试一下 ¦ 帮我 fix 这个
""")
def test_actions(prompt):
    intent = classify(prompt)
    assert (intent.label, intent.has_action_word, intent.is_plain) == ("action", True, False)


@table("""
    why is it slow ¦ explain a.py ¦ compare a.py and b.py ¦ what is wrong with a.py
    what should I do ¦ what would happen ¦ what does this mean ¦ show me how a.py works
    list the bugs ¦ summarise my changes ¦ 为什么失败 ¦ 解释一下 a.py ¦ 看看 a.py 有什么问题
""")
def test_analysis(prompt):
    intent = classify(prompt)
    assert (intent.label, intent.has_analysis_word, intent.is_plain) == ("analysis", True, False)


@table("""
    a.py を表示して ¦ 一覧表示 ¦ 表示 a.py ¦ 看板を見せて ¦ 파일 목록 ¦ покажи a.py ¦ zeig mir a.py
    show mir die Datei a.py ¦ list alle Dateien ¦ list los archivos ¦ show a.py por favor
    ¿qué branches tengo? ¦ list my branches bitte ¦ show a.py пожалуйста ¦ pokaz a.py
""")
def test_other_languages_are_never_queries(prompt):
    intent = classify(prompt)
    assert (intent.language, intent.label, intent.is_plain) == ("other", "unknown", False)


@table("""
    show me setup.cfg ¦ cat a.py ¦ 看一下 setup.cfg ¦ 看一下setup.cfg的内容 ¦ Show me the Makefile.
    please show me the contents of `src/fix.py` ¦ can you show me @docs/why.md? ¦ 给我看看 "a.py"
""")
def test_bare_display(prompt):
    intent = classify(prompt)
    assert (intent.label, intent.is_plain, intent.is_display) == ("query", True, True)
    assert intent.is_bare_display


@table("""
    show me a.py and b.py ¦ cat a.py b.py ¦ what's in a.py? ¦ show a.py:10 ¦ 看一下 a.py 和 b.py
""")
def test_display_that_is_not_bare(prompt):
    intent = classify(prompt)
    assert (intent.is_plain, intent.is_display, intent.is_bare_display) == (True, True, False)


@pytest.mark.parametrize(
    ("prompt", "paths"),
    [
        ("see @src/a.py:12, 'b.md' and (`c.toml`).", ("src/a.py:12", "b.md", "c.toml")),
        ("看一下src/a.py和b.py的内容。", ("src/a.py", "b.py")),
        (
            "看docs/说明.md 和 笔记.txt，还有src/里的a.py",
            ("docs/说明.md", "笔记.txt", "src/", "a.py"),
        ),
        (
            "Makefile, README, Dockerfile.dev, .env",
            ("Makefile", "README", "Dockerfile.dev", ".env"),
        ),
        (
            r"@my\ notes.txt ../up/x café.py a.py a.py",
            ("my notes.txt", "../up/x", "café.py", "a.py"),
        ),
        ("run `pytest tests/a.py -q`", ("tests/a.py",)),
        ("e.g. 3.11, 1/2 and/or https://example.com/a.py, me@example.sh, reply.json()", ()),
    ],
)
def test_paths(prompt, paths):
    assert classify(prompt).paths == paths


@pytest.mark.parametrize(
    ("prompt", "identifiers"),
    [
        ("is max_size in getUser or UserStore?", ("max_size", "getUser", "UserStore")),
        ("`delete`, main() and os.path.join.", ("delete", "main", "join")),
        ("函数parse_args在哪里", ("parse_args",)),
        ("`x = HTTPServer(MAX_SIZE)`", ("HTTPServer", "MAX_SIZE")),
        ("Look at my_file.py, e.g. the API URLs on example.com", ()),
    ],
)
def test_identifiers(prompt, identifiers):
    assert classify(prompt).identifiers == identifiers


def test_words_inside_names_do_not_count():
    assert classify("where is `delete` used in fix/why.py").label == "query"


@table("""
    review my changes ¦ what did I change? ¦ explain the diff ¦ anything uncommitted?
    what files changed ¦ 看看我的改动 ¦ 我改了什么
""")
def test_about_changes(prompt):
    assert classify(prompt).is_about_changes


@table("change the port ¦ show the diff between a.py and b.py ¦ what changed since v2 ¦ 修改 a.py")
def test_not_about_changes(prompt):
    assert not classify(prompt).is_about_changes


@table("more detail ¦ Go on. ¦ tell me more, please ¦ elaborate ¦ 详细一点 ¦ 继续 ¦ 请展开说说")
def test_asks_for_more(prompt):
    assert classify(prompt).asks_for_more


@table("add more tests ¦ continue the migration ¦ 继续修复 a.py")
def test_a_new_request_does_not_ask_for_more(prompt):
    assert not classify(prompt).asks_for_more


def test_nothing_can_follow_a_plain_query():
    rng = random.Random(1)
    starts = ["list my branches", "show a.py", "what tests are there", "列出分支", "看一下 a.py"]
    joins = [" ", ", ", ". ", "\n", " and ", " then ", "，", "并", "; ", "? "]
    ends = ["prune", "zip logs", "which is newest", "tell Ann", "ship it", "压缩", "哪个最新", "👎"]
    for _ in range(500):
        prompt = rng.choice(starts) + rng.choice(joins) + rng.choice(ends)
        assert not classify(prompt).is_plain, prompt


@pytest.mark.parametrize(
    "unit",
    ["a", "a.", "a/", "`", "` ", " ", "看", " 看", ":1", "_", " please", "a.py ", "my ", "\\"],
)
def test_a_huge_prompt_is_read_and_is_no_query(unit):
    assert classify(f"show {unit * 50_000}x").label != "query"


def test_an_empty_prompt():
    assert classify("").label == "unknown"


def labelled(name):
    path = Path(__file__).parent.parent / f"fixtures/intent/{name}.jsonl"
    rows = map(json.loads, path.read_text("utf-8").splitlines())
    return [(row, classify(row["text"])) for row in rows]


@pytest.mark.parametrize("name", ["tuning", "held_out"])
def test_labelled_actions_are_kept_from_queries(name):
    actions = [(row["text"], intent) for row, intent in labelled(name) if row["label"] == "action"]
    taken = [text for text, intent in actions if intent.label == "query"]
    assert taken == []


@pytest.mark.parametrize("name", ["tuning", "held_out"])
def test_only_labelled_queries_are_plain(name):
    assert {row["label"] for row, intent in labelled(name) if intent.is_plain} == {"query"}


@pytest.mark.parametrize("name", ["tuning", "held_out"])
def test_most_labelled_queries_and_requests_for_more_are_recognised(name):
    pairs = [pair for pair in labelled(name) if pair[0]["language"] in ("en", "zh")]
    assert mean(intent.label == "query" for row, intent in pairs if row["label"] == "query") >= 0.8
    assert mean(intent.asks_for_more for row, intent in pairs if row["more"]) >= 0.8


@pytest.mark.parametrize(
    ("prompt", "is_plain"),
    [
        ("what's running", True),
        ("What is currently installed?", True),
        ("which branches exist at the moment", True),
        ("现在安装了哪些插件", True),
        ("what is failing right now", False),
        ("what is running slowly", False),
    ],
)
def test_the_present_state_may_be_asked_for_plainly(prompt, is_plain):
    assert classify(prompt).is_plain is is_plain
