"""What each answer to an approval allows, and for how long."""

import asyncio
import subprocess
from functools import partial

import pytest

from vivace.config.places import personal_settings
from vivace.core.events import Approval, ApprovalRequested, Refusal, TurnEnded
from vivace.permissions.modes import Mode
from vivace.runtime.options import ResumeOptions

from support.files import git, write
from support.server import call, calls, say, shell
from support.talk import Talk
from support.user import User


def answering(talk, answer, **fields):
    one = talk(**{"mode": "default", "can_ask": True, "trust": False} | fields)
    one.session.listeners.append(lambda e: isinstance(e, ApprovalRequested) and e.answer(answer))
    return one


def create(name):
    return "write_file", {"file_path": name, "content": "x\n"}


def delegate(**fields):
    return "agent", {"description": "Make it", "prompt": "Make it"} | fields


async def test_a_rule_for_the_conversation_ends_with_it(talk, project):
    one = answering(talk, Approval.ALWAYS)
    await one.turn("go", shell("mkdir a"), shell("mkdir b"), say("done"))
    assert len(one.of(ApprovalRequested)) == 1
    one.session.begin("another")
    await one.turn("go", shell("mkdir c"), say("done"))
    assert len(one.of(ApprovalRequested)) == 2
    assert not personal_settings(project).exists()


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("echo $(touch a) | tr a b > out.txt; mkdir -p c", ["touch a", "out.txt", "mkdir -p c"]),
        ("touch a | mkdir -p b", ["touch a", "mkdir -p b"]),
        ("(touch a; touch b) > log.txt", ["touch a", "touch b", "log.txt"]),
        ("env X=1 touch a && bash -c 'rm -f a'", ["touch a", "rm -f a"]),
        ("timeout 5 touch a || cat .env /etc/hostname", ["touch a", ".env", "/etc/hostname"]),
        ("touch '$HOME' 'a (1)' && ls /usr", ["touch '$HOME'", "/usr"]),
        ("cd sub && touch a", ["touch a"]),
        ("echo x > 'sub/[id] $HOME.txt'", ["sub/[id] $HOME.txt"]),
    ],
)
async def test_saved_rules_cover_every_part_in_the_next_run(talk, project, line, parts):
    write(project, {"sub/.keep": "", ".env": ""})
    first = answering(talk, Approval.IN_PROJECT)
    await first.turn("go", shell(line), say("done"))
    (asked,) = first.of(ApprovalRequested)
    assert asked.lasting_rules and len(asked.reasons) >= len(parts)
    assert all(part in asked.reason for part in parts)
    second = answering(talk, Approval.DENY)
    await second.turn("go", shell(line), say("done"))
    assert not second.of(ApprovalRequested)


@pytest.mark.parametrize(
    ("line", "saved"),
    [
        ("rm -f a", ["Bash(=rm -f a)"]),
        ("mix test test/a.exs", ["Bash(mix test *)"]),
        ("pnpm exec vitest run", ["Bash(pnpm exec vitest *)"]),
        ("python a.py", ["Bash(=python a.py)"]),
        ("git push", ["Bash(=git push)"]),
        ("sudo rm a", ["Bash(=sudo rm a)", "Bash(=rm a)"]),
        ("echo x > sub/a.py", ["Edit(/sub/a.py)"]),
        ("cd sub && rm -r src", []),
        ("git -C sub clean -fd", []),
        ("touch a && rm *.o", []),
        ("touch a && git tag v1", []),
        ("echo x > .vivace/settings.json", []),
        ("echo x > package.json", []),
        ("echo x > ~/.bashrc", []),
        ("ls ~", []),
        ("ls ~/.ssh", []),
    ],
)
async def test_only_narrow_rules_that_would_hold_may_be_saved(talk, project, home, line, saved):
    (home / ".ssh").mkdir()
    write(project, {"sub/.keep": ""})
    one = answering(talk, Approval.DENY, settings={"permissions": {"ask": ["Bash(git tag *)"]}})
    await one.turn("go", shell(line))
    assert [*one.of(ApprovalRequested)[0].lasting_rules] == saved


async def test_a_call_on_several_files_names_each_that_needs_consent(talk, project):
    write(project, {"a.txt": "", ".env": "", "b.txt": "", "id_rsa": ""})
    one = answering(talk, Approval.DENY, settings={"permissions": {"ask": ["Read(b.txt)"]}})
    await one.turn(
        "go", call("read_file", file_path="a.txt", more_paths=[".env", "b.txt", "id_rsa"])
    )
    assert one.of(ApprovalRequested)[0].reasons == (
        "it reads .env, which may hold secrets",
        "the rule Read(b.txt) requires approval for b.txt",
        "it reads id_rsa, which may hold secrets",
    )


async def test_all_edits_leaves_the_other_questions(talk, project):
    one = answering(talk, Approval.ALL_EDITS)
    names = ["a.py", "b.py", ".env", "../outside.txt"]
    await one.turn("go", calls(*map(create, names)), say("done"))
    offers = [asked.is_plain_edit for asked in one.of(ApprovalRequested)]
    assert offers == [True, False, False] and one.session.policy.mode is Mode.AUTO


