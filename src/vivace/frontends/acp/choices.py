"""The editor's menus for the approval mode, the model and the reasoning effort."""

from collections.abc import Iterable

from acp import schema

from vivace.commands.models import EFFORTS, with_effort
from vivace.core.errors import InputError
from vivace.core.messages import Json
from vivace.permissions.modes import Mode
from vivace.session.session import Session

MODES = {
    Mode.PLAN: "Plan",
    Mode.DEFAULT: "Ask first",
    Mode.AUTO_EDIT: "Allow edits",
    Mode.AUTO: "Auto",
    Mode.YOLO: "Allow everything",
}


def menus(session: Session) -> list[schema.SessionConfigOptionSelect]:
    effort = session.models.primary.endpoint.effort or "default"
    efforts = dict.fromkeys([*EFFORTS, effort])
    return [
        _menu("mode", "Mode", "mode", session.policy.mode, MODES),
        _menu("model", "Model", "model", session.models.primary.name, session.models.names()),
        _menu("reasoning_effort", "Effort", "thought_level", effort, efforts),
    ]


def state(session: Session) -> Json:
    """The menus as JSON. `modes` and `models` repeat `configOptions` for older editors."""
    return {
        "configOptions": [
            menu.model_dump(by_alias=True, exclude_none=True) for menu in menus(session)
        ],
        "modes": {
            "currentModeId": session.policy.mode,
            "availableModes": [{"id": mode, "name": name} for mode, name in MODES.items()],
        },
        "models": {
            "currentModelId": session.models.primary.name,
            "availableModels": [{"modelId": name, "name": name} for name in session.models.names()],
        },
    }


async def choose(session: Session, menu: str, value: str) -> None:
    if menu == "mode" and value in MODES:
        session.policy.set_mode(Mode(value))
        return
    await session.runner.idle()  # a running round needs its connection
    if menu == "model" and value.strip():
        endpoint = session.models.endpoint_named(value)
    elif menu == "reasoning_effort" and value in EFFORTS:
        endpoint = with_effort(session.models.primary.endpoint, value)
    else:
        raise InputError(f"{value!r} is not a choice for {menu!r}.")
    session.set_endpoint(endpoint)


def _menu(
    id: str, name: str, category: str, now: str, values: Iterable[str]
) -> schema.SessionConfigOptionSelect:
    names = values if isinstance(values, dict) else {}
    options = [schema.SessionConfigSelectOption(value=v, name=names.get(v) or v) for v in values]
    return schema.SessionConfigOptionSelect(
        type="select", id=id, name=name, category=category, current_value=now, options=options
    )
