"""Stops a turn whose working folder has been deleted, since no tool can work without it."""

import os
from pathlib import Path

from vivace.core.errors import VivaceError
from vivace.core.turn import Plugin, Round, Turn


class FolderCheck(Plugin):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def before_round(self, turn: Turn, round: Round) -> None:
        check_folder(self._folder)


def check_folder(folder: Path) -> None:
    if not os.path.isdir(folder):
        raise VivaceError(f"The working folder {folder} no longer exists.")
