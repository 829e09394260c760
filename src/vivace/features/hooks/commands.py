"""Lists the hooks of this conversation."""

from collections.abc import Iterator
from pathlib import Path

from vivace.runtime.command import Command, Host
from vivace.session.runner import Runner


def commands(_: Runner) -> Iterator[Command]:
    yield Command("hooks", "List the hooks", _list)


async def _list(runner: Runner, host: Host, _: str) -> None:
    if (engine := runner.parts.hooks.engine) is None:
        is_off = runner.parts.settings.disable_all_hooks
        host.say("Hooks are off (disableAllHooks)." if is_off else "No hook is set.")
        return
    from vivace.features.hooks.runner import label

    listed = [(hook, "") for hook in engine.hooks]
    for skill, hooks in engine.dormant.items():
        listed += [(hook, f", once /{skill} is used") for hook in hooks]
    lines = []
    for event in dict.fromkeys(hook.event for hook, _ in listed):
        lines.append(event)
        for hook, when in (pair for pair in listed if pair[0].event == event):
            origin = runner.parts.workspace.label(Path(hook.source))
            lines.append(f"  {hook.matcher or '*'}  {label(hook)}  ({origin}{when})")
    host.say("\n".join(lines) or "No hook is set.")
