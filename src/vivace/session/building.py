"""Builds the services of a conversation, for the user's own and for a subagent's."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from vivace.config.load import Config, encodings_of, workspace_of
from vivace.config.other_agents import SUBFOLDER_CONTEXT, reads_foreign_files
from vivace.config.skills import Skill, load_skills
from vivace.context import prompt
from vivace.context.compaction.plugin import Compaction
from vivace.context.files import ContextFile, load_context, system_override
from vivace.context.folder_notes import FolderNotes
from vivace.context.memory import load_memory
from vivace.context.model_context import ModelContext
from vivace.context.path_notes import PathNotes
from vivace.context.preamble import DEFERRED_TOOLS, Preamble
from vivace.core.events import Emit
from vivace.core.history import History
from vivace.core.limits import MAX_ROUNDS, RepeatGuard, RoundLimit, StopOnDecline
from vivace.core.messages import paragraphs
from vivace.core.turn import Conversation
from vivace.features import hooks, skills
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.process.output import cut
from vivace.process.sandbox_settings import sandbox_for
from vivace.process.tasks import Tasks
from vivace.providers.connection import whole_number
from vivace.providers.local import endpoint_for
from vivace.providers.meter import Meter
from vivace.providers.pool import ModelPool
from vivace.runtime.options import Options
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Child, Services
from vivace.runtime.switches import Switches
from vivace.session.features import FEATURES
from vivace.session.folder_check import FolderCheck
from vivace.shortcuts.loader import load_shortcuts
from vivace.shortcuts.outbox.plugin import Outbox
from vivace.store.files import home
from vivace.tools.availability import is_available
from vivace.tools.details import files_found
from vivace.tools.tool_context import ToolContext
from vivace.tools.tool_set import ToolSet
from vivace.workspace.folders import Workspace, real
from vivace.workspace.text_file import Files


def build(
    options: Options, config: Config, emit: Emit, exit_stack: ExitStack
) -> tuple[Services, Registry]:
    """Builds the user's conversation. An embedded model is served until `exit_stack` is closed."""
    endpoint = options.endpoint or endpoint_for(config, options.choice, exit_stack)
    models = ModelPool(config, endpoint, Meter(home() / "meter.json", endpoint))
    policy = _policy(config)
    files, foreign = load_context(config, policy.hides), None
    if reads_foreign_files(config):
        from vivace.foreign.survey import survey

        foreign = survey(config, policy.hides, files)
        files = foreign.context + files  # what comes later counts for more
    tool_context = _tool_context(
        config, policy, load_skills(config) | (foreign.skills if foreign else {})
    )
    is_allowed = partial(is_available, config.settings, policy, is_one_shot=options.is_one_shot)
    tool_set = ToolSet(is_allowed, config.settings.tools.visible)
    policy.tools = tool_set.tools
    conversation = Conversation(
        models.with_fallbacks,
        "",  # the session sets it, since an experiment's text depends on the conversation's id
        tool_set.tools,
        policy,
        emit,
        tool_context.history,
        can_ask=options.can_ask,
        continues_cut_replies=config.settings.model.continue_cut_replies,
        concurrency=whole_number(config.env, "QWEN_CODE_MAX_TOOL_CONCURRENCY") or 10,
    )
    switches = Switches(config.settings, conversation)
    context = _model_context(
        config,
        files,
        conversation,
        tool_context.workspace,
        models.meter,
        in_background=lambda: options.can_ask and switches.is_on("backgroundCompaction"),
    )
    services: Services = Services(
        options,
        config,
        conversation,
        policy,
        models,
        context,
        tool_set,
        tool_context,
        switches,
        hooks.create(config, tool_context.skills, conversation, policy, models),
        new_child=lambda child: _build_child(services, registry, child),
        main=conversation,
        foreign=foreign,
    )
    most = config.settings.model.max_session_turns
    registry = _new_registry(services, MAX_ROUNDS if most is None or most < 0 else most)
    registry.plugin(Phase.LIMITS, FolderCheck(tool_context.workspace.root))
    for setup in FEATURES:
        setup(services, registry)
    load_shortcuts(services, registry)
    _add_folder_notes(services, registry)
    return services, registry


