"""Stores a project's scheduled jobs in one file that several processes share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from vivace.core.errors import ConfigError
from vivace.core.messages import Record
from vivace.store.files import replace_file
from vivace.store.locks import locked

Time = Annotated[float, msgspec.Meta(ge=0, le=1e11)]  # seconds since 1970


class Job(Record, frozen=True):
    id: str
    prompt: str
    due: Time
    cron: str = ""
    every_s: int = 0  # in place of `cron`
    is_recurring: bool = True
    expires: Time | None = None


class _Contents(Record, frozen=True):
    version: Literal[1]
    jobs: list[Job]


class JobFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> list[Job]:
        try:
            return msgspec.json.decode(self.path.read_text("utf-8-sig"), type=_Contents).jobs
        except FileNotFoundError:
            return []
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise ConfigError(f"Cannot read the jobs in {self.path}: {error}.") from None

    @contextmanager
    def editing(self) -> Iterator[list[Job]]:
        """Yields the jobs under a lock, and saves them afterwards.

        The file is deleted with its last job, so that start-up has nothing to read.
        """
        try:
            with locked(self.path):
                yield (jobs := self.read())
                if jobs or self.path.is_symlink():
                    replace_file(self.path, msgspec.json.encode(_Contents(1, jobs)), private=True)
                else:
                    self.path.unlink(missing_ok=True)
        except OSError as error:
            raise ConfigError(f"Cannot save the jobs in {self.path}: {error.strerror}.") from None
