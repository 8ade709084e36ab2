"""Undo for a driver that writes files itself: here, one that runs its prompt in a shell."""

import asyncio
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from adaptive_agent import Agent, Checkpoints, DriverError, File, Notice, Outcome, RunFailed, SqliteStore
from adaptive_agent.core.driver import Trace
from adaptive_agent.telemetry import JsonlLog
from adaptive_agent.testing import ScriptedDriver
from adaptive_agent.workspace import Conflict, Workspace, WorkspaceBusy, WorkspaceError
from adaptive_agent.workspace.checkpoints import scan
from adaptive_agent.workspace.checkpoints.place import vault_folder
from adaptive_agent.workspace.checkpoints.pulse import Pulse, died_ns
from tests.process.support import until
from tests.workspace.support import build_old, call, make_new, populate, snapshot, survives
from tests.workspace.test_clashes import other_program, rows, table
from tests.workspace.test_history import EDITS, commit


class Shell:
    name, capabilities = "shell", ScriptedDriver([]).capabilities

    def __init__(self, action=None):
        self.action, self.heard = action, ""

    def check(self, policy):
        pass

    async def run(self, turn):
        self.heard = turn.context
        command, _, then = turn.prompt.partition(" # ")
        await asyncio.to_thread(subprocess.run, ["sh", "-ec", command], cwd=turn.workspace, check=True)
        if self.action:
            self.action(turn.workspace)
        if then == "fail":
            raise DriverError("provider_error", "Down")
        if then:
            await until((turn.workspace.parent / then).exists)
        return Outcome(text="Done")


@pytest.fixture
def agent(root):
    return Agent(Shell(), workspace=root, checkpoints=True)


def kinds(changes):
    return {change.path: "uncovered" if "not_covered" in change.flags else change.kind for change in changes}


async def test_every_sort_of_change_is_previewed_as_a_stage_would_then_undone_and_redone(root, workspace):
    build_old(root)
    old = snapshot(root)
    with workspace.stage() as stage:
        with call(stage) as copy:
            make_new(copy)
        staged = stage.changes()
    result = await Agent(Shell(make_new), workspace=root, checkpoints=True).run("true")
    assert result.changes == staged
    assert not (root / ".session").exists()
    new = snapshot(root)
    for move, state in ((workspace.undo, old), (workspace.redo, new), (workspace.undo, old)):
        move()
        assert snapshot(root) == state


async def test_secrets_ignored_files_odd_names_modes_and_hard_links_come_back(root, workspace, agent):
    odd = os.fsdecode(b"caf\xe9\n.txt")
    populate(
        root, {".gitignore": ".env\nout/\n", ".env": "KEY=1\n", "out/t.csv": "id,n\n1,2\n", odd: "", "a": "a"}
    )
    (root / "b").hardlink_to(root / "a")
    (root / ".env").chmod(0o600)
    old = snapshot(root)
    result = await agent.run(
        "sed -i s/1/7/ .env; echo 2,3 >> out/t.csv; rm caf*; echo x >> a; chmod 755 .gitignore"
    )
    changes = {change.path: change for change in result.changes}
    assert len(changes) == 6
    assert "KEY" not in repr(result.changes)
    assert changes["out/t.csv"].table.added == 1
    workspace.undo()
    assert snapshot(root) == old
    assert (root / "a").samefile(root / "b")


async def test_a_rewrite_that_keeps_size_and_time_is_seen_and_a_touch_is_not(root):
    populate(root, {"a.txt": "old", "b.txt": "old"})
    driver = Shell(lambda root: EDITS["same size and time"](root / "a.txt"))
    result = await Agent(driver, workspace=root, checkpoints=True).run("touch b.txt")
    assert kinds(result.changes) == {"a.txt": "changed"}


@pytest.mark.parametrize("ending", ["fail", "cancel"])
async def test_a_turn_that_does_not_end_well_is_listed_and_undone(root, workspace, agent, ending):
    populate(root, {"a.txt": "old\n"})
    prompt = f"echo new >> a.txt; touch ../began # {ending}"
    async with agent.start(prompt) as run:
        await until((root.parent / "began").exists)
        if ending == "cancel":
            await run.cancel()
        with pytest.raises(RunFailed) as caught:
            await run.result()
    assert caught.value.result.changes[0].diff.endswith("+new\n")
    workspace.undo()
    assert (root / "a.txt").read_text() == "old\n"


