"""Answers the control requests that read or change a conversation's settings."""

from vivace.commands.models import EFFORTS, with_effort
from vivace.context.compaction.size import tokens_of
from vivace.core.errors import InputError
from vivace.core.messages import Json
from vivace.core.model import Request
from vivace.core.text import estimate_tokens
from vivace.features.mcp.servers import McpServers
from vivace.frontends.headless.json_output import command_names
from vivace.models.endpoint import Endpoint
from vivace.permissions.modes import Mode
from vivace.providers.selection import known_models
from vivace.session.session import Session

CAPABILITIES = {
    "can_handle_can_use_tool": True,
    "can_handle_hook_callback": False,
    "can_set_permission_mode": True,
    "can_set_model": True,
    "can_set_effort": True,
    "can_get_context_usage": True,
    "can_get_available_models": True,
    "can_get_usage_info": False,
    "can_handle_mcp_message": False,
}


def answer_control(session: Session, request: Json) -> Json:
    match request:
        case {"subtype": "set_model", "model": str(name)} if name.strip():
            session.set_endpoint(session.models.endpoint_named(name))
            return {"model": name}
        case {"subtype": "set_permission_mode", "mode": mode} if mode in list(Mode):
            session.policy.set_mode(Mode(mode))
            return {"status": "updated", "mode": mode}
        case {"subtype": "set_effort", "effort": level} if level in EFFORTS:
            session.set_endpoint(with_effort(session.models.primary.endpoint, level))
            return {"effort": level, "applied": True, "override": None}
        case {"subtype": "supported_commands"}:
            return {"commands": command_names(session)}
        case {"subtype": "mcp_server_status"}:
            return {"status": session.registry.require(McpServers).statuses()}
        case {"subtype": "get_available_models"}:
            return {"models": [{"id": n, "label": n} for n in known_models(session.config)]}
        case {"subtype": "get_context_usage"}:
            return _context_usage(session.conversation.request(), session.models.primary.endpoint)
    raise InputError(f"Vivace has no such control request, or not with those values: {request}")


def _context_usage(request: Request, endpoint: Endpoint) -> Json:
    tools = "".join(f"{tool.description}{tool.parameters}" for tool in request.tools)
    used = {
        "systemPrompt": estimate_tokens(request.system),
        "builtinTools": estimate_tokens(tools),
        "messages": tokens_of(request.messages),
    }
    total = sum(used.values())
    return {
        "modelName": endpoint.model,
        "totalTokens": total,
        "contextWindowSize": endpoint.context_window,
        "breakdown": used | {"freeSpace": max(endpoint.context_window - total, 0)},
        "isEstimated": True,
    }
