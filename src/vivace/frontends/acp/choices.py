"""What the editor's menus choose: the mode, the model, and how hard it thinks."""

from collections.abc import Iterable

from acp import schema
from msgspec.structs import replace

from vivace.commands.models import EFFORTS, model_names
from vivace.core.errors import InputError
from vivace.core.messages import Json
from vivace.permissions.modes import Mode
from vivace.providers.selection import endpoint_named
from vivace.session.runner import Runner
from vivace.session.session import Parts

MODES = {
    Mode.PLAN: "Plan",
    Mode.DEFAULT: "Ask first",
    Mode.AUTO_EDIT: "Allow edits",
    Mode.AUTO: "Auto",
    Mode.YOLO: "Allow everything",
}


def of(parts: Parts) -> list[schema.SessionConfigOptionSelect]:
    effort = parts.client.endpoint.effort or "default"
    efforts = dict.fromkeys([*EFFORTS, effort])
    return [
        _menu("mode", "Mode", "mode", parts.policy.mode, MODES),
        _menu("model", "Model", "model", parts.client.name, model_names(parts)),
        _menu("reasoning_effort", "Effort", "thought_level", effort, efforts),
    ]


def state(parts: Parts) -> Json:
    """`modes` and `models` say the same as `configOptions`, for editors that predate those."""
    return {
        "configOptions": [menu.model_dump(by_alias=True, exclude_none=True) for menu in of(parts)],
        "modes": {
            "currentModeId": parts.policy.mode,
            "availableModes": [{"id": mode, "name": name} for mode, name in MODES.items()],
        },
        "models": {
            "currentModelId": parts.client.name,
            "availableModels": [{"modelId": name, "name": name} for name in model_names(parts)],
        },
    }


async def choose(runner: Runner, menu: str, value: str) -> None:
    parts = runner.parts
    if menu == "mode" and value in MODES:
        parts.set_mode(Mode(value))
        return
    await runner.idle()  # a running round needs its connection
    if menu == "model" and value.strip():
        endpoint = endpoint_named(parts.config, value, parts.client.endpoint)
    elif menu == "reasoning_effort" and value in EFFORTS:
        endpoint = replace(parts.client.endpoint, effort=None if value == "default" else value)
    else:
        raise InputError(f"{value!r} is not a choice for {menu!r}.")
    parts.set_endpoint(endpoint)


def _menu(
    id: str, name: str, category: str, now: str, values: Iterable[str]
) -> schema.SessionConfigOptionSelect:
    names = values if isinstance(values, dict) else {}
    options = [schema.SessionConfigSelectOption(value=v, name=names.get(v) or v) for v in values]
    return schema.SessionConfigOptionSelect(
        type="select", id=id, name=name, category=category, current_value=now, options=options
    )