@pytest.mark.parametrize("wipe", ["find . -mindepth 1 -delete", 'rm -rf "$PWD"'])
async def test_an_emptied_workspace_comes_back_with_the_turns_before(root, workspace, agent, wipe):
    build_old(root)
    first = snapshot(root)
    await agent.run("echo 1 > one.txt")
    second = snapshot(root)
    await agent.run("echo 2 > undone.txt")
    workspace.undo()
    async with agent.start(wipe) as run:
        assert ".session was deleted" in [event async for event in run][-2].text
    assert snapshot(root) == {}
    for state in (second, first):
        workspace.undo()
        assert snapshot(root) == state
    assert workspace.history() == ()


@pytest.mark.parametrize("edit", sorted(EDITS.keys() - {"delete"}))
async def test_the_users_edits_are_not_the_agents_and_are_never_overwritten(root, workspace, agent, edit):
    populate(root, {"a.txt": "old", "mine.txt": "old"})
    await agent.run("echo new > a.txt")
    EDITS[edit](root / "a.txt")
    EDITS[edit](root / "mine.txt")
    edited = snapshot(root)
    assert kinds((await agent.run("rm mine.txt")).changes) == {"mine.txt": "deleted"}
    workspace.undo()
    with pytest.raises(Conflict):
        workspace.undo()
    assert snapshot(root) == edited


async def test_turns_and_commits_are_one_history(root, workspace):
    commit(workspace, {"upload.txt": "mine"})
    driver = Shell(lambda _: commit(workspace, {"in/meanwhile.txt": "mine"}))
    result = await Agent(driver, workspace=root, checkpoints=True).run("echo x >> upload.txt", session="a")
    assert kinds(result.changes) == {"upload.txt": "changed"}
    commit(workspace, {"later.txt": "mine"})
    undone = [list(kinds(workspace.undo())) for _ in range(4)]
    assert undone == [["later.txt"], ["upload.txt"], ["in", "in/meanwhile.txt"], ["upload.txt"]]
    assert snapshot(root) == {}


async def test_what_is_not_covered_is_named_and_left_alone(root, workspace):
    files = {
        ".gitignore": "*.log\n!keep.log\n",
        "small.log": "x" * 10,
        "big.log": "x" * 200,
        "moved.log": "y" * 200,
    }
    populate(
        root,
        files | {"keep.log": "x" * 200, "node_modules/a/i.js": "", "env/pyvenv.cfg": "", ".git/HEAD": ""},
    )
    agent = Agent(Shell(), workspace=root, checkpoints=Checkpoints(max_ignored_bytes=100))
    assert (await agent.run("touch .git/index")).changes == ()
    edits = "".join(
        f"echo >> {name}; " for name in ("small.log", "big.log", "keep.log", "node_modules/a/i.js")
    )
    async with agent.start(f"{edits} echo >> .git/HEAD; rm -r env; mv moved.log moved.txt") as run:
        (notice,) = [event.text async for event in run if isinstance(event, Notice)]
        changes = (await run.result()).changes
    missed = [".git", "big.log", "env", "moved.log", "moved.txt", "node_modules"]
    assert kinds(changes) == dict.fromkeys(missed, "uncovered") | {
        "small.log": "changed",
        "keep.log": "changed",
    }
    undone = workspace.reverse("undo")
    assert list(kinds(undone.changes)) == ["keep.log", "small.log"]
    assert all(", ".join(missed) in text for text in (notice, undone.message))
    assert (root / "moved.txt").read_text() == "y" * 200


async def test_the_hosts_own_files_and_an_open_database_are_never_put_back(root, workspace):
    store = SqliteStore(root / "store.db")
    with other_program(root / "app.db") as execute:
        execute(table("wal"))
        driver = Shell(lambda _: execute("insert into t values (3)"))
        agent = Agent(driver, workspace=root, store=store, checkpoints=Checkpoints(exclude=["host.log"]))
        result = await agent.run("echo x > host.log; echo x > a.txt", session="a")
        assert kinds(result.changes) == {"a.txt": "created", "app.db-wal": "uncovered"}
        workspace.undo()
    driver.action = None
    await agent.run("true", session="a")
    store.close()
    assert "undo: deleted a.txt" in driver.heard
    assert (rows(root / "app.db"), (root / "host.log").exists()) == ([1, 2, 3], True)