async def test_no_call_runs_after_a_refusal_and_the_turn_goes_on(talk, project):
    one = answering(talk, Refusal("use b instead"), mode="auto")
    batch = calls(("run_shell_command", {"command": "touch a"}), create("after.py"))
    await one.turn("go", batch, say("done"))
    refused, skipped = (message["content"] for message in one.server.requests[1]["messages"][-2:])
    assert refused.endswith("use b instead") and skipped.startswith("Not run")
    assert one.of(TurnEnded)[0].outcome == "answered" and not list(project.iterdir())


async def test_one_answer_settles_the_same_question_of_another_subagent(talk, project):
    def reply(body):
        return say("done") if body["messages"][-1]["role"] == "tool" else shell("mkdir -p a")

    one = talk(mode="default", can_ask=True)
    one.send("go", calls(delegate(), delegate()), *[reply] * 5)
    asked = await one.until(ApprovalRequested)
    assert asked.reasons == ("for general-purpose: Make it",)
    async with asyncio.timeout(20):
        while not one.session._questions._waiting:
            await asyncio.sleep(0.01)
    asked.answer(Approval.ALWAYS)
    await one.until(TurnEnded)
    assert len(one.of(ApprovalRequested)) == 1


async def test_a_subagent_in_a_worktree_shares_the_rules(talk, project):
    write(project, {"a.txt": ""})
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "a"]):
        subprocess.run(["git", *words], cwd=project, check=True)
    one = answering(talk, Approval.ALWAYS)
    inner = shell("mkdir a"), shell("mkdir b"), say("made")
    await one.turn(
        "go", calls(delegate(isolation="worktree")), *inner, shell("mkdir c"), say("done")
    )
    assert len(one.of(ApprovalRequested)) == 1 and (project / "c").exists()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (create("web/a.js"), create("web/package.json")),
        (create("web/a.js"), create("web/.env")),
        (("list_directory", {"path": ".."}), ("read_file", {"file_path": ".env"})),
        (("list_directory", {"path": "../other"}), ("read_file", {"file_path": "../other/.env"})),
    ],
)
async def test_a_rule_opens_no_protected_file_beside_it(talk, project, first, second):
    write(project, {".env": "", "web/.keep": "", "../other/.env": ""})
    one = answering(talk, Approval.ALWAYS)
    await one.turn("go", calls(first), calls(first), calls(second), say("done"))
    assert [asked.call.name for asked in one.of(ApprovalRequested)] == [first[0], second[0]]


async def test_a_long_part_of_a_line_is_named_whole(talk):
    part = f"touch {'a' * 200} last.txt"
    one = answering(talk, Approval.DENY)
    await one.turn("go", shell(f"mkdir a && {part}"))
    assert one.of(ApprovalRequested)[0].reasons[1] == f"it runs `{part}`"


@pytest.fixture
async def start_in(server, project):
    """Starts a conversation in a folder of one repository."""
    git(project, "init", "-q")
    started = []

    def start(folder, answer):
        (project / folder).mkdir(exist_ok=True)
        started.append(answering(partial(Talk, server, project / folder), answer))
        return started[-1]

    yield start
    for one in started:
        await one.session.close()


@pytest.mark.parametrize(("saved_in", "used_in"), [(".", "[b]"), ("[a]", "."), ("[a]", "[b]")])
async def test_a_saved_rule_holds_in_all_of_the_repository(start_in, project, saved_in, used_in):
    first = start_in(saved_in, Approval.IN_PROJECT)
    await first.turn("go", shell("mkdir one; echo x > a.txt"), say("done"))
    second = start_in(used_in, Approval.DENY)
    await second.turn("go", shell(f"mkdir two; echo y > '{project / saved_in}/a.txt'"), say("done"))
    assert not second.of(ApprovalRequested)
    await second.turn("go", shell("echo y > a.txt"))
    assert second.of(ApprovalRequested)

    user = User(second, ["allow", "allow"])
    assert (await user.type("/permissions")).startswith("Always in this project")
    for _ in range(2):
        assert (await user.type("/permissions remove")).startswith("Removed")
    assert not [*start_in(saved_in, Approval.DENY).session.policy.rules.allow]


async def test_no_deletion_is_saved_from_a_subfolder(start_in):
    one = start_in("web", Approval.DENY)
    await one.turn("go", shell("rm -r src"))
    (asked,) = one.of(ApprovalRequested)
    assert asked.rules and not asked.lasting_rules


@pytest.mark.parametrize("is_delegated", [False, True])
async def test_a_ban_in_a_refusal_holds_after_resuming(talk, project, server, is_delegated):
    write(project, {"plans.txt": "the merger\n"})
    one = answering(talk, Refusal("Never read plans.txt"))
    replies = [shell("touch a"), say("done")]
    await one.turn("go", *([calls(delegate()), *replies, say("done")] if is_delegated else replies))
    await one.session.close()
    again = talk(opening=ResumeOptions())
    await again.turn("Is plans.txt in git?", say("No."))
    assert again.session.conversation.prompts[:2] == ["go", "Never read plans.txt"]
    assert "the merger" not in server.text()
