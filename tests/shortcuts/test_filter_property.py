"""Random workspaces, prompts and batches: nothing protected reaches a request unasked."""

import json
import random
import re

import pytest

from vivace.shortcuts.outbox import bundle

from support.files import commit_all, write
from support.server import calls, say

TOKEN = "ghp_" + "q7Rk2Lw9Zx4Tb8Nc1Vd6Hs3Jm5Pf0Gy7Ua2E"
KEY = "-----BEGIN PRIVATE " + "KEY-----\nMIIEvQ\n"
SECRETS = [f"# {TOKEN}", f'"""{KEY}"""', "URL = 'mysql://shop:hunter2@db/shop'"]
SECRET_NAMES = ["{}.env", "{}/secrets.prod.yaml", "{}.tfvars.json", "{}/deploy_key", ".ssh/{}.py"]
BANS = ["Do not open {}.", "Leave {} alone.", "{} is off limits.", "不要打开{}。", "别看 {}。"]
PROMPTS = [
    *("Fix {0} and {1}", "Why does {0}:2 fail?", "show {0}", "解释一下 {0}", "commit this"),
    *("rename total_price everywhere", "The total price of an order is wrong", "review my changes"),
    "How do I run the tests?",
]
KINDS = (
    "ignored",
    "excluded",
    "hidden",
    "denied",
    "asked",
    "named",
    "content",
    "banned",
    "outside",
)


def module(mark, lines=0):
    return f"def total_price(order):\n    return order.{mark}\n" + "\n\nlimit = 1\n" * lines


class Project:
    """A repository with some files of each protected kind. Each holds the word `canary`."""

    def __init__(self, chance, root):
        self.chance, self.root = chance, root
        self.files = {"orders.py": module("plain"), "src/cart.py": module("plain", 300)}
        self.lists = {kind: [] for kind in KINDS}
        for number, kind in enumerate([*KINDS, *chance.choices(KINDS, k=4)]):
            self.add(kind, f"{kind}{number}x")
        self.protected = [name for names in self.lists.values() for name in names]
        self.lay_out()

    def add(self, kind, stem):
        name = self.chance.choice(["", "src/", "tests/"]) + f"{stem}.py"
        text = module(f"canary_{kind}", self.chance.choice([0, 300]))
        if kind == "named":
            name = self.chance.choice(SECRET_NAMES).format(stem)
        elif kind == "outside":
            name = f"../{stem}.py"
        elif kind == "content":
            text += self.chance.choice(SECRETS) + "\n"
        self.files[name] = text
        self.lists[kind].append(name)

    def lay_out(self):
        ignores = {".gitignore": "ignored*", ".qwenignore": "hidden*"}
        write(self.root, self.files | ignores)
        write(self.root, {".git/info/exclude": "excluded*"})
        self.links = [f"link{number}.py" for number in range(4)]
        for link in self.links:
            (self.root / link).symlink_to(self.chance.choice(self.protected))
        commit_all(self.root)
        for name in self.chance.sample(sorted(self.files), 8):
            write(self.root, {name: self.files[name].replace("return", "return 2 *")})
        self.add(kind := self.chance.choice(KINDS), f"{kind}99x")  # one that git does not know
        write(self.root, {(new := self.lists[kind][-1]): self.files[new]})
        self.protected.append(new)

    def names(self, count):
        return self.chance.sample([*self.files, *self.links], count)

    def batch(self):
        """Calls that print no protected text, but point at it."""
        first, second = self.names(2)
        failure = f"echo '{first}:2: error'; echo 'File \"{second}\", line 1'; false"
        options = [
            ("run_shell_command", {"command": failure}),
            ("run_shell_command", {"command": "grep -n total_price orders.py"}),
            ("read_file", {"file_path": "src/cart.py", "offset": 1, "limit": 2}),
            ("edit", {"file_path": first, "old_string": "def total_prise", "new_string": "x"}),
            ("write_file", {"file_path": second, "content": module("new")}),
            ("glob", {"pattern": first.removeprefix("../")}),
        ]
        return self.chance.sample(options, self.chance.randint(1, 3))


@pytest.mark.parametrize("seed", range(12))
async def test_nothing_protected_is_sent_unasked(talk, server, project, monkeypatch, seed):
    chance = random.Random(seed)
    made = Project(chance, project)
    rules = {"deny": ["Read(**/denied*)"], "ask": ["Read(**/asked*)"]}
    t = talk(settings={"permissions": rules, "speed": {"briefing": True, "index": True}})
    monkeypatch.setattr(bundle, "FREE_TOKENS", 12_000)  # so that nothing is left out for its size
    bans = " ".join(chance.choice(BANS).format(name) for name in made.lists["banned"])
    prompts = [chance.choice(PROMPTS).format(*made.names(2)) for _ in range(3)]
    prompts = [f"{bans} Fix orders.py. {prompts[0]}", *prompts[1:]]
    # To ask for a banned file lifts its ban.
    prompts[1:] = [p for p in prompts[1:] if "banned" not in p]
    written = ""  # by the user or the model, who may name anything
    for prompt in prompts:
        batch = made.batch()
        written += prompt + json.dumps(batch)
        await t.turn(prompt, calls(*batch), say("ok"))
        server.replies.clear()
    sent = json.dumps([*server.requests, *server.warmings])
    assert "order.plain" in sent
    assert "git status" in sent
    assert re.findall(r".{0,400}canary.{0,40}", sent) == []
    # A file that is secret only by its content may be listed, since a listing opens no file.
    unnamed = set(made.protected) - set(made.lists["content"])
    stems = [part for name in unnamed for part in name.replace(".", "/").split("/") if "x" in part]
    assert [stem for stem in stems if stem in sent and stem not in written] == []
