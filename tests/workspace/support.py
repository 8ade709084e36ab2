"""Trees to compare, a stand-in for a tool call, and child processes to kill."""

import os
import shutil
import signal
import stat
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import contextmanager
from pathlib import Path

from adaptive_agent.workspace import rename
from adaptive_agent.workspace.display import describe

NOBODY = 65534
CHANGING_CALLS = (
    "mkdir",
    "rmdir",
    "unlink",
    "replace",
    "symlink",
    "write",
    "fsync",
    "fchmod",
    "chown",
    "utime",
)


def populate(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def snapshot(root, times=True):
    """Every entry but the journal: kind, permissions, owner, content and, for files, the time."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".session"]
        for path in (Path(folder, name) for name in folders + files):
            info = path.lstat()
            content = (
                os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            )
            when = info.st_mtime_ns if times and stat.S_ISREG(info.st_mode) else None
            found[str(path.relative_to(root))] = (info.st_mode, info.st_uid, info.st_gid, content, when)
    return found


def materialise(stage, target):
    for entry in stage.list(".", recursive=True):
        staged = stage.files / entry.path
        source = staged if os.path.lexists(staged) else stage.root / entry.path
        if entry.type == "folder":
            (target / entry.path).mkdir()
            shutil.copymode(source, target / entry.path)
        else:
            shutil.copy2(source, target / entry.path, follow_symlinks=False)


@contextmanager
def call(stage):
    """Yields a copy of the view to change at will, then hands the difference to the stage."""
    with tempfile.TemporaryDirectory() as folder:
        copy, began = Path(folder), time.time_ns()
        materialise(stage, copy)
        before = snapshot(copy)
        yield copy
        after = snapshot(copy)
        written = [path for path in after if before.get(path) != after[path]]
        stage.absorb(copy, written, before.keys() - after.keys(), began)


def in_child(action):
    """Run `action` in a forked process. True if it finished, False if it was killed."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid == 0:
        status = 1
        try:
            action()
            status = 0
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
        finally:
            os._exit(status)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL), "the child failed; see its stderr"
    return code == 0


def before_each_change(hook, patch=setattr):
    """Call `hook` ahead of every system call that changes or flushes the disk."""

    def wrap(function):
        def wrapper(*args, **kwargs):
            hook()
            return function(*args, **kwargs)

        return wrapper

    for name in CHANGING_CALLS:
        patch(os, name, wrap(getattr(os, name)))
    patch(rename, "rename_exclusive", wrap(rename.rename_exclusive))


def survives(action, calls):
    """Run `action` in a process that gets SIGKILL after so many changing calls. True if it finished."""

    def doomed():
        remaining = iter(range(calls))
        before_each_change(lambda: next(remaining, None) is None and os.kill(os.getpid(), signal.SIGKILL))
        action()

    return in_child(doomed)


OLD_TREE = {
    "edit.txt": "old",
    "gone.txt": "bye",
    "moved.txt": "the same bytes",
    "to-folder": "a file",
    "to-file/inner.txt": "inner",
    "keep/same.txt": "same",
}


def build_old(root):
    populate(root, OLD_TREE)
    (root / "link").symlink_to("edit.txt")
    (root / "to-file").chmod(0o750)
    for name in OLD_TREE:
        os.utime(root / name, (1_000_000, 1_000_000))


def make_new(root):
    """One of every sort of change."""
    (root / "gone.txt").unlink()
    (root / "moved.txt").rename(root / "keep/moved.txt")
    (root / "to-folder").unlink()
    shutil.rmtree(root / "to-file")
    written = {"edit.txt": "new", "to-folder/deep/new.txt": "created", "to-file": "now a file"}
    populate(root, written)
    for name in written:
        os.utime(root / name, (2_000_000, 2_000_000))
    (root / "link").unlink()
    (root / "link").symlink_to("keep")
    (root / "keep").chmod(0o700)


def change_to(workspace, name, old, new):
    """The preview of one file going from `old` to `new`. None is no file."""
    if old is not None:
        populate(workspace.root, {name: old})
    with workspace.stage() as stage:
        if new is None:
            stage.absorb(workspace.root, [], [name], time.time_ns())
        else:
            stage.write(name, new if isinstance(new, bytes) else new.encode())
        return stage.changes()[-1]


def shown(changes):
    return "\n".join(text for _, text in describe(changes))
