"""A tool's question about a SQLite database sees one consistent state of it, and changes nothing."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from tests.sandbox.support import on

COUNT = "import sqlite3; sqlite3.connect('app.db').execute('select count(*) from t').fetchone()[0]"
READ_ONLY = COUNT.replace("'app.db'", "'file:app.db?mode=ro', uri=True")
TWO_ROWS = "create table t(n); insert into t values (1), (2);"
WAL = f"pragma journal_mode = wal; {TWO_ROWS}"
OWNER = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    db.executescript(line)
    print(flush=True)
db.close()
"""
TRANSFERS = """
import select, sqlite3, sys
db = sqlite3.connect(sys.argv[1], 60, isolation_level=None)
db.execute(f"pragma journal_mode = {sys.argv[2]}")
db.executescript("pragma wal_autocheckpoint = 8; pragma synchronous = off")
db.execute("create table t(n, padding)")
db.executemany("insert into t values (0, zeroblob(3000))", [()] * 400)
print(flush=True)
while not select.select([0], [], [], 0.001)[0]:
    db.execute("update t set n = n + iif(rowid = 1, 1, -1) where rowid in (1, 400)")
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@contextmanager
def another_program(bench, script):
    def execute(script):
        print(script, file=owner.stdin, flush=True)
        assert owner.stdout.readline() == "\n"

    with subprocess.Popen([sys.executable, "-c", OWNER, bench.root / "app.db"], **PIPES) as owner:
        execute(script)
        yield execute


def rows(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("select count(*) from t").fetchone()[0]


async def asked(bench, code):
    execution = await bench.run(code)
    assert (execution.ok, execution.written, execution.removed) == (True, (), ()), execution.stderr
    return execution.value


async def test_a_question_sees_the_log_and_the_other_program_loses_nothing(bench):
    with another_program(bench, WAL) as execute:
        before = {path.name: path.read_bytes() for path in bench.root.iterdir()}
        assert [await asked(bench, COUNT), await asked(bench, READ_ONLY)] == [2, 2]
        assert {path.name: path.read_bytes() for path in bench.root.iterdir()} == before
        execute("insert into t values (3)")
        assert await asked(bench, COUNT) == 3
    assert (bench.stage.changes(), rows(bench.root / "app.db")) == ((), 3)
    assert [await asked(bench, COUNT), await asked(bench, READ_ONLY)] == [3, 3]


@on("landlock", "landlock-copy")
@pytest.mark.parametrize("mode", ["wal", "delete"])
@pytest.mark.external  # only for its time
async def test_a_question_never_sees_half_a_transaction(bench, mode):
    with subprocess.Popen([sys.executable, "-c", TRANSFERS, bench.root / "app.db", mode], **PIPES) as owner:
        owner.stdout.readline()
        sums = [await asked(bench, COUNT.replace("count(*)", "sum(n)")) for _ in range(6)]
    assert (sums, owner.returncode) == ([0] * 6, 0)


@on("namespaces")
async def test_rows_that_are_not_committed_are_not_seen_behind_a_lock(bench):
    spilling = "pragma cache_size = 1; begin; insert into t select zeroblob(100000) from t"
    with another_program(bench, TWO_ROWS + spilling):
        assert await asked(bench, COUNT) == 2


@on("namespaces", "landlock-copy")
async def test_a_log_that_a_crash_left_is_read_and_left_alone(bench):
    with another_program(bench, WAL):
        shutil.copytree(bench.root, bench.root / "old", ignore=shutil.ignore_patterns("*-shm", "*.txt"))
    assert await asked(bench, COUNT.replace("app.db", "old/app.db")) == 2
    assert sorted(path.name for path in (bench.root / "old").iterdir()) == ["app.db", "app.db-wal"]


@on("landlock", "landlock-copy")
async def test_a_copy_or_an_edit_of_a_live_database_is_one_whole_file(bench):
    with another_program(bench, WAL):
        copied = await bench.run("""
            import glob, os, shutil
            os.mkdir("backup")
            for name in sorted(glob.glob("app.db*"), reverse=True):
                shutil.copy(name, "backup")
        """)
        assert (copied.written, copied.removed) == (("backup", "backup/app.db"), ()), copied.stderr
        edited = await bench.run(
            "import sqlite3; sqlite3.connect('app.db').executescript('delete from t where n = 1')"
        )
        assert (edited.written, edited.removed) == (("app.db",), ("app.db-shm", "app.db-wal"))
        assert await asked(bench, READ_ONLY) == 1
        assert await asked(bench, COUNT.replace("app.db", "backup/app.db")) == 2
        assert rows(bench.root / "app.db") == 2
