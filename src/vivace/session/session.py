"""Builds the parts of one conversation, and joins them."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from vivace.config.load import workspace_of
from vivace.context import prompt
from vivace.context.compaction.plugin import Compaction
from vivace.context.files import load_context, system_override
from vivace.context.memory import load_memory
from vivace.core.events import Event, ModelChanged
from vivace.core.history import History
from vivace.core.messages import paragraphs
from vivace.core.text import new_id
from vivace.core.tool import Tool
from vivace.core.turn import Conversation
from vivace.features.background import Background
from vivace.features.mcp.servers import Mcp
from vivace.features.planning import mode_note
from vivace.features.skills.model import SkillModel
from vivace.features.subagents.tool import Subagents
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.process.sandbox_settings import sandbox_for
from vivace.providers.local import endpoint_for
from vivace.providers.meter import Meter
from vivace.providers.pool import ModelPool
from vivace.providers.selection import whole_number
from vivace.runtime.hooks import Hooks
from vivace.runtime.options import Options, config_for
from vivace.session.measuring import recorder_for
from vivace.session.plugins import plugins_for
from vivace.session.question_queue import QuestionQueue
from vivace.session.toolset import is_offered, language_servers, skills_for, tools_for
from vivace.session.transcript_writer import TranscriptWriter
from vivace.store.files import home
from vivace.tools.deferred import ToolSet, listing
from vivace.tools.tool_context import ToolContext

Listener = Callable[[Event], None]


class Parts:
    """What the features of one conversation share. Each step builds on those before it."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.id = new_id()
        self.config = config = config_for(options)
        self.settings = config.settings
        self.workspace = workspace_of(config)
        self.listeners: list[Listener] = []
        self.exit_stack = ExitStack()  # the embedded model's server, if there is one
        self.skills = skills_for(self)
        self._build_models()
        self._build_toolbox()
        self._build_tools()
        self._build_conversation()
        self.set_id(self.id)
        if options.opening:
            from vivace.session.resume import open_as_asked

            config.warnings.extend(open_as_asked(self, options.opening))

    def _build_models(self) -> None:
        config, options = self.config, self.options
        endpoint = options.endpoint or endpoint_for(config, options.choice, self.exit_stack)
        self.client = Client(endpoint)
        self.meter = Meter(home() / "meter.json", endpoint)
        self.fast_model = self.settings.fast_model
        self.other_models = ModelPool(config, lambda: self.client, self.meter)
        self.skill_model = SkillModel(self.skills, self.other_models, lambda: self.fast_model)

    def _build_toolbox(self) -> None:
        config = self.config
        output_folder = home() / "output" / os.urandom(6).hex()
        rules = self.settings.permissions
        self.mode_before_plan = Mode.DEFAULT
        self.policy = Policy(
            self.workspace,
            Mode(self.settings.tools.approval_mode),
            allow=rules.allow,
            ask=rules.ask,
            deny=rules.deny,
            readable=[output_folder, *(skill.folder for skill in self.skills.values())],
        )
        self.context = load_context(config, self.policy.hides)
        self.tool_context = ToolContext(
            self.workspace,
            History(),
            config.child_env,
            self.policy.hides,
            self.policy.allow,
            self.skills,
            output_folder,
            self.settings.tools.shell.default_timeout_ms,
        )
        self.tool_context.sandbox = sandbox_for(
            config, output_folder / "tmp", [skill.folder for skill in self.skills.values()]
        )

    def _build_tools(self) -> None:
        self.tasks, self.background = self.tool_context.tasks, Background(self)
        self.asking, self.subagents = QuestionQueue(self.emit), Subagents(self)
        self.language_servers = language_servers(self)
        self.tool_set = ToolSet(self.settings.tools.visible)
        self.tool_set.add(tools_for(self))
        self.mcp = Mcp(self)

    def _build_conversation(self) -> None:
        config, options = self.config, self.options
        self.conversation = Conversation(
            self.other_models.with_fallbacks(),
            self.system_text(),
            self.tool_set.tools,
            self.policy,
            self.emit,
            self.tool_context.history,
            notes=[self.preamble()],
            can_ask=options.can_ask,
            concurrency=whole_number(config.env, "QWEN_CODE_MAX_TOOL_CONCURRENCY") or 10,
        )
        self.recording = TranscriptWriter(self)
        self.tool_context.before_write = self.recording.before_write
        self.compaction = Compaction(
            self.conversation,
            self.meter,
            self.preamble,
            self.settings.context.auto_compact_threshold,
            in_background=self.settings.speed.background_compaction and options.can_ask,
        )
        self.hooks = Hooks(self)
        self.recorder = recorder_for(self)
        self.conversation.plugins += plugins_for(self)

    def emit(self, event: Event) -> None:
        if self.asking.holds_back(event):
            return
        for plugin in self.conversation.plugins:
            plugin.on_event(event)
        for listener in self.listeners:
            listener(event)

    def preamble(self) -> str:
        skills = self.skills.values() if self.offers("skill") else ()
        facts = prompt.preamble(self.workspace, self.context + load_memory(self.config), skills)
        deferred = paragraphs(listing(self.tool_set.tools.values()), self.mcp.note())
        kinds = self.subagents.listing(self.tool_set.tools)
        return paragraphs(deferred, kinds, facts, mode_note(self, None, self.policy.mode))

    def add_tools(self, tools: Iterable[Tool]) -> None:
        """Once a request has gone, new tools are deferred, so that the prefix stays as it is."""
        if note := self.tool_set.add(tools):
            self.conversation.notes.append(note)

    def set_id(self, chat_id: str) -> None:
        self.id = self.client.cache_key = chat_id

    def set_mode(self, mode: Mode) -> None:
        if note := mode_note(self, self.policy.mode, mode):
            self.conversation.notes.append(note)
        if self.policy.mode is not Mode.PLAN:
            self.mode_before_plan = self.policy.mode
        self.policy.mode = mode

    def set_endpoint(self, endpoint: Endpoint) -> None:
        self.other_models.keep(self.client)  # a round or a subagent may still be using it
        self.client = Client(endpoint)
        self.client.cache_key = self.id
        self.conversation.model = self.other_models.with_fallbacks()
        self.meter.follow(endpoint)
        self.emit(ModelChanged(endpoint.model))

    def offers(self, name: str) -> bool:
        return is_offered(self, name)

    async def close(self) -> None:
        await self.tasks.close()  # first, or a subagent would start again what has been closed
        for plugin in self.conversation.plugins:
            await plugin.close()
        await self.client.close()
        self.exit_stack.close()
        if self.tool_context.sandbox:
            self.tool_context.sandbox.close()

    def system_text(self) -> str:
        own = self.options.system_prompt or system_override(self.config)
        usual = prompt.system_text(is_concise=self.settings.speed.concise)
        return paragraphs(own or usual, self.options.further_system_prompt)