async def test_turns_that_overlap_are_one_step_and_hold_undo_back(root, workspace, agent):
    populate(root, {"a.txt": "old\n"})
    old = snapshot(root)
    async with agent.start("echo 1 >> a.txt; touch ../began # go") as slow:
        await until((root.parent / "began").exists)
        assert (await agent.run("true")).changes == ()
        assert kinds((await agent.run("echo 2 >> a.txt; echo > b.txt")).changes).keys() == {"a.txt", "b.txt"}
        with pytest.raises(WorkspaceBusy):
            workspace.undo()
        (root.parent / "go").touch()
        await slow.result()
    (step,) = workspace.history()
    assert (len(step.run_ids), step.run_ids[0]) == (2, slow.id)
    workspace.undo()
    assert snapshot(root) == old


HOST = """
import sys
from adaptive_agent import Agent, SqliteStore
from tests.workspace.test_checkpoints import Shell
store = SqliteStore(f"{sys.argv[1]}/../store.db")
Agent(Shell(), workspace=sys.argv[1], store=store, checkpoints=True).run_sync(sys.argv[2], session="chat")
"""


async def test_after_a_kill_the_turn_is_listed_and_undone_but_not_the_users_later_edits(root, workspace):
    populate(root, dict.fromkeys(["a.txt", "gone.txt", "both.txt", "mine.txt"], "old\n"))
    prompt = "echo new >> a.txt; echo new >> both.txt; rm gone.txt; touch ../began # never"
    with subprocess.Popen([sys.executable, "-c", HOST, root, prompt]) as host:
        await until((root.parent / "began").exists)
        assert workspace.history() == ()
        host.send_signal(signal.SIGKILL)
    (pulse,) = (vault_folder(root) / "runs").iterdir()
    await until(lambda: pulse.stat().st_size and time.time() > pulse.stat().st_mtime + 0.02)
    populate(root, dict.fromkeys(["both.txt", "mine.txt", "new.txt"], "the user's"))
    (step,) = workspace.history()
    assert step.changes[0].diff.endswith("+new\n")
    message = workspace.reverse("undo").message
    texts = {path.name: path.read_text() for path in root.glob("*.txt")}
    assert texts == {"a.txt": "old\n", "gone.txt": "old\n"} | dict.fromkeys(
        ["both.txt", "mine.txt", "new.txt"], "the user's"
    )
    (rescued,) = root.glob(".session/rescued/*/both.txt")
    assert (rescued.read_text(), rescued.parent.name in message) == ("old\n", True)


def test_a_kill_at_every_step_of_undoing_a_turn_leaves_the_old_or_the_new_state(root, workspace):
    populate(root, {"a.txt": "old", "d/b.txt": "old"})
    old = snapshot(root)
    Agent(Shell(), workspace=root, checkpoints=True).run_sync("echo new > a.txt; rm -r d")
    new = snapshot(root)
    for calls in itertools.count():
        shutil.rmtree(root / ".session", ignore_errors=True)
        survives(workspace.undo, calls)
        if not workspace.history():
            break
        assert snapshot(root) == new
    assert (snapshot(root), calls > 20) == (old, True)


async def test_the_vault_holds_only_what_can_still_be_undone(root, workspace, agent, monkeypatch):
    monkeypatch.setattr("adaptive_agent.workspace.checkpoints.vault.MAX_STEPS", 2)
    for number in range(4):
        populate(root, {"a.txt": f"mine {number}"})
        await agent.run(f"echo {number} > a.txt")
    workspace.undo()
    await agent.run("echo last > a.txt")
    assert (len(workspace.history()), workspace.undone()) == (2, ())
    with closing(sqlite3.connect(vault_folder(root) / "checkpoints.db")) as db:
        assert sorted(data for (data,) in db.execute("select data from parts")) == [
            b"last\n",
            b"mine 2",
            b"mine 3",
        ]
        db.execute("pragma user_version = 2")
    with pytest.raises(WorkspaceError, match="Upgrade"):
        Workspace(root).undo()


