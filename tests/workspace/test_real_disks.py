"""Full disks and nested mounts, on small tmpfs mounts in a child's own namespaces."""

import ctypes
import itertools
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from adaptive_agent.workspace import Workspace, WorkspaceError
from tests.workspace.support import build_old, call, in_child, make_new, populate, snapshot, survives

pytestmark = [pytest.mark.slow, pytest.mark.alone]

libc = ctypes.CDLL(None, use_errno=True)
NEW_USER, NEW_MOUNTS, BIND, PRIVATE_TREE = 0x10000000, 0x20000, 0x1000, 0x44000
PAGE = os.sysconf("SC_PAGESIZE")


def mount(source, target, flags=0, options=""):
    if libc.mount(
        os.fsencode(source), os.fsencode(target), b"tmpfs", ctypes.c_ulong(flags), options.encode()
    ):
        raise OSError(ctypes.get_errno(), f"cannot mount {target}")


def with_own_mounts(action):
    def isolated():
        uid, gid = os.getuid(), os.getgid()
        assert libc.unshare(NEW_USER | NEW_MOUNTS) == 0, "these tests need user namespaces"
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
        mount("none", "/", PRIVATE_TREE)
        action()

    assert in_child(isolated)


def fill(folder, lack):
    """Use up the disk's space or inodes with files of one page each."""
    folder.mkdir(exist_ok=True)
    with suppress(OSError):
        for _ in range(1000):
            fd, _ = tempfile.mkstemp(dir=folder)
            with open(fd, "wb") as file:
                file.write(b"x" * PAGE if lack == "space" else b"")
    free = os.statvfs(folder)
    assert (free.f_bavail if lack == "space" else free.f_favail) == 0


def retry_with_ever_more_room(ballast, root, operation):
    """Returns how often it failed. Each failure must leave the files as they were."""
    before = snapshot(root)
    failures = 0
    while True:
        try:
            operation()
        except WorkspaceError as error:
            message = str(error)
        else:
            return failures
        assert "disk is full" in message
        assert snapshot(root) == before
        max(ballast.iterdir(), key=lambda path: path.stat().st_size).unlink()
        failures += 1


@pytest.mark.parametrize("lack", ["space", "inodes"])
def test_a_full_disk_at_each_point_changes_nothing_and_the_commit_can_be_repeated(root, tmp_path, lack):
    def scenario():
        mount("tmpfs", root, options=f"size={64 * PAGE},nr_inodes=200")
        work, ballast, model = root / "work", root / "ballast", tmp_path / "model"
        build_old(work)
        build_old(model)
        make_new(model)
        old, workspace = snapshot(work), Workspace(work)
        with workspace.stage() as stage:
            with call(stage) as copy:
                make_new(copy)
            fill(ballast, lack)
            assert retry_with_ever_more_room(ballast, work, stage.commit) >= 5
        assert snapshot(work) == snapshot(model)
        fill(ballast, lack)
        workspace.undo()  # needs no room of its own
        assert snapshot(work) == old

    with_own_mounts(scenario)


def test_an_undo_that_has_no_room_for_its_folders_changes_nothing(root):
    def scenario():
        mount("tmpfs", root, options="nr_inodes=100")
        work = root / "work"
        populate(work, {"a/b/c/one.txt": "1", "two.txt": "2"})
        old, workspace = snapshot(work), Workspace(work)
        with workspace.stage() as stage:
            stage.write("two.txt", b"changed")
            stage.absorb(work, [], ["a"], 2**62)
            stage.commit()
        fill(root / "ballast", "inodes")
        assert retry_with_ever_more_room(root / "ballast", work, workspace.undo) >= 3
        assert snapshot(work) == old

    with_own_mounts(scenario)


def test_a_full_temporary_disk_loses_nothing_that_was_staged(root, temp, tmp_path):
    def scenario():
        mount("tmpfs", temp, options=f"size={8 * PAGE}")
        populate(root, {"old.txt": "old"})
        populate(tmp_path / "call", {"a.txt": "second", "z.bin": b"x" * 16 * PAGE})
        with Workspace(root).stage() as stage:
            stage.write("a.txt", b"first")
            with pytest.raises(WorkspaceError, match="disk is full"):
                stage.absorb(tmp_path / "call", ["a.txt", "z.bin"], ["old.txt"], 2**62)
            assert [(change.kind, change.path) for change in stage.commit()] == [("created", "a.txt")]
        assert (root / "a.txt").read_text() == "first"

    with_own_mounts(scenario)


@pytest.mark.parametrize("kind", ["another disk", "bind mount"])
def test_a_mount_inside_the_workspace_commits_undoes_and_recovers(root, tmp_path, kind):
    def scenario():
        (root / "data").mkdir()
        (tmp_path / "volume").mkdir()
        mount(
            *(
                ("tmpfs", root / "data")
                if kind == "another disk"
                else (tmp_path / "volume", root / "data", BIND)
            )
        )
        populate(root, {"top.txt": "old", "data/inner.txt": "old"})
        old, workspace = snapshot(root), Workspace(root)
        for calls in itertools.count():
            shutil.rmtree(root / ".session", ignore_errors=True)
            with workspace.stage() as stage:
                for name in ("top.txt", "data/inner.txt", "data/new/file.txt"):
                    stage.write(name, b"new")
                finished = survives(stage.commit, calls)
            if workspace.history():
                assert (root / "data/inner.txt").read_text() == "new"
                workspace.undo()
            assert snapshot(root) == old
            assert len(list(root.glob("data/.session/slots-*"))) == len(workspace.undone())
            if workspace.undone():
                workspace.redo()
                assert (root / "data/new/file.txt").read_text() == "new"
                workspace.undo()
                shutil.rmtree(root / "data/.session")
            if finished:
                return

    with_own_mounts(scenario)
