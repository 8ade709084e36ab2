"""Native code and threads work inside, and their harmless probing is not reported as a refusal."""

from adaptive_agent.sandbox import available_packages
from tests.sandbox.support import BROKERED, on, put, reasons


def test_the_data_extra_is_offered():
    assert {"duckdb", "matplotlib", "openpyxl", "pandas", "sklearn"} < set(available_packages())


@BROKERED
async def test_duckdb(bench):
    put(bench.root, {"n.csv": "n\n1\n2\n"})
    execution = await bench.run("""
        import duckdb
        db = duckdb.connect("store.duckdb", config={"threads": 4})
        db.sql("create table t as select sum(n * range) as total from 'n.csv', range(1000000)")
        db.sql("copy t to 'out.parquet'")
        db.sql("select total::bigint from '*.parquet'").fetchall()
    """)
    assert execution.value == [[3 * sum(range(1000000))]], execution.stderr
    assert (execution.refusals, execution.read) == ((), ("n.csv",))
    assert execution.written == ("out.parquet", "store.duckdb")


@on("landlock")
async def test_duckdb_plans_for_the_memory_cap_and_draws_no_progress_bar(bench):
    await bench.open(memory_bytes=2 << 30)
    limit, bar = await bench.value("""
        import duckdb
        query = "select current_setting('memory_limit'), current_setting('enable_progress_bar')"
        duckdb.sql(query).fetchall()[0]
    """)
    assert (limit.split()[1], bar) == ("MiB", False)
    assert 500 < float(limit.split()[0]) < 1024


@on("landlock")
async def test_duckdb_leaves_no_spill_files(bench):
    execution = await bench.run("""
        import duckdb, os
        duckdb.sql("set memory_limit = '8MB'; set threads = 1")
        duckdb.sql("create table t as select random() from range(2000000)")
        bool(os.listdir(".tmp"))
    """)
    assert (execution.value, execution.written) == (True, ()), execution.stderr


@BROKERED
async def test_a_native_write_outside_is_reported(bench):
    execution = await bench.run(f"import duckdb; duckdb.sql(\"copy (select 1) to '{bench.outside}/x.csv'\")")
    assert (execution.ok, "out_of_workspace" in reasons(execution)) == (False, True)


@BROKERED
async def test_matplotlib_and_openpyxl(bench):
    execution = await bench.run("""
        import matplotlib.pyplot as plt, numpy as np, openpyxl
        book = openpyxl.Workbook(); book.active.append(["a", 1]); book.save("book.xlsx")
        plt.plot(np.ones((3, 3)) @ np.arange(3)); plt.savefig("chart.png")
        np.arange(2), np.float32(0.5)
    """)
    assert (execution.value, execution.stderr, execution.refusals) == ([[0, 1], 0.5], "", ())
    assert execution.written == ("book.xlsx", "chart.png")
    assert bench.stage.read("chart.png", 4) == b"\x89PNG"


async def test_the_standard_library(bench):
    execution = await bench.run("""
        import asyncio, concurrent.futures, datetime, hashlib, shutil, sqlite3, tempfile, uuid, zoneinfo
        db = sqlite3.connect("a.db")
        db.executescript("pragma journal_mode=wal; create table t(n); insert into t values (7)")
        with tempfile.TemporaryDirectory() as folder:
            shutil.move(shutil.copy2("data.txt", folder), "back.txt")
        seoul = datetime.datetime(2024, 1, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Seoul"))
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            sizes = list(pool.map(len, ["a", "bb"]))
        uuid.uuid1()
        print("seen", file=open("/dev/stdout", "w"), flush=True), open("/dev/null", "w").write("unseen")
        [db.execute("select n from t").fetchone(), asyncio.run(asyncio.to_thread(abs, -1)), seoul, sizes]
    """)
    assert execution.value == [[7], 1, "2024-01-01T00:00:00+09:00", [1, 2]], execution.stderr
    assert (execution.stdout, execution.stderr) == ("seen\n", "")
    assert execution.written == ("a.db", "back.txt")