@pytest.mark.parametrize("obstacle", ["no place", "too many files"])
async def test_a_turn_that_can_have_no_checkpoint_says_so_first_and_runs(root, agent, monkeypatch, obstacle):
    populate(root, {"a": "", "b": ""})
    if obstacle == "no place":
        monkeypatch.setenv("XDG_STATE_HOME", os.devnull)
    else:
        monkeypatch.setattr(scan, "MAX_FILES", 1)
    async with agent.start("touch c") as run:
        events = [event async for event in run]
    assert "cannot be undone" in events[1].text
    assert events[-1].status == "completed"


async def test_a_damaged_ledger_does_not_cost_the_checkpoint(root, agent):
    populate(root, {".session/undo/1.committing/journal.json": "?"})
    async with agent.start("touch a") as run:
        assert "damaged" in [event async for event in run][1].text
        assert kinds((await run.result()).changes) == {"a": "created"}


async def test_tools_cannot_read_the_copies_when_they_lie_in_the_workspace(root, agent, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(root / "state"))
    assert kinds((await agent.run("echo KEY=1 > .env")).changes) == {".env": "created"}
    with Workspace(root).stage() as stage:
        assert [entry.path for entry in stage.list(recursive=True)] == ["state", "state/adaptive-agent"]


def test_a_run_that_died_with_its_witness_is_dated_by_its_last_beat(tmp_path):
    pulse = Pulse(path := tmp_path / "run")
    os.utime(path, (0, 0))
    pulse.beat()
    assert died_ns(path) is None
    pulse.stop()  # kills the witness before it can write
    assert time.time_ns() - 60e9 < path.stat().st_mtime_ns < died_ns(path)


@pytest.mark.parametrize("name", ["new.txt", "in/new.txt", "a.txt"])
async def test_undo_returns_to_an_upload_that_the_agent_then_edited(root, workspace, name):
    def upload_then_edit(root):
        commit(workspace, {name: "mine\n"})
        (root / name).write_text("the agent's\n")

    populate(root, {"a.txt": "old\n"})
    old = snapshot(root)
    (change,) = (await Agent(Shell(upload_then_edit), workspace=root, checkpoints=True).run("true")).changes
    assert change.diff.endswith("-mine\n+the agent's\n")
    workspace.undo()
    assert (root / name).read_text() == "mine\n"
    workspace.undo()
    assert snapshot(root) == old


@pytest.mark.parametrize("afterwards", ["", "more\n"])
async def test_the_original_is_rescued_if_an_upload_replaced_the_agents_edit(root, workspace, afterwards):
    def upload_then_append(root):
        commit(workspace, {"a.txt": "mine\n"})
        with (root / "a.txt").open("a") as file:
            file.write(afterwards)

    populate(root, {"a.txt": "old\n"})
    driver = Shell(upload_then_append)
    await Agent(driver, workspace=root, checkpoints=True).run("echo more >> a.txt")
    assert "rescued" in workspace.reverse("undo").message
    texts = [path.read_text() for path in (root / "a.txt", *root.glob(".session/rescued/*/a.txt"))]
    assert texts == [f"mine\n{afterwards}", "old\n"]


@pytest.mark.parametrize("packing", ["gzip big", "mkdir parts; split -b 150 big parts/; rm big"])
async def test_undo_keeps_what_may_be_made_of_a_deleted_file_that_was_not_kept(root, workspace, packing):
    populate(root, {"big": "x" * 200, "a.txt": "old\n"})
    await Agent(Shell(), workspace=root, checkpoints=Checkpoints(max_bytes=180)).run(f"{packing}; rm a.txt")
    left = snapshot(root)
    assert kinds(workspace.undo()) == {"a.txt": "created"}
    assert snapshot(root).keys() == {*left, "a.txt"}


async def test_our_log_is_no_change_of_the_agents(root):
    async def speak(turn):
        turn.trace(Trace("llm_call", {}))

    agent = Agent(
        ScriptedDriver([speak]), workspace=root, checkpoints=True, observers=[JsonlLog(root / "log")]
    )
    assert (await agent.run("Go")).changes == ()


async def test_a_file_that_came_with_an_overlapping_turn_outlives_the_undo(root, workspace, agent):
    async with agent.start("touch a.txt ../began # go") as slow:
        await until((root.parent / "began").exists)
        await agent.run("true", files=[File("mine.txt", b"mine")])
        (root.parent / "go").touch()
        assert kinds((await slow.result()).changes) == {"a.txt": "created"}
    workspace.undo()
    assert (root / "attachments/mine.txt").read_text() == "mine"
