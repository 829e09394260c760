"""A write that runs out of room leaves nothing of itself."""

import resource
from contextlib import contextmanager

import pytest

from vivace.context.memory import remember
from vivace.core.errors import VivaceError
from vivace.process.output import save

from support.server import say
from support.user import User


@contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_fact(tmp_path):
    remember(path := tmp_path / "memory.md", "Likes figs.")
    before = path.read_bytes()
    with pytest.raises(OSError, match="too large"), files_of_at_most(len(before) + 4):
        remember(path, "喜欢无花果")
    assert path.read_bytes() == before


def test_saved_output(tmp_path):
    with files_of_at_most(4):
        whereabouts = save(tmp_path, "long output")
    assert "could not be saved" in whereabouts and not list(tmp_path.iterdir())


async def test_an_export(talk, project):
    t = talk()
    await t.turn("Go", say("Done"))
    with pytest.raises(VivaceError, match="Cannot write"), files_of_at_most(4):
        await User(t).type("/export")
    assert not list(project.iterdir())
