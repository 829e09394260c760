"""Twenty turns with all that might break a cached prefix, in any wire format."""

import asyncio
import json
import threading
from datetime import date, timedelta
from unittest.mock import patch

from vivace.core.states import State
from vivace.permissions.modes import Mode
from vivace.providers.selection import ModelChoice
from vivace.session.resume import find

from support.files import write
from support.server import Forever
from support.talk import Talk
from support.wires import REPLIES

FILES = {
    "AGENTS.md": "Use tabs.",
    ".qwen/skills/spaces/SKILL.md": "---\nname: spaces\ndescription: Lists workspaces.\n"
    "run: echo home\npostExecution: {skipLlmRound: true}\n---\nLists them.",
    "notes.txt": "Buy milk.\n",
    "app.py": "def main():\n\treturn 1\n",
}


class Tomorrow(date):
    @classmethod
    def today(cls):
        return date.today() + timedelta(days=1)


class Eventful:
    """`observe` is given each request's body before it is answered."""

    def __init__(self, server, project, api="openai", row=None, observe=lambda body: None):
        self.server, self.project, self.api, self.observe = server, project, api, observe
        entry = {"id": "m", "baseUrl": server.url, "envKey": "KEY"}
        entry["generationConfig"] = {"quirks": {"row": row} if row else {}}
        self.settings = {"modelProviders": {api: [entry]}, "env": {"KEY": "test-key"}}
        self.answered = 0
        write(project, FILES)

    async def run(self):
        self.talk = self.start()
        await self.turn("Hello", self.says())
        await self.turn("Explain app.py", self.says())
        await self.turn("Which files are here?", self.calls("glob", pattern="*"), self.says())
        await self.memory_and_a_deferred_tool()
        for mode in (Mode.PLAN, Mode.YOLO):
            self.talk.session.policy.set_mode(mode)
            await self.turn("Look for main", self.calls("grep_search", pattern="main"), self.says())
        await self.steering()
        await self.skips()
        await self.cancelled_summary()
        with patch("vivace.context.prompt.date", Tomorrow):
            await self.turn("Good morning", self.says())
            edit = self.calls("edit", file_path="app.py", old_string="1", new_string="2")
            await self.turn("Make it return two", edit, self.says())
            await self.resumption()
            await self.turn("Where were we?", self.says())
            await self.turn(
                "Run it", self.calls("run_shell_command", command="exit 3"), self.says()
            )
            await self.turn("这里有哪些文件？", self.calls("list_directory", path="."), self.says())
            await self.turn("Remember more", self.calls("save_memory", fact="Tea."), self.says())
            await self.turn("Is that all?", self.says())
            await self.turn("Thanks", self.says())
        await self.talk.session.close()

    async def memory_and_a_deferred_tool(self):
        search = self.calls("tool_search", query="memory")
        save = self.calls("tool_call", name="save_memory", arguments={"fact": "Likes figs."})
        await self.turn("Remember that I like figs", search, save, self.says())
        assert not any(result.error for result in self.talk.results)

    async def steering(self):
        gate = threading.Event()
        await self.begin("Tidy up", [gate, *self.calls("glob", pattern="*.py")])
        self.play(self.says())
        self.talk.send("Only the Python files")
        gate.set()
        await self.talk.runner.idle()

    async def skips(self):
        skill = self.calls("skill", skill="spaces")
        assert (await self.turn("What workspaces do I have?", skill)).outcome == "skipped"
        assert (await self.turn("show AGENTS.md")).rounds == 0
        await self.turn("What now?", self.says())

    async def cancelled_summary(self):
        read = self.calls("run_shell_command", command="cat notes.txt")
        await self.begin("Which files are in the list?", read, [Forever()])
        assert self.talk.runner.state is State.SUMMARIZING
        await self.turn("Never mind", self.says())

    async def resumption(self):
        await self.talk.session.close()
        saved, self.talk = find(self.project, self.talk.session.id), self.start()
        self.talk.session.resume(saved)

    def start(self):
        choice = ModelChoice("m", auth_type=self.api)
        return Talk(self.server, self.project, settings=self.settings, choice=choice)

    async def turn(self, prompt, *replies):
        self.play(*replies)
        end = await self.talk.turn(prompt)
        assert not end.error, end.error
        assert not self.server.replies
        return end

    async def begin(self, prompt, *replies):
        """Returns when the last of the replies has begun."""
        wanted = self.answered + len(replies)
        self.play(*replies)
        self.talk.send(prompt)
        while self.answered < wanted:
            assert self.talk.runner.state is not State.IDLE
            await asyncio.sleep(0.002)

    def play(self, *replies):
        def answer(body, reply):
            self.observe(body)
            self.answered += 1
            return reply

        self.server.play(*(lambda body, reply=reply: answer(body, reply) for reply in replies))

    def says(self):
        return REPLIES[self.api]("That is how things stand.", thought="Let me see.")

    def calls(self, tool, /, **arguments):
        def named(event):
            text = json.dumps(event).replace('"name": "look"', f'"name": "{tool}"')
            return json.loads(text)

        events = REPLIES[self.api](calls=[arguments], thought="A tool will tell.")
        return [named(event) if isinstance(event, dict) else event for event in events]
