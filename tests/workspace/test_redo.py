"""Redo, undoing an older step, and what an agent is told."""

import json

import pytest

from adaptive_agent import Agent, DriverError, Outcome, RunFailed
from adaptive_agent.testing import ScriptedDriver
from adaptive_agent.workspace import Conflict, NothingToRedo
from tests.workspace.support import build_old, call, make_new, populate, snapshot
from tests.workspace.test_history import EDITS, commit


def test_undo_and_redo_walk_back_and_forth_through_exact_states(root, workspace):
    build_old(root)
    states = [snapshot(root)]
    with workspace.stage() as stage:
        with call(stage) as copy:
            make_new(copy)
        made = stage.commit()
    states.append(snapshot(root))
    commit(workspace, {"edit.txt": "newer"})
    states.append(snapshot(root))
    at = 2
    for move in (-1, -1, 1, -1, 1, 1, -1, -1):
        workspace.undo() if move < 0 else workspace.redo()
        at += move
        assert snapshot(root) == states[at]
        assert (len(workspace.history()), len(workspace.undone())) == (at, 2 - at)
    assert {(c.kind, c.path) for c in workspace.redo()} == {(c.kind, c.path) for c in made}


@pytest.mark.parametrize("edit", sorted(EDITS.keys() - {"delete"}))
def test_redo_never_overwrites_an_edit(root, workspace, edit):
    populate(root, {"a.txt": "old"})
    commit(workspace, {"a.txt": "new", "b.txt": "new"})
    workspace.undo()
    EDITS[edit](root / "a.txt")
    populate(root, {"b.txt": "the user's"})
    edited = snapshot(root)
    with pytest.raises(Conflict) as caught:
        workspace.redo()
    assert (caught.value.paths, snapshot(root)) == (("a.txt", "b.txt"), edited)


@pytest.mark.parametrize("deleted_before", ["undo", "redo"])
def test_a_file_that_the_user_deleted_does_not_block_the_history(root, workspace, deleted_before):
    populate(root, {"a.txt": "old"})
    commit(workspace, {"a.txt": "new", "b.txt": "new"})
    for direction in ("undo", "redo"):
        if direction == deleted_before:
            (root / "a.txt").unlink()
        before, said = (root / "a.txt").exists(), getattr(workspace, direction)()[0].kind
        assert said == ("deleted" if not (root / "a.txt").exists() else "changed" if before else "created")
    assert (root / "b.txt").read_text() == "new"
    assert workspace.undo()[0].kind == ("created" if deleted_before == "undo" else "deleted")
    assert sorted(snapshot(root)) == (["a.txt"] if deleted_before == "undo" else [])


def test_a_new_change_ends_redo_and_frees_its_files_but_the_run_stays_undone(root, workspace):
    with workspace.stage(run_id="run-1") as stage:
        stage.write("a.txt", b"a")
        stage.commit()
    workspace.undo()
    commit(workspace, {"b.txt": "b"})
    workspace.undo()
    workspace.redo()
    with pytest.raises(NothingToRedo):
        workspace.redo()
    assert workspace.undone_runs() == {"run-1"}
    assert [path.name for path in root.glob(".session/undo/1.*/*")] == ["journal.json"]


def test_an_older_step_is_undone_alone_unless_a_newer_one_changed_its_files(root, workspace):
    for files in ({"a.txt": "1"}, {"b.txt": "1"}, {"a.txt": "2"}):
        commit(workspace, files)
    _, second, first = workspace.history()
    with pytest.raises(Conflict, match="undo it first"):
        workspace.undo(only=first, in_order=False)
    workspace.undo(only=second, in_order=False)
    assert sorted(snapshot(root)) == ["a.txt"]
    assert [change.path for change in workspace.redo()] == ["b.txt"]


def test_a_journal_of_version_1_is_undone_and_redone(root, workspace):
    populate(root, {"a.txt": "old"})
    commit(workspace, {"a.txt": "new"})
    (path,) = root.glob(".session/undo/*/journal.json")
    record = json.loads(path.read_text())
    del record["authors"], record["spared"], record["steps"][0]["sha256"]
    path.write_text(json.dumps(record | {"version": 1}))
    for move, text in ((workspace.undo, "old"), (workspace.redo, "new"), (workspace.undo, "old")):
        move()
        assert (root / "a.txt").read_text() == text


class Staging:
    """Commits the file that the prompt names, as the builder would."""

    name, capabilities, stages_changes = "staging", ScriptedDriver([]).capabilities, True

    def __init__(self, workspace):
        self.workspace, self.heard = workspace, ""

    def check(self, policy):
        pass

    async def run(self, turn):
        self.heard = turn.context
        if turn.prompt == "fail":
            raise DriverError("provider_error", "Down")
        if "." in turn.prompt:
            with self.workspace.stage(run_id=turn.run_id, session=turn.session) as stage:
                stage.write(turn.prompt, b"x")
                stage.commit()
        return Outcome(text="Done")


async def test_an_agent_hears_of_each_undo_and_redo_in_its_own_session_until_a_turn_ends_well(
    root, workspace
):
    agent = Agent(driver := Staging(workspace), workspace=root, checkpoints=True)

    async def heard(**options):
        await agent.run("hello", **{"session": "a"} | options)
        return driver.heard

    await agent.run("report.txt", session="a")
    assert not workspace.history()[0].checkpoint
    workspace.undo()
    assert await heard(session="b") == ""
    with pytest.raises(RunFailed):
        await agent.run("fail", session="a")
    assert "undone" in await heard(session="c", fork="a")
    assert (await heard(context="Mine")).startswith("Mine\n\nThe user has undone")
    assert await heard() == ""
    workspace.redo()
    assert "redo: created report.txt" in await heard()
    assert await heard() == ""
    workspace.undo()
    commit(workspace, {"upload.txt": "x"})
    assert "undone" in await heard()
