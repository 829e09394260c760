"""An editor that starts the real command, and speaks to it with the SDK's client side."""

import os
from pathlib import Path

from acp import RequestError, schema, spawn_agent_process

from support.talk import VIVACE


class Editor:
    def __init__(self, buffers):
        self.buffers = buffers  # by path; None offers no access to files
        self.updates, self.asked, self.read = [], [], []
        self.answers = []  # option ids, or futures of them

    async def start(self, stack, folder, env, *words):
        self.agent, self.process = await stack.enter_async_context(
            spawn_agent_process(
                self,
                *VIVACE,
                *words,
                env=os.environ | env,
                cwd=folder,
                transport_kwargs={"stderr": None},
            )
        )
        offers = self.buffers is not None
        files = schema.FileSystemCapabilities(read_text_file=offers, write_text_file=offers)
        self.hello = await self.agent.initialize(1, schema.ClientCapabilities(fs=files))

    async def new(self, folder, servers=()):
        self.state = await self.agent.new_session(cwd=str(folder), mcp_servers=list(servers))
        self.id = self.state.session_id
        return self.id

    async def prompt(self, text, *blocks):
        self.updates.clear()
        blocks = [schema.TextContentBlock(text=text), *blocks]
        return await self.agent.prompt(session_id=self.id, prompt=blocks)

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    @property
    def text(self):
        return "".join(chunk.content.text for chunk in self.of("agent_message_chunk"))

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append((tool_call, [option.option_id for option in options]))
        answer = self.answers.pop(0)
        chosen = answer if isinstance(answer, str) else await answer
        return {"outcome": {"outcome": "selected", "optionId": chosen}}

    async def read_text_file(self, session_id, path, **_):
        self.read.append(Path(path))
        if Path(path) not in self.buffers:
            raise RequestError.resource_not_found(path)
        return schema.ReadTextFileResponse(content=self.buffers[Path(path)])

    async def write_text_file(self, session_id, path, content, **_):
        self.buffers[Path(path)] = content
