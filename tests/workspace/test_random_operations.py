"""Seeded: the same random operations on a plain folder and through a stage give the same tree."""

import os
import random
import shutil
from contextlib import suppress

import pytest

from adaptive_agent import Agent
from adaptive_agent.testing import ScriptedDriver
from adaptive_agent.workspace import NothingToUndo, Workspace
from tests.workspace.support import call, materialise, snapshot

pytestmark = pytest.mark.slow

NAMES = ["a", "b.csv", "한글 c", "d\n\x1b[0m", os.fsdecode(b"e\xff")]
CONTENTS = [b"", b"x,y\n1,2\n", b"x,y\r\n1,3\r\n", b"\0\1", "é".encode("cp1252"), b"text"]


def pick(rng, root):
    """An existing entry or a new name, never through a symlink."""
    existing = sorted(snapshot(root))
    if existing and rng.random() < 0.6:
        return root / rng.choice(existing)
    folders = [name for name in existing if (root / name).is_dir() and not (root / name).is_symlink()]
    return root / rng.choice(["", *folders]) / rng.choice(NAMES)


def delete(path):
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


def operate(seed, root):
    rng = random.Random(seed)
    for _ in range(rng.randint(1, 7)):
        path, other = pick(rng, root), pick(rng, root)
        action = rng.choice(
            ["write", "write", "append", "folder", "folder", "delete", "move", "link", "chmod"]
        )
        if path.is_symlink() and action in ("write", "append", "chmod"):
            delete(path)
        with suppress(OSError):  # such as writing to a folder: it fails alike on both sides
            if action in ("write", "append"):
                with path.open("ab" if action == "append" else "wb") as file:
                    file.write(rng.choice(CONTENTS))
            elif action == "move":
                path.rename(other)
            elif action == "chmod":
                path.chmod(rng.choice([0o700, 0o755, 0o775] if path.is_dir() else [0o600, 0o644, 0o755]))
            else:
                delete(path)
                if action == "folder":
                    path.mkdir()
                    (path / rng.choice(NAMES)).write_bytes(rng.choice(CONTENTS))
                elif action == "link":
                    path.symlink_to(rng.choice([*NAMES, "../a", "nowhere"]))


@pytest.mark.parametrize("seed", range(int(os.environ.get("WORKSPACE_SEEDS", "20"))))
def test_commit_matches_a_plain_folder_and_undo_restores_each_tree(root, tmp_path, seed):
    rng, model, view = random.Random(seed), tmp_path / "model", tmp_path / "view"
    model.mkdir()
    for start in (rng.random(), rng.random()):
        operate(start, root)
        operate(start, model)
    earlier = []
    for _ in range(3):
        before, plain_before = snapshot(root), snapshot(root, times=False)
        with Workspace(root).stage() as stage:
            for calls in [rng.random() for _ in range(rng.randint(1, 3))]:
                with call(stage) as copy:
                    operate(calls, copy)
                operate(calls, model)
            expected = snapshot(model, times=False)
            view.mkdir()
            materialise(stage, view)
            assert snapshot(view, times=False) == expected
            shutil.rmtree(view)
            assert snapshot(root) == before
            changes = stage.commit()
        assert snapshot(root, times=False) == expected
        differing = {p for p in expected.keys() | plain_before if expected.get(p) != plain_before.get(p)}
        named = {path for change in changes for path in (change.path, change.old_path) if path}
        assert named == {os.fsencode(path).decode(errors="backslashreplace") for path in differing}
        if changes:
            earlier.append(before)
    for before in reversed(earlier):
        Workspace(root).undo()
        assert snapshot(root) == before
    with pytest.raises(NothingToUndo):
        Workspace(root).undo()


@pytest.mark.parametrize("seed", range(int(os.environ.get("WORKSPACE_SEEDS", "10"))))
async def test_checkpoints_name_each_difference_and_restore_each_tree(root, seed):
    async def work(turn):
        operate(rng.random(), root)

    rng, workspace = random.Random(seed), Workspace(root)
    for _ in range(2):
        operate(rng.random(), root)
    trees = [snapshot(root, times=False)]
    for _ in range(4):
        changes = (await Agent(ScriptedDriver([work]), workspace=root, checkpoints=True).run("Go")).changes
        old, new = trees[-1], snapshot(root, times=False)
        differing = {path for path in old.keys() | new if old.get(path) != new.get(path)}
        named = {path for change in changes for path in (change.path, change.old_path) if path}
        assert named == {os.fsencode(path).decode(errors="backslashreplace") for path in differing}
        trees += [new] if changes else []
    for move, expected in ((workspace.undo, trees[-2::-1]), (workspace.redo, trees[1:])):
        for tree in expected:
            move()
            assert snapshot(root, times=False) == tree
