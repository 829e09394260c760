"""What the clouds' sign-ins share: a thread for the library, its errors, its proxy and its CAs."""

import asyncio
import atexit
import logging
import os
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import ClassVar, Generic, Self, TypeVar

from vivace.core.errors import ModelError, VivaceError
from vivace.models.endpoint import Cloud, Endpoint, Network, without
from vivace.models.failures import TransientError
from vivace.models.route import Route

MAX_CAUSE_CHARS = 300
SECRET_VARIABLES = ("SECRET", "TOKEN")  # parts of their names
KEY_HEADERS = frozenset({"authorization", "api-key", "x-api-key", "x-goog-api-key"})
Grant = TypeVar("Grant")


class SignIn(ABC, Generic[Grant]):
    """Gets credentials from a cloud's library, which keeps them and renews them before they end."""

    title: ClassVar[str]
    extra: ClassVar[str]  # of Vivace's package; it installs the library
    remedy: ClassVar[str]
    loggers: ClassVar[tuple[str, ...]]

    def __init__(self, variables: frozenset[tuple[str, str]], network: Network) -> None:
        self.variables, self.network = dict(variables), network
        self._lock = threading.Lock()
        for logger in map(logging.getLogger, self.loggers):
            logger.addHandler(logging.NullHandler())  # or its warnings would be printed
            logger.setLevel(logger.level or logging.INFO)  # its debug records hold tokens

    @classmethod
    def shared(cls, cloud: Cloud, network: Network) -> Self:
        """Returns the one sign-in that subagents and other models on this cloud use too."""
        return cls._shared(frozenset(cloud.variables.items()), network)

    @classmethod
    @cache
    def _shared(cls, variables: frozenset[tuple[str, str]], network: Network) -> Self:
        return cls(variables, network)

    @abstractmethod
    def fetch(self) -> Grant:
        """Returns credentials that are valid now. It imports the library, and may block."""

    @abstractmethod
    def forget(self) -> None:
        """Makes the next `fetch` start afresh, since the user may have signed in again."""

    def is_passing(self, error: Exception) -> bool:
        """Returns whether the library may succeed if it is simply asked again."""
        return False

    async def grant(self) -> Grant:
        return await _in_thread(self._fetch_alone)

    async def load(self, module: str) -> None:
        """Imports a part of the library that is needed even with a key."""
        if module not in sys.modules:
            with self._explained():
                await _in_thread(partial(import_module, module))

    def _fetch_alone(self) -> Grant:
        with self._lock, self._explained():
            return self.fetch()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ImportError:
            raise refusal(
                f"{self.title} needs an extra: in Vivace's clone, pip install '.[{self.extra}]'."
            ) from None
        except Exception as error:  # a malformed file or reply can raise any type in a library
            message = f"Cannot sign in to {self.title}: {self._cause(error)}."
            if self.is_passing(error):
                raise TransientError(message) from None
            self.forget()
            raise refusal(f"{message} {self.remedy}") from None

    def _cause(self, error: Exception) -> str:
        said = error.args[0] if error.args and isinstance(error.args[0], str) else str(error)
        secrets = [v for k, v in self.variables.items() if any(s in k for s in SECRET_VARIABLES)]
        line = " ".join(without(secrets, said).split()) or type(error).__name__
        if len(line) > MAX_CAUSE_CHARS:
            line = line[:MAX_CAUSE_CHARS].rpartition(" ")[0] + " …"
        return line.rstrip(".")

    def proxies(self) -> dict[str, str]:
        """Returns the proxy, unless it is in the real environment, which the libraries read.

        It is for HTTPS alone, so that a machine still reaches its own metadata server.
        """
        proxy = self.network.proxy
        return {"https": proxy} if proxy and proxy not in os.environ.values() else {}

    def verify(self, usual_roots: str) -> str | bool:
        """Returns the libraries' `verify` option. They take one file, in place of their roots."""
        if self.network.is_insecure:
            return False
        return _joined((usual_roots, *self.network.ca_files)) if self.network.ca_files else True


class CloudRoute(Route, Generic[Grant]):
    """A route that signs in, unless the settings give a key or a header in its place."""

    def __init__(self, endpoint: Endpoint, cloud: Cloud, kind: type[SignIn[Grant]]) -> None:
        super().__init__(endpoint)
        self.cloud = cloud
        has_own = endpoint.api_key or not KEY_HEADERS.isdisjoint(map(str.lower, endpoint.headers))
        self.sign_in = None if has_own else kind.shared(cloud, endpoint.network)
        place = f" in {cloud.region}" if cloud.region else ""
        self.hints = self.hints | {404: f"Check the model's name, and that you have it{place}."}
        if self.sign_in:
            denied = f"Check that you are signed in, and may use this model{place}."
            self.hints |= {401: kind.remedy, 403: denied}

    async def prepare(self) -> None:
        if self.sign_in:
            with suppress(VivaceError):  # the first request reports it
                await self.sign_in.grant()

    def on_error(self, error: ModelError) -> None:
        if self.sign_in and error.kind == "authentication_failed":
            self.sign_in.forget()


def requests_roots() -> str:
    from requests.utils import DEFAULT_CA_BUNDLE_PATH

    return os.environ.get("REQUESTS_CA_BUNDLE") or DEFAULT_CA_BUNDLE_PATH


def refusal(message: str) -> ModelError:
    return ModelError(message, "authentication_failed", "user")


@cache
def _joined(files: tuple[str, ...]) -> str:
    from tempfile import NamedTemporaryFile

    certificates = b"\n".join(Path(file).read_bytes() for file in files)
    with NamedTemporaryFile(prefix="vivace-", suffix=".pem", delete=False) as bundle:
        bundle.write(certificates)
    atexit.register(Path(bundle.name).unlink, missing_ok=True)
    return bundle.name


async def _in_thread(work: Callable[[], Grant]) -> Grant:
    """Runs blocking work in a daemon thread, so that a slow sign-in never delays the exit."""
    future = Future[Grant]()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, name="sign-in", daemon=True).start()
    return await asyncio.wrap_future(future)
