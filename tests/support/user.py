"""A user at a front end: types lines, and answers questions from a script."""

import asyncio

from vivace.commands.dispatch import submit
from vivace.frontends.headless.host import HeadlessHost


class User(HeadlessHost):
    """An answer to a list is the start of an option. None is Esc."""

    def __init__(self, talk=None, answers=()):
        super().__init__()
        self.talk, self.answers = talk, list(answers)
        self.options, self.input, self.clipboard, self.written = [], "", None, ""

    async def type(self, text, *replies, **fields):
        """Returns what the line made the front end say."""
        self.said.clear()
        self.talk.server.play(*replies)
        await submit(self.talk.session, self, text, **fields)
        await self.talk.runner.idle()
        return "\n".join(self.said)

    def warn(self, text):
        self.said.append(text)

    async def choose(self, question, options):
        if options == ["Stop"] and self.answers[:1] != ["Stop"]:
            await asyncio.Future()
        self.options.append(options)
        answer = self.answers.pop(0)
        return answer and next(at for at, text in enumerate(options) if text.startswith(answer))

    async def ask(self, question, *, is_secret=False):
        return self.answers.pop(0)

    def fill_input(self, text):
        self.input = text

    async def edit(self, path):
        path.write_text(self.written)

    def copy(self, text):
        self.clipboard = text
