"""The real command, with the project and its own files on a small disk that runs out."""

import os
import shutil
import subprocess

import pytest

from support.files import write
from support.server import calls, say
from support.talk import VIVACE, assert_valid, run_vivace

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]
# Copies the disk's files in, leaves so many KiB free, runs the command, and copies all back.
ON_A_SMALL_DISK = """
disk=$1 copy=$2 free=$3; shift 3
cp -a "$disk" "$copy" && mount -t tmpfs -o size=1m tmpfs "$disk" || exit 99
cp -a "$copy/." "$disk" && cd "$disk/project" || exit 99
cat /dev/zero >../filler 2>/dev/null; truncate -s "-${free}K" ../filler
"$@"; code=$?
rm -r ../filler "$copy"; cp -a "$disk" "$copy"; exit $code
"""
OLD = {"a": "old\n" + "a\n" * 3_000, "b": "old\n" + "b\n" * 20_000}


@pytest.fixture(scope="module", autouse=True)
def can_mount(tmp_path_factory):
    mount = [*PRIVATE_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", tmp_path_factory.mktemp("disk")]
    if not shutil.which("unshare") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs Linux's user namespaces")


@pytest.mark.parametrize("free_kib", [0, 32, 64, 400])
def test_files_stay_whole_and_the_conversation_resumes(server, project, tmp_path_factory, free_kib):
    disk, copy = project.parent, tmp_path_factory.mktemp("after") / "disk"
    env = server.env | {"VIVACE_HOME": str(disk / "home")}
    write(project, OLD)
    reads = calls(*(("read_file", {"file_path": name, "limit": 1}) for name in OLD))
    edits = [("edit", {"file_path": n, "old_string": "old", "new_string": "new"}) for n in OLD]
    new = ("write_file", {"file_path": "d/c", "content": "c" * 9_000})
    flood = ("run_shell_command", {"command": "seq 30000"})
    server.play(reads, say("Read."), calls(*edits, new, flood), say("Done."), say("Back."))
    assert run_vivace(project, env, "-y", "first").stdout == "Read.\n"

    script = ["sh", "-c", ON_A_SMALL_DISK, "sh", disk, copy, str(free_kib)]
    done = subprocess.run(
        [*PRIVATE_MOUNTS, *script, *VIVACE, "-y", "-c", "second"],
        env=os.environ | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    assert "Traceback" not in done.stderr
    shutil.copytree(copy, disk, dirs_exist_ok=True)
    told = server.text()
    for name, old in OLD.items():
        is_changed = f"Updated {name}" in told
        assert is_changed or f"Cannot write {name}: No space left on device." in told
        assert (project / name).read_text() == (old.replace("old", "new") if is_changed else old)
    assert ("Created d/c." in told) == (project / "d/c").exists()
    assert ("No space left" in told) == (free_kib < 400) and "30000" in told
    assert not list(disk.rglob("*.tmp"))

    assert run_vivace(project, env, "-y", "-c", "third").stdout == "Back.\n"
    assert "Read." in server.text()
    assert_valid(server.requests[-1:])
