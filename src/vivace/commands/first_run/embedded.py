"""The first run's steps for the embedded model: choose it, download it and start it."""

import asyncio
import os
import sys
from contextlib import ExitStack, suppress
from subprocess import DEVNULL, PIPE

from vivace.commands.first_run.steps import Setup, cancellable, check_model, or_cancel
from vivace.core.errors import VivaceError
from vivace.models.endpoint import Endpoint
from vivace.models.local.choice import defaults_to_try, describe_default, get_default, model_file
from vivace.process import watcher
from vivace.providers.local import local_endpoint
from vivace.runtime.command import Host
from vivace.runtime.options import saved_hub_network
from vivace.store.files import home


async def set_up(host: Host, exit_stack: ExitStack) -> Setup:
    cache, named = home() / "models", ""
    options = [describe_default(defaults_to_try(cache)[0], cache), "Another"]
    if or_cancel(await host.choose("Which model?", options)):
        named = or_cancel(await host.ask("A .gguf file, or a Hugging Face name:") or None)
    if os.path.isfile(path := os.path.expanduser(named)):
        named = os.path.abspath(path)  # the next start may be in another folder
    model = await cancellable(host, f"Getting {named or 'the model'}", _download(host, named))
    endpoint = await cancellable(host, "Loading the model", _serve(model, exit_stack))
    await check_model(host, endpoint, {})
    return Setup(endpoint, {"model.local": named or True})


async def _download(host: Host, named: str) -> str:
    """Downloads the named model, or else the best default, and returns which it was.

    A child process does the work, so that it can be stopped and does not draw on the screen.
    """
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", f"from {__name__} import main; main()", named),
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
        start_new_session=True,
    )
    watcher.guard(child.pid)
    assert child.stdout and child.stderr
    try:
        async for line in child.stderr:
            host.say(line.decode(errors="replace").rstrip())
        output = (await child.stdout.read()).decode(errors="replace").strip()
        if await child.wait():
            raise VivaceError(output or f"Could not get {named or 'a default model'}.")
        return named or output
    finally:
        watcher.release(child.pid)
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()


def main() -> None:
    """Runs in the child process. It prints the default model that it got, or the error."""
    named, cache = sys.argv[1], home() / "models"
    try:
        if named:
            model_file(named, cache, saved_hub_network())
        else:
            print(get_default(cache, saved_hub_network()))
    except (VivaceError, OSError) as error:
        print(error)
        sys.exit(1)


async def _serve(choice: str, exit_stack: ExitStack) -> Endpoint:
    loading = asyncio.ensure_future(
        asyncio.to_thread(exit_stack.enter_context, local_endpoint(choice, is_quiet=True))
    )
    try:
        return await asyncio.shield(loading)
    finally:
        # A thread cannot be cancelled, and `exit_stack` must get its server to stop it.
        await asyncio.wait([loading])
