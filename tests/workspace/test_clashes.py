"""Open databases, swapped folders and edited inputs, with real tools in the sandbox."""

import asyncio
import contextvars
import sqlite3
import subprocess
import sys
import threading
import unicodedata
from contextlib import closing, contextmanager

import pytest

from adaptive_agent import Allow, tables
from adaptive_agent.sandbox import Job, Sandbox
from adaptive_agent.tables.stopping import Stopped, should_stop
from adaptive_agent.workspace import Conflict, DatabaseInUse, HiddenPath, InputsChanged, Workspace
from adaptive_agent.workspace.approval import settle
from adaptive_agent.workspace.offload import offload
from tests.sandbox.test_databases import OWNER
from tests.workspace.support import call, populate, snapshot

CONNECT = "import sqlite3\ndb = sqlite3.connect('app.db')\n"
EDIT = f"{CONNECT}db.execute('insert into t values (99)')\ndb.commit()"


@contextmanager
def other_program(path):
    """Yields a function that runs SQL in it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-IS", "-c", OWNER, path], text=True, **pipes) as child:

        def execute(sql):
            print(sql, file=child.stdin, flush=True)
            assert child.stdout.readline()

        yield execute


@contextmanager
def this_program(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        yield db.executescript


def rows(path):
    with closing(sqlite3.connect(path)) as db:
        return [n for (n,) in db.execute("select n from t")]


def table(mode):
    return f"pragma journal_mode={mode}; create table t(n); insert into t values (1), (2);"


@pytest.fixture
async def tool(workspace, stage):
    async with Sandbox(workspace) as sandbox:

        async def run(code):
            execution = await sandbox.run(stage, Job(code))
            assert execution.ok, execution.stderr

        yield run


@pytest.mark.parametrize("mode", ["wal", "delete"])
@pytest.mark.parametrize("program", [other_program, this_program])
async def test_an_edit_to_an_open_database_needs_a_person_and_never_harms_it(
    root, stage, tool, mode, program
):
    asked = []

    async def approve(permission):
        asked.append(permission.needs_person)
        return Allow()

    with program(root / "app.db") as execute:
        execute(table(mode))
        await tool(EDIT)
        with pytest.raises(DatabaseInUse) as caught:
            await settle(stage, approve)
        execute("insert into t values (3)")
    assert (asked, caught.value.paths) == ([True], ("app.db",))
    with pytest.raises(InputsChanged):
        stage.commit(check_inputs=False)
    assert rows(root / "app.db") == [1, 2, 3]
    stage.clear()
    await tool(EDIT)
    await settle(stage, approve)
    assert (asked, rows(root / "app.db")) == ([True, False], [1, 2, 3, 99])


@pytest.mark.parametrize("path", ["app.db", "app.db-wal"])
def test_no_part_of_an_open_database_is_deleted(root, stage, path):
    with other_program(root / "app.db") as execute:
        execute(table("wal"))
        stage.remove(path)
        assert stage.changes()[0].losses
        with pytest.raises(DatabaseInUse):
            stage.commit()
    assert rows(root / "app.db") == [1, 2]


def test_undo_and_redo_wait_until_the_database_is_closed(root, workspace, stage):
    with call(stage) as copy, this_program(copy / "app.db") as execute:
        execute(table("delete"))
    stage.commit()
    with other_program(root / "app.db") as execute:
        execute("select * from t")
        with pytest.raises(DatabaseInUse):
            workspace.undo()
    workspace.undo()
    workspace.redo()
    assert rows(root / "app.db") == [1, 2]


def test_a_crashed_programs_log_leaves_and_returns_with_its_database(root, workspace, tmp_path):
    with other_program(tmp_path / "app.db") as execute:
        execute(table("wal"))
        populate(root, {name: (tmp_path / name).read_bytes() for name in ("app.db", "app.db-wal")})
    with this_program(tmp_path / "new.db") as execute:
        execute("create table t(n); insert into t values (7)")
    with workspace.stage() as stage:
        stage.write("app.db", (tmp_path / "new.db").read_bytes())
        stage.commit()
    assert rows(root / "app.db") == [7]
    workspace.undo()
    assert rows(root / "app.db") == [1, 2]


@pytest.mark.parametrize("first", ["open('cur/a.txt').read()", "import os; os.stat('cur/a.txt')"])
async def test_a_swapped_folder_is_a_conflict(root, stage, tool, first):
    populate(root, {"cur/a.txt": "current", "next/a.txt": "next"})
    stage.clear()
    await tool(first)
    (root / "cur").rename(root / "old")
    (root / "next").rename(root / "cur")
    await tool("open('cur/a.txt', 'w').write('CURRENT')")
    with pytest.raises(Conflict):
        stage.commit()
    assert (root / "cur/a.txt").read_text() == "next"


@pytest.mark.parametrize("edit", [lambda path: path.write_text("5"), lambda path: path.unlink()])
async def test_an_input_that_changes_while_the_preview_waits_is_named(root, stage, tool, edit):
    populate(root, {"in.txt": "4", "other.txt": "x"})
    await tool("text = open('in.txt').read()\nopen('out.txt', 'w').write(text)")
    await tool("open('other.txt').read()")  # after the last write, so no input of it
    stage.changes()
    edit(root / "in.txt")
    edit(root / "other.txt")
    with pytest.raises(InputsChanged) as caught:
        stage.commit()
    assert caught.value.paths == stage.changed_inputs() == ("in.txt",)
    assert "out.txt" not in snapshot(root)
    stage.commit(check_inputs=False)
    assert (root / "out.txt").read_text() == "4"


def test_an_input_counts_as_it_was_last_read_before_the_write(root, stage):
    populate(root, {"in.txt": "4"})
    stage.read("in.txt")
    populate(root, {"in.txt": "55"})
    stage.write("out.txt", stage.read("in.txt"))
    assert stage.changed_inputs() == ()
    populate(root, {"in.txt": "666"})
    stage.write("second.txt", stage.read("in.txt"))
    assert stage.changed_inputs() == ("in.txt",)


async def test_a_row_added_to_a_live_database_changes_it_as_an_input(root, stage, tool):
    with other_program(root / "app.db") as execute:
        execute(table("wal"))
        await tool(f"{CONNECT}open('rows.txt', 'w').write(str(db.execute('select * from t').fetchall()))")
        assert stage.changed_inputs() == ()
        execute("insert into t values (3)")
        assert stage.changed_inputs() == ("app.db",)


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_name_is_found_however_it_is_composed(root, stage, stored, typed):
    stored, typed = (unicodedata.normalize(form, "보고서/매출 é.csv") for form in (stored, typed))
    populate(root, {stored: "old"})
    assert stage.read(typed) == b"old"
    stage.write(typed, b"new")
    assert [(change.kind, change.path) for change in stage.commit()] == [("changed", stored)]


@pytest.mark.parametrize("allowed", ["!talk.key", "!*.key"])
async def test_a_file_with_a_secrets_suffix_can_be_allowed_but_no_known_secret_can(root, stage, allowed):
    populate(root, dict.fromkeys(["talk.key", "server.pem", ".env", ".ssh/a.key"], "old"))
    with pytest.raises(HiddenPath, match="AGENT_ALLOW_FILES"):
        stage.read("talk.key")
    workspace = Workspace(root, hidden=[allowed, "!.env", "!.ssh/a.key"])
    async with Sandbox(workspace) as sandbox:
        with workspace.stage() as stage:
            assert [entry.path for entry in stage.list(recursive=True)] == ["talk.key"]
            assert (await sandbox.run(stage, Job("open('talk.key', 'a').write('er')"))).ok
            stage.commit()
    assert (root / "talk.key").read_text() == "older"
    Workspace(root).undo()
    assert (root / "talk.key").read_text() == "old"


async def test_a_cancelled_comparison_stops_in_its_thread(root, stage):
    """A sparse file, which costs no disk and takes minutes to read."""
    for path in (root / "big.bin", stage.files / "big.bin"):
        with path.open("wb") as file:
            file.truncate(1 << 40)
    began, ended = threading.Event(), threading.Event()

    def compare():
        began.set()
        try:
            stage.changes()
        finally:
            ended.set()

    task = asyncio.create_task(offload(compare))
    await asyncio.to_thread(began.wait)
    task.cancel()
    assert await asyncio.to_thread(ended.wait, 20)


@pytest.mark.parametrize("work", ["profile", "check", "preview"])
@pytest.mark.parametrize(("name", "line"), [("t.csv", "{0},x{0}\n"), ("t.jsonl", '{{"n": {0}}}\n')])
def test_long_work_on_a_table_keeps_asking_whether_to_stop(root, stage, work, name, line):
    stage.write(name, "".join(map(line.format, range(150_000))).encode())
    path, answers = stage.locate(name), iter([False] * 4)
    jobs = {
        "profile": lambda: tables.profile(path),
        "check": lambda: tables.check_file(path),
        "preview": stage.changes,
    }
    context = contextvars.copy_context()
    context.run(should_stop.set, lambda: next(answers, True))
    with pytest.raises(Stopped):
        context.run(jobs[work])
