"""What an edit does to a file's other names, and to its owner."""

import os

import pytest

from vivace.store import files

from support.files import write

EDIT = {"old_string": "old text", "new_string": "new"}


async def test_every_name_of_a_file_gets_the_new_text(call, project):
    write(project, {"a": "old text\n"})
    (project / "a").chmod(0o751)
    os.link(project / "a", project / "b")
    (project / "c").symlink_to("a")
    assert not (await call("edit", file_path="c", **EDIT)).error
    assert [(project / name).read_text() for name in "abc"] == ["new\n"] * 3
    assert (project / "c").is_symlink() and (project / "a").stat().st_mode & 0o777 == 0o751


@pytest.mark.parametrize("name", ["node_modules/x/a.js", "env/lib/site-packages/a.py"])
async def test_a_link_to_a_package_store_is_broken(call, project, name):
    write(project, {name: "old text\n"})
    os.link(project / name, project.parent / "store")
    assert "hard link was broken" in (await call("edit", file_path=name, **EDIT)).content
    assert (project / name).read_text() == "new\n"
    assert (project.parent / "store").read_text() == "old text\n"


async def test_one_call_cannot_edit_a_file_under_two_names(call, project):
    write(project, {"a": "old text\nmore\n"})
    os.link(project / "a", project / "b")
    further = [{"file_path": "b", "old_string": "more", "new_string": "less"}]
    assert (await call("edit", file_path="a", more_edits=further, **EDIT)).error.code == "changed"
    assert (project / "b").read_text() == "old text\nmore\n"


async def test_another_user_s_file_is_written_in_place(call, project, monkeypatch):
    write(project, {"a": "old text\n"})
    before = (project / "a").stat()
    monkeypatch.setattr(files.os, "geteuid", lambda: before.st_uid + 1)
    await call("edit", file_path="a", **EDIT)
    assert ((project / "a").stat().st_ino, (project / "a").read_text()) == (before.st_ino, "new\n")


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="Python has these only on Linux")
async def test_extended_attributes_stay_and_the_time_is_new(call, project):
    write(project, {"a": "old text\n"})
    try:
        os.setxattr(project / "a", "user.origin", b"here")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    os.utime(project / "a", (1, 1))
    await call("edit", file_path="a", **EDIT)
    assert os.getxattr(project / "a", "user.origin") == b"here"
    assert (project / "a").read_text() == "new\n" and (project / "a").stat().st_mtime > 1
