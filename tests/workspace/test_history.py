"""Commit and undo beside a user who edits, other runs, and a history that must stay bounded."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from adaptive_agent.workspace import Conflict, NothingToUndo, Workspace, WorkspaceError, journal, session
from adaptive_agent.workspace.tree import Tree
from tests.workspace.support import before_each_change, call, populate, snapshot


def commit(workspace, files):
    with workspace.stage() as stage:
        for name, content in files.items():
            stage.write(name, content.encode())
        return stage.commit()


def rewrite_keeping_size_and_time(path):
    info = path.stat()
    path.write_bytes(b"u" * info.st_size)
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))


def save_as_an_editor_does(path):
    path.with_name("draft").write_text("the user's")
    path.with_name("draft").replace(path)


EDITS = {
    "rewrite": lambda path: path.write_text("the user's"),
    "same size and time": rewrite_keeping_size_and_time,
    "replace": save_as_an_editor_does,
    "chmod": lambda path: path.chmod(0o600),
    "delete": lambda path: path.unlink(),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("target", ["changed.txt", "deleted.txt", "folder/deep/inner.txt"])
def test_commit_never_overwrites_an_edit_made_since_staging(root, workspace, edit, target):
    populate(root, dict.fromkeys(["changed.txt", "deleted.txt", "folder/deep/inner.txt"], "old"))
    with workspace.stage() as stage:
        with call(stage) as copy:
            (copy / "changed.txt").write_text("new")
            (copy / "deleted.txt").unlink()
            shutil.rmtree(copy / "folder")
        stage.changes()
        EDITS[edit](root / target)
        edited = snapshot(root)
        with pytest.raises(Conflict) as caught:
            stage.commit()
    assert caught.value.paths == (target,)
    assert snapshot(root) == edited
    assert workspace.history() == ()


@pytest.mark.parametrize("previewed", [False, True])
@pytest.mark.parametrize("target", ["created.txt", "folder/added.txt"])
def test_commit_never_destroys_a_file_that_the_user_made_meanwhile(root, workspace, target, previewed):
    populate(root, {"folder/old.txt": "old"})
    with workspace.stage() as stage:
        stage.write("created.txt", b"new")
        stage.absorb(root, [], ["folder"], 2**62)
        if previewed:
            stage.changes()
        populate(root, {target: "the user's"})
        edited = snapshot(root)
        with pytest.raises(Conflict):
            stage.commit()
    assert snapshot(root) == edited


@pytest.mark.parametrize("when", ["during a call", "between a read and a write"])
def test_an_edit_made_before_the_write_was_staged_is_noticed(root, workspace, when):
    populate(root, {"a.txt": "old"})
    with workspace.stage() as stage:
        if when == "during a call":
            with call(stage) as copy:
                (root / "a.txt").write_text("the user's")
                (copy / "a.txt").write_text("old, extended")
        else:
            old = stage.read("a.txt")
            (root / "a.txt").write_text("the user's")
            stage.write("a.txt", old + b", extended")
        with pytest.raises(Conflict):
            stage.commit()
    assert (root / "a.txt").read_text() == "the user's"


@pytest.mark.parametrize("operation", ["commit", "undo"])
def test_a_save_at_every_step_of_the_operation_is_never_lost(root, monkeypatch, operation):
    refusals = 0
    for step in itertools.count():
        shutil.rmtree(root)
        populate(root, {"a.txt": "old", "b.txt": "old"})
        workspace, calls = Workspace(root), itertools.count()
        with workspace.stage() as stage, monkeypatch.context() as patch:
            stage.write("a.txt", b"new")
            stage.write("b.txt", b"new")
            if operation == "undo":
                stage.commit()
            before = (root / "a.txt").read_text()
            before_each_change(
                lambda step=step, calls=calls: next(calls) == step and EDITS["rewrite"](root / "b.txt"),
                patch.setattr,
            )
            try:
                stage.commit() if operation == "commit" else workspace.undo()
            except Conflict:
                refusals += 1
                assert (root / "a.txt").read_text() == before
            if next(calls) <= step:
                break
        assert (root / "b.txt").read_text() == "the user's"
    assert refusals > 3


def test_edits_to_other_files_disturb_neither_commit_nor_undo(root, workspace, stage):
    stage.write("out/new.txt", b"new")
    populate(root, {"before.txt": "mine"})
    stage.commit()
    populate(root, {"out/after.txt": "mine"})
    assert [(change.kind, change.path) for change in workspace.undo()] == [("deleted", "out/new.txt")]
    assert sorted(snapshot(root)) == ["before.txt", "out", "out/after.txt"]


@pytest.mark.parametrize("edit", sorted(EDITS.keys() - {"delete"}))
@pytest.mark.parametrize("target", ["changed.txt", "created.txt"])
def test_undo_never_overwrites_an_edit_and_works_once_it_is_moved_away(root, workspace, edit, target):
    populate(root, {"changed.txt": "old"})
    old = snapshot(root)
    commit(workspace, {"changed.txt": "new", "created.txt": "new"})
    EDITS[edit](root / target)
    edited = snapshot(root)
    with pytest.raises(Conflict) as caught:
        workspace.undo()
    assert caught.value.paths == (target,)
    assert snapshot(root) == edited
    (root / target).rename(root.parent / "mine")
    workspace.undo()
    assert snapshot(root) == old


def test_undo_does_not_put_a_deleted_file_over_a_new_one(root, workspace):
    populate(root, {"a.txt": "old"})
    with workspace.stage() as stage:
        stage.absorb(root, [], ["a.txt"], 2**62)
        stage.commit()
    populate(root, {"a.txt": "the user's"})
    with pytest.raises(Conflict):
        workspace.undo()
    assert (root / "a.txt").read_text() == "the user's"


def test_a_later_process_undoes_several_steps_after_the_folder_moved(root, workspace):
    for text in ("one", "two", "three"):
        commit(workspace, {"a.txt": text})
    assert [(entry.id, entry.changes[0].size) for entry in workspace.history()] == [(3, 5), (2, 3), (1, 3)]
    moved = root.rename(root.with_name("moved"))
    code = "import sys, adaptive_agent.workspace as w; [w.Workspace(sys.argv[1]).undo() for _ in range(2)]"
    subprocess.run([sys.executable, "-c", code, moved], check=True, env={})
    assert (moved / "a.txt").read_text() == "one"


def test_nothing_to_undo_creates_nothing(root, workspace):
    with pytest.raises(NothingToUndo):
        workspace.undo()
    assert os.listdir(root) == []


def test_history_keeps_to_its_size_but_the_newest_step_always_stays(root):
    workspace = Workspace(root, history_bytes=35_000)
    for letter in "abcdefg":
        commit(workspace, {"a.txt": letter * 10_000})
        assert sum(p.stat().st_size for p in root.glob(".session/undo/*/*")) <= 35_000
    assert [entry.id for entry in workspace.history()] == [7, 6, 5]
    commit(workspace, {"a.txt": "h" * 50_000})
    commit(workspace, {"a.txt": "i"})
    workspace.undo()
    assert (root / "a.txt").read_text() == "h" * 50_000
    assert workspace.history() == ()


def test_history_keeps_to_its_number_of_steps(workspace, monkeypatch):
    monkeypatch.setattr(journal, "MAX_STEPS", 2)
    for text in "abcd":
        commit(workspace, {"a.txt": text})
    assert [entry.id for entry in workspace.history()] == [4, 3]


@pytest.mark.parametrize(
    ("fields", "step", "message"),
    [
        ({"version": 3}, {}, "Upgrade"),
        ({"steps": "nonsense"}, {}, "damaged"),
        ({}, {"path": "../outside.txt"}, "damaged"),
        ({}, {"path": ".env"}, "damaged"),
        ({}, {"slot": "../../../other"}, "damaged"),
        ({}, {"slot": "99"}, "missing"),
    ],
)
def test_a_damaged_or_newer_journal_changes_nothing(root, workspace, fields, step, message):
    populate(root, {"a.txt": "old"})
    commit(workspace, {"a.txt": "new"})
    (path,) = root.glob(".session/undo/*/journal.json")
    record = json.loads(path.read_text())
    record["steps"][0].update(step)
    path.write_text(json.dumps(record | fields))
    before = snapshot(root.parent)
    with pytest.raises(WorkspaceError, match=message):
        workspace.undo()
    assert snapshot(root.parent) == before


def test_two_runs_see_nothing_of_each_other_and_the_second_cannot_overwrite(root):
    with Workspace(root).stage() as one, Workspace(root).stage() as two:
        one.write("shared.txt", b"one")
        assert two.list() == ()
        with pytest.raises(WorkspaceError, match="outside"):
            two.read(one.locate("shared.txt"))
        two.write("shared.txt", b"two")
        one.commit()
        with pytest.raises(Conflict):
            two.commit()
    assert (root / "shared.txt").read_text() == "one"


def test_stages_stay_hidden_when_the_temporary_folder_is_in_the_workspace(tmp_path):
    with Workspace(tmp_path).stage() as one, Workspace(tmp_path).stage() as two:
        one.write("mine.txt", b"one")
        assert [entry.path for entry in two.list(recursive=True)] == ["temp"]


def test_of_racing_commits_each_is_a_whole_step_and_one_wins_a_shared_file(root):
    (root / "out").mkdir()
    old, stages = snapshot(root), [Workspace(root).stage() for _ in range(8)]
    for index, stage in enumerate(stages):
        stage.write(f"out/{index}.txt", b"x")
        if index >= 4:
            stage.write("shared.txt", str(index).encode())
    with ThreadPoolExecutor(8) as pool:
        errors = [future.exception() for future in [pool.submit(stage.commit) for stage in stages]]
    winner = int((root / "shared.txt").read_text())
    assert [index for index, error in enumerate(errors) if error is None] == [0, 1, 2, 3, winner]
    assert all(isinstance(error, Conflict) for error in errors if error)
    assert sorted(os.listdir(root / "out")) == [f"{index}.txt" for index in (0, 1, 2, 3, winner)]
    for _ in range(5):
        Workspace(root).undo()
    assert snapshot(root) == old


def test_a_lock_that_is_never_freed_gives_an_error_and_keeps_the_stage(root, stage, monkeypatch):
    monkeypatch.setattr(session, "LOCK_WAIT_SECONDS", 0)
    stage.write("a.txt", b"x")
    with session.locked(Tree(root)), pytest.raises(WorkspaceError, match="Another run"):
        stage.commit()
    assert len(stage.commit()) == 1


def test_a_rewritten_file_keeps_its_permissions_and_undo_brings_back_the_very_file(root, workspace):
    populate(root, {"a.txt": "old"})
    (root / "a.txt").chmod(0o640)
    (root / "twin.txt").hardlink_to(root / "a.txt")
    (change,) = commit(workspace, {"a.txt": "new"})
    assert "hard links" in change.notes[0]
    assert (root / "a.txt").stat().st_mode & 0o777 == 0o640
    assert (root / "twin.txt").read_text() == "old"
    workspace.undo()
    assert (root / "a.txt").samefile(root / "twin.txt")


def test_undoing_one_commit_never_takes_back_a_later_one(workspace):
    commit(workspace, {"a.txt": "a"})
    (first,) = workspace.history()
    commit(workspace, {"b.txt": "b"})
    with pytest.raises(Conflict):
        workspace.undo(only=first)
    workspace.undo()
    assert [change.path for change in workspace.undo(only=first)] == ["a.txt"]
