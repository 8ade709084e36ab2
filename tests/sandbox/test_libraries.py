"""Native code and threads work inside, and their harmless probing is not reported as a refusal."""

import pytest

from adaptive_agent.sandbox import available_packages
from tests.sandbox.support import BROKERED, on, put, reasons, until

pytestmark = pytest.mark.slow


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


@on("namespaces", "landlock", "landlock-copy", "namespaces-copy")
@pytest.mark.external  # only for its time: each tier loads every library
async def test_the_analysts_kit(bench):
    put(bench.root, {"d.csv": "x,y\n" + "".join(f"{x},{3 * x + x % 2}\n" for x in range(40))})
    execution = await bench.run("""
        import pandas as pd, seaborn as sns, statsmodels.formula.api as smf
        from scipy import stats
        from sklearn.cluster import KMeans
        from sklearn.ensemble import RandomForestRegressor
        from sklearn.model_selection import cross_val_score
        d = read_frame("d.csv")
        d.to_parquet("d.parquet"); d.to_excel("d.xlsx", index=False)
        forest = RandomForestRegressor(5, n_jobs=-1)
        sns.regplot(d, x="x", y="y")
        result(
            slope=round(smf.ols("y ~ x", pd.read_parquet("d.parquet")).fit().params["x"], 1),
            rho=round(stats.spearmanr(d.x, pd.read_excel("d.xlsx").y).statistic, 6),
            groups=len(set(KMeans(2).fit_predict(d))),
            folds=len(cross_val_score(forest, d[["x"]], d.y, cv=2, n_jobs=2)),
            total=sql("select sum(x) as n from 'd.csv'").df().n[0],
        )
    """)
    assert (execution.stderr, execution.refusals) == ("", ())
    assert execution.values == {"slope": 3.0, "rho": 1.0, "groups": 2, "folds": 2, "total": 780}
    assert (execution.written, len(execution.figures)) == (("d.parquet", "d.xlsx"), 1)


@on("namespaces")
async def test_a_library_is_loaded_before_the_call_and_only_for_code_that_wants_it(bench):
    await bench.open()
    bench.box.warm("import numpy")
    code = "import sys; before = 'numpy' in sys.modules\nimport numpy\n[before, numpy.random.rand()]"
    first, second = await bench.value(code), await bench.value(code)
    assert (first[0], second[0]) == (True, True)
    assert first[1] != second[1]
    assert await bench.value("import sys; 'numpy' in sys.modules") is False


@on("namespaces")
async def test_pandas_is_loaded_while_a_slow_model_writes_and_not_for_a_quick_one(bench):
    await bench.value("1")
    bench.box.warm()
    await bench.value("import time; time.sleep(0.3)")
    assert bench.box._heavy._server is None
    await until(lambda: bench.box.warm("import js") or bench.box._heavy._server)
    assert "pandas" in bench.box._heavy._server.loaded


@on("namespaces")
async def test_warming_starts_nothing_when_packages_are_withheld(bench):
    await bench.open(packages="none")
    bench.box.warm("import pandas")
    assert (bench.box._heavy._server, bench.box._guess) == (None, None)


@on("landlock")
async def test_charts_that_are_only_shown_come_back(bench):
    execution = await bench.run("""
        import matplotlib; matplotlib.use("Agg")
        import matplotlib.pyplot as plt
        plt.plot([1, 2]); plt.show()
        plt.plot([2, 1]); plt.savefig("saved.png"); plt.show()
        plt.figure()
        plt.figure(figsize=(40, 2)); plt.bar(["a"], [5e6]); plt.draw()
        assert "4000000" in [label.get_text() for label in plt.gca().get_yticklabels()]
    """)
    assert (execution.stderr, execution.shown, execution.written) == ("", "", ("saved.png",))
    small, wide = (int.from_bytes(figure.data[16:20]) for figure in execution.figures)
    assert 400 < small < 700 < wide <= 1568
    assert (await bench.run("import matplotlib.pyplot")).figures == ()


@on("landlock-copy")
async def test_openpyxl_opens_no_list_of_types_that_it_could_see_but_not_read(bench):
    assert await bench.value("import mimetypes, openpyxl; mimetypes.knownfiles") == []
