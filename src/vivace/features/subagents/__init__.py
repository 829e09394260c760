"""Runs subagents: conversations that the model starts, each for one task."""

from functools import partial

from vivace.config.agents import load_agents
from vivace.core.tool import ToolResult
from vivace.features.subagents.tool import AgentTool, CallIdTracker
from vivace.features.subagents.types import Caller, SubagentRequest, Subagents
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services


def setup(services: Services, registry: Registry) -> None:
    config, conversation, policy = services.config, services.conversation, services.policy
    subagents = Subagents(
        load_agents(config) | (services.foreign.agents if services.foreign else {}),
        config,
        policy,
        services.models,
        services.hooks,
        conversation.emit,
        services.new_child,
    )
    if config.settings.model.max_subagent_depth:
        caller = Caller(conversation, services.tool_context, policy, lambda: policy.mode)
        registry.tool(AgentTool(subagents.kinds, caller, partial(_delegate, subagents)))
    registry.provide(subagents)
    registry.plugin(Phase.TOOLS, CallIdTracker())
    registry.section("subagents", partial(subagents.listing, conversation.tools))


async def _delegate(
    subagents: Subagents, caller: Caller, request: SubagentRequest, is_background: bool
) -> ToolResult:
    from vivace.features.subagents.delegation import delegate  # loaded when the first one starts

    return await delegate(subagents, caller, request, is_background=is_background)
