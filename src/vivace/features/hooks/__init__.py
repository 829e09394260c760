"""Runs the user's hooks. Where none is set, this file is all that is loaded."""

from collections.abc import Mapping

from vivace.config.extensions import installed_extensions
from vivace.config.load import Config
from vivace.config.skills import Skill
from vivace.core.turn import Conversation
from vivace.permissions.policy import Policy
from vivace.providers.pool import ModelPool
from vivace.runtime.hooks import Hooks
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services


def create(
    config: Config,
    skills: Mapping[str, Skill],
    conversation: Conversation,
    policy: Policy,
    models: ModelPool,
) -> Hooks:
    """Makes a conversation's hooks, before any `setup`, since other features fire them."""
    has_any = (
        config.settings.hooks
        or any(skill.hooks for skill in skills.values())
        or any(extension.hooks for extension in installed_extensions(config))
    )
    if config.settings.disable_all_hooks or not has_any:
        return Hooks()
    from vivace.features.hooks.active import ActiveHooks
    from vivace.features.hooks.runner import HookRunner

    return ActiveHooks(HookRunner(config, skills, conversation, policy, models))


def setup(services: Services, registry: Registry) -> None:
    hooks, is_off = services.hooks, services.config.settings.disable_all_hooks
    registry.commands(f"{__name__}.commands", hooks, services.tool_context.workspace, is_off)
    if not hooks.is_active:
        return
    from vivace.features.hooks.active import ActiveHooks
    from vivace.features.hooks.calls import CallHooks
    from vivace.features.hooks.session import SessionHooks
    from vivace.features.hooks.turns import TurnHooks

    assert isinstance(hooks, ActiveHooks)
    runner, context = hooks.runner, services.context
    registry.plugin(Phase.HOOKS, SessionHooks(runner, context, services.options.can_ask))
    registry.plugin(Phase.HOOKS, TurnHooks(runner, context.compaction.size))
    registry.plugin(Phase.HOOKS, CallHooks(runner, {}))
