"""The embedded model, fetched and started while the screen stays live."""

import asyncio
import os
import re
import sys
from contextlib import ExitStack, suppress
from subprocess import DEVNULL, PIPE

from vivace.commands.first_run.steps import Setup, given, patiently
from vivace.core.errors import VivaceError
from vivace.models.endpoint import Endpoint
from vivace.models.local.choice import DEFAULT_MODEL, model_file
from vivace.providers.local import local_endpoint
from vivace.runtime.command import Host
from vivace.store.files import home

STEP_PERCENT = 10
# A bar of a file that is large enough to be worth showing: its percentage, and its sizes.
PROGRESS = rb"(\d+)%\|[^|\r\n]*\| *([\d.]+[kMG]?/[\d.]+[MG])"


async def set_up(host: Host, exit_stack: ExitStack) -> Setup:
    names = [f"{DEFAULT_MODEL} (about 2.5 GB)", "Another"]
    choice = DEFAULT_MODEL
    if given(await host.choose("Which model?", names)):
        choice = given(await host.ask("A .gguf file, or a Hugging Face name:") or None)
    if os.path.isfile(path := os.path.expanduser(choice)):
        choice = os.path.abspath(path)  # the next start may be in another folder
    await patiently(host, f"Getting {choice}", _download(host, choice))
    endpoint = await patiently(host, "Loading the model", _serve(choice, exit_stack))
    return Setup(endpoint, {"model.local": choice == DEFAULT_MODEL or choice})


async def _download(host: Host, choice: str) -> None:
    """In a process of its own, which can be stopped, and whose bars stay off the screen."""
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", f"from {__name__} import main; main()", choice),
        env=os.environ | {"TQDM_POSITION": "-1"},  # draws bars although it has no terminal
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
    )
    assert child.stdout and child.stderr
    try:
        shown = None
        while chunk := await child.stderr.read(1 << 16):
            for percent, sizes in re.findall(PROGRESS, chunk)[-1:]:
                if (step := int(percent) // STEP_PERCENT) != shown:
                    host.say(f"Downloaded {int(percent)}% ({sizes.decode()})")
                shown = step
        complaint = (await child.stdout.read()).decode(errors="replace").strip()
        if await child.wait():
            raise VivaceError(complaint or f"Could not get {choice}.")
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()


def main() -> None:
    try:
        model_file(sys.argv[1], home() / "models")
    except (VivaceError, OSError) as error:
        print(error)
        sys.exit(1)


async def _serve(choice: str, exit_stack: ExitStack) -> Endpoint:
    loading = asyncio.ensure_future(
        asyncio.to_thread(exit_stack.enter_context, local_endpoint(choice))
    )
    try:
        return await asyncio.shield(loading)
    finally:
        await asyncio.wait(
            [loading]
        )  # a thread cannot be cancelled, and `held` must get its server