def system_text(options: Options, config: Config, switches: Switches) -> str:
    own = options.system_prompt or system_override(config)
    usual = prompt.system_text(is_concise=switches.is_on("concise"))
    return paragraphs(own or usual, options.further_system_prompt)


def _build_child(main: Services, main_registry: Registry, child: Child) -> Registry:
    context = _model_context(
        main.config,
        main.context.files,
        child.conversation,
        child.tool_context.workspace,
        child.models.meter,
        in_background=lambda: False,
    )
    services = replace(
        main,
        conversation=child.conversation,
        models=child.models,
        context=context,
        tool_set=child.tool_set,
        tool_context=child.tool_context,
    )
    registry = _new_registry(services, child.max_rounds)
    if path_notes := main_registry.find(PathNotes):
        registry.plugin(Phase.NOTES, PathNotes(path_notes.notes, child.conversation.standing))
    load_shortcuts(services, registry, is_subagent=True)
    _add_folder_notes(services, registry)
    return registry


def _add_folder_notes(services: Services, registry: Registry) -> None:
    """They are sent unasked, so they pass the shortcuts' filter."""
    if (outbox := registry.find(Outbox)) and not services.config.is_safe_mode:
        names, workspace = (
            services.config.settings.context.file_name,
            services.tool_context.workspace,
        )
        loaded, standing = services.context.files, services.conversation.standing
        notes = FolderNotes(
            names,
            workspace,
            loaded,
            outbox.filter,
            files_found,
            standing,
            SUBFOLDER_CONTEXT,
            _may_send_personal,
        )
        registry.plugin(Phase.NOTES, notes)


def _may_send_personal(path: Path) -> bool:
    from vivace.foreign.consent import may_send_personal

    return may_send_personal(path)


def _policy(config: Config) -> Policy:
    settings = config.settings
    return Policy(
        workspace_of(config),
        Mode(settings.tools.approval_mode),
        allow=settings.permissions.allow,
        ask=settings.permissions.ask,
        deny=settings.permissions.deny,
    )


def _tool_context(config: Config, policy: Policy, found: dict[str, Skill]) -> ToolContext:
    settings, loaded = config.settings, skills.usable(config, found)
    output_folder = home() / "output" / os.urandom(6).hex()
    skill_folders = [skill.folder for skill in loaded.values() if not skill.is_command]
    policy.readable += map(real, (output_folder, *skill_folders))
    return ToolContext(
        policy.workspace,
        History(),
        config.child_env,
        policy.hides,
        policy.allow,
        loaded,
        output_folder,
        Tasks(output_folder),
        settings.tools.shell.default_timeout_ms,
        sandbox=sandbox_for(config, output_folder / "tmp", skill_folders),
        files=Files(encodings_of(settings), keeps_links=settings.tools.keep_hard_links),
    )


def _model_context(
    config: Config,
    files: list[ContextFile],
    conversation: Conversation,
    workspace: Workspace,
    meter: Meter,
    in_background: Callable[[], bool],
) -> ModelContext:
    preamble = Preamble(conversation, workspace, lambda: files + load_memory(config))
    threshold = config.settings.context.auto_compact_threshold
    compaction = Compaction(conversation, meter, preamble, threshold, in_background=in_background)
    return ModelContext(files, preamble, compaction)


def _new_registry(services: Services, max_rounds: int) -> Registry:
    """Makes a registry that holds what every conversation has, a subagent's too."""
    services.conversation.cut = partial(cut, services.tool_context.output_folder)
    services.conversation.max_custom_chars = services.config.settings.tools.max_custom_output_chars
    registry = Registry(services.conversation, services.context.preamble, services.tool_set)
    registry.section(DEFERRED_TOOLS, services.tool_set.listing)
    for plugin in (StopOnDecline(), RoundLimit(max_rounds), RepeatGuard()):
        registry.plugin(Phase.LIMITS, plugin)
    # All of them, since a resumed history may hold any.
    services.conversation.standing += map(
        prompt.skill_instructions, services.tool_context.skills.values()
    )
    registry.plugin(Phase.COMPACT, services.context.compaction)
    return registry
