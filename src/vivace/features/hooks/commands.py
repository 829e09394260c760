"""Lists the hooks of this conversation."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from vivace.runtime.command import Command, Host
from vivace.runtime.hooks import Hooks
from vivace.workspace.folders import Workspace


def commands(hooks: Hooks, workspace: Workspace, is_off: bool) -> Iterator[Command]:
    yield Command("hooks", "List the hooks", partial(_list, hooks, workspace, is_off))


async def _list(hooks: Hooks, workspace: Workspace, is_off: bool, host: Host, _: str) -> None:
    if not hooks.is_active:
        host.say("Hooks are off (disableAllHooks)." if is_off else "No hook is set.")
        return
    from vivace.features.hooks.active import ActiveHooks
    from vivace.features.hooks.runner import label

    assert isinstance(hooks, ActiveHooks)
    listed = [(hook, "") for hook in hooks.runner.hooks]
    for skill, skill_hooks in hooks.runner.skill_hooks.items():
        listed += [(hook, f", once /{skill} is used") for hook in skill_hooks]
    lines = []
    for event in dict.fromkeys(hook.event for hook, _ in listed):
        lines.append(event)
        for hook, when in (pair for pair in listed if pair[0].event == event):
            origin = workspace.label(Path(hook.source))
            lines.append(f"  {hook.matcher or '*'}  {label(hook)}  ({origin}{when})")
    host.say("\n".join(lines) or "No hook is set.")
