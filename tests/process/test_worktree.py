import pytest

from vivace.core.errors import VivaceError
from vivace.process.worktree import add_worktree, remove_if_unchanged

from support.files import commit_all, git, write


async def test_only_a_worktree_with_no_work_is_removed(project):
    write(project, {"a": "1"})
    commit_all(project)
    path = await add_worktree(project, "clean", is_trusted=False)
    assert await remove_if_unchanged(path, is_trusted=False)
    assert (path.exists(), git(project, "branch", "--list", "worktree-*")) == (False, "")

    write(path := await add_worktree(project, "used", is_trusted=False), {"b": "2"})
    assert not await remove_if_unchanged(path, is_trusted=False)
    git(path, "add", "b")
    git(path, "commit", "-m", "Work")
    assert not await remove_if_unchanged(path, is_trusted=False)
    assert (path / "b").exists()


@pytest.mark.parametrize(("slug", "said"), [("../out", "cannot name"), ("fine", "Git says")])
async def test_a_bad_name_or_no_repository_is_a_clear_error(project, slug, said):
    with pytest.raises(VivaceError, match=said):
        await add_worktree(project, slug, is_trusted=False)
