"""Asks whether the user trusts a folder, and saves the answer."""

import os
from pathlib import Path

from vivace.config.environment import project_dotenvs
from vivace.permissions.trust import remember_trust
from vivace.runtime.command import Host
from vivace.workspace.folders import real

NO, YES, YES_WITHOUT_DOTENV = range(3)


async def ask_trust(folder: Path, host: Host, refusal: str) -> bool | None:
    """Returns whether the folder is now trusted, or None if the user gave no answer."""
    answers, folder = [refusal, "Yes"], real(folder)
    if files := " and ".join(os.path.relpath(file, folder) for file in project_dotenvs(folder)):
        host.say(f"If you trust it, commands get the variables of {files}.")
        answers.append(f"Yes, but keep the variables of {files} from commands")
    if (chosen := await host.choose("Do you trust this folder?", answers)) is None:
        return None
    remember_trust(folder, chosen != NO, shares_dotenv=chosen != YES_WITHOUT_DOTENV)
    return chosen != NO
