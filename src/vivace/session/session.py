"""One conversation from its start to its end, as front ends and commands hold it."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from vivace.config.load import Config
from vivace.core.events import (
    CallEnded,
    Emit,
    Event,
    ModelChanged,
    Notice,
    RoundStarted,
    SubagentEvent,
    TurnEnded,
)
from vivace.core.messages import prompts_in
from vivace.core.text import new_id
from vivace.importing.sources import find_sources
from vivace.models.endpoint import Endpoint
from vivace.permissions.rules import Rule
from vivace.process.output import saved_files_in
from vivace.runtime.options import Options, ResumeOptions, check_trust, load_config_for
from vivace.runtime.registry import Phase
from vivace.session.approvals import Approvals
from vivace.session.building import build, system_text
from vivace.session.measuring import ShortcutLogger, recorder_for
from vivace.session.question_queue import QuestionQueue
from vivace.session.runner import Runner
from vivace.session.transcript_writer import TranscriptWriter
from vivace.store.transcript import Transcript, transcript_path
from vivace.store.transcript_records import Chat
from vivace.workspace.reading import guessing

if TYPE_CHECKING:
    from vivace.store.transcript_reading import Saved


class Session:
    """Builds a conversation, passes its events to the listeners, and closes all that it started.

    `runner` starts and stops its turns. What a feature shares is found through `registry`.
    """

    def __init__(self, options: Options) -> None:
        self.options, self.config = options, load_config_for(options)
        self._trust_warning = check_trust(options, self.config)
        guessing.warnings = self.config.warnings  # the check of trust has loaded another config
        self._has_foreign_settings = bool(find_sources(self.config.folder))
        self.listeners: list[Emit] = []
        self._questions = QuestionQueue(self.emit, lambda asked: self.approvals.on_answer(asked))
        with ExitStack() as exit_stack:
            services, self.registry = build(options, self.config, self.emit, exit_stack)
            self.conversation, self.models = services.conversation, services.models
            self.policy, self.hooks = services.policy, services.hooks
            self.context, self._switches = services.context, services.switches
            self.tool_set, self.tool_context = services.tool_set, services.tool_context
            self.foreign = services.foreign
            self.approvals: Approvals = Approvals(
                self.policy, self.conversation, self.config.folder
            )
            self.runner = Runner(self.conversation, self._questions)

            self._set_id(new_id())
            self.conversation.system = system_text(options, self.config, self._switches)
            self.context.preamble.send_changes([])
            self._start_recording()
            if options.opening:
                self._open(options.opening)
            self._warned = set(self.config.warnings)  # the front end shows these
            self.exit_stack = exit_stack.pop_all()  # it ends the embedded model, if there is one

    @property
    def id(self) -> str:
        return self.conversation.id

    @property
    def warnings(self) -> list[str]:
        """What a front end shows at the start, before `foreign_notices`."""
        rules = self.policy.rules
        return [
            *filter(None, [self._trust_warning, self.config.dotenv_notice]),
            *filter(None, [self._foreign_rule_warning()]),
            *self.config.warnings,
            *self.rule_warnings(rules.deny.parsed() + rules.ask.parsed() + rules.allow.parsed()),
        ]

    def foreign_notices(self, *, is_script: bool = True) -> list[str]:
        """Says which files of Claude Code and Codex are not in use. Most of it is said once."""
        of_files = self.foreign.notices(is_script=is_script) if self.foreign else []
        if not self._has_foreign_settings:
            return of_files
        from vivace.importing.notices import first_start_notices

        return of_files + first_start_notices(self.config, is_script=is_script)

    def rule_warnings(self, rules: list[Rule]) -> list[str]:
        if not rules:
            return []
        from vivace.permissions.rule_warnings import warnings_for

        return list(warnings_for(rules, self.tool_set.names(), self.policy.workspace.root))

    def emit(self, event: Event) -> None:
        if self._questions.holds_back(event):
            return
        if isinstance(event, RoundStarted | TurnEnded):
            # Of files that were read since the start. Guesses go to the config loaded last.
            self._warn_once([*self.config.warnings, *guessing.warnings])
        if isinstance(event, TurnEnded):
            self.models.ledger.end_turn()
        for plugin in self.conversation.plugins:
            plugin.on_event(event)
        self.runner.on_event(event)
        for listener in self.listeners:
            listener(event)
        while isinstance(event, SubagentEvent):
            event = event.event
        if isinstance(event, CallEnded):
            self._warn_once(event.result.notices)

    def set_endpoint(self, endpoint: Endpoint, config: Config | None = None) -> None:
        """Changes the model, and with `config` the settings in which other models are looked up.

        If it raises VivaceError, nothing has changed.
        """
        self.models.switch_to(endpoint, config or self.models.config)
        self.models.primary.cache_key = self.id
        self.conversation.model = self.models.with_fallbacks
        self.emit(ModelChanged(endpoint.model))

    def begin(self, conversation_id: str) -> None:
        """Leaves this conversation for a new, empty one."""
        path = transcript_path(self.options.folder, conversation_id)
        self._switch(Chat(), Transcript(path), "clear")

    def resume(self, saved: "Saved", *, is_fork: bool = False) -> list[str]:
        """Leaves this conversation for a saved one. Returns warnings."""
        from vivace.session import resume

        chat, transcript, warnings = resume.open_saved(
            self.options.folder, saved, is_recording=self.transcript.is_on, is_fork=is_fork
        )
        self._switch(chat, transcript, "resume")
        return warnings

    async def close(self) -> None:
        self.runner.cancel()
        await self.runner.idle()
        # Tasks go first, or a subagent would start again what has been closed.
        await self.tool_context.tasks.close()
        for plugin in self.conversation.plugins:
            await plugin.close()
        await self.models.close()
        self.exit_stack.close()
        if self.tool_context.sandbox:
            self.tool_context.sandbox.close()

    def _foreign_rule_warning(self) -> str:
        if not self._has_foreign_settings:
            return ""
        from vivace.importing.notices import rule_warning

        return rule_warning(self.config)

    def _warn_once(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self.emit(Notice(warning))

    def _start_recording(self) -> None:
        conversation, context = self.conversation, self.tool_context
        is_on = self.config.settings.general.chat_recording
        self.transcript = TranscriptWriter(
            self.options.folder, conversation, context, self.models.ledger, is_on=is_on
        )
        context.before_write = self.transcript.before_write
        context.after_writes = self.transcript.after_writes
        self.recorder = recorder_for(
            self.options, self.config, conversation, self.models, context.skills, self._switches
        )
        for plugin in (self.recorder, self.transcript, self.models.meter, ShortcutLogger()):
            self.registry.plugin(Phase.RECORD, plugin)

    def _open(self, wanted: ResumeOptions) -> None:
        from vivace.session import resume
        from vivace.store.transcript_reading import saved_chats

        folder, warnings = self.options.folder, self.config.warnings
        if wanted.new_id is not None:
            self.begin(resume.unused_id(folder, wanted.new_id))
        elif wanted.resume is not None:
            warnings += self.resume(resume.find(folder, wanted.resume), is_fork=wanted.is_fork)
        elif saved := saved_chats(folder):
            warnings += self.resume(saved[0], is_fork=wanted.is_fork)
        else:
            warnings.append("This folder has no saved conversation, so this is a new one.")

    def _switch(self, chat: Chat, transcript: Transcript, cause: str) -> None:
        conversation, options = self.conversation, self.options
        self.transcript.follow(chat, transcript)
        self.approvals.leave_conversation()
        self._set_id(transcript.path.stem)
        is_chosen = options.system_prompt or options.further_system_prompt
        saved_system = None if is_chosen else chat.system
        conversation.system = saved_system or system_text(options, self.config, self._switches)
        conversation.take_notes()  # they were for the conversation that is left
        self.context.preamble.send_changes(chat.history)
        conversation.notes += chat.notes
        conversation.prompts = prompts_in(chat.said)
        conversation.call_ids.reserve(chat.said)
        self.policy.readable += saved_files_in(chat.said)
        conversation.replace_history(chat.history, cause)

    def _set_id(self, conversation_id: str) -> None:
        self.conversation.id = self.models.primary.cache_key = conversation_id
