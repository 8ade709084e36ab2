"""What code reports with `result` and `assume`, and what it shows."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from adaptive_agent.analysis.values import TooLarge, plain
from adaptive_agent.sandbox import available_packages, can_import
from tests.sandbox.support import on

SALES = pd.DataFrame({"region": ["n", "s", "n"], "year": [2023, 2023, 2024], "amount": [1.5, None, 4]})
BY_REGION = SALES.groupby("region")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (SALES.nlargest(1, "amount"), [{"region": "n", "year": 2024, "amount": 4.0}]),
        (BY_REGION.amount.mean(), {"n": 2.75, "s": None}),
        (BY_REGION[["year"]].max(), [{"region": "n", "year": 2024}, {"region": "s", "year": 2023}]),
        (BY_REGION.agg({"year": ["min"]}).head(1), [{"region": "n", "year / min": 2023}]),
        (SALES.groupby(["region", "year"]).size(), {"n / 2023": 1, "n / 2024": 1, "s / 2023": 1}),
        (SALES.set_index("year", drop=False)[["year"]].head(1), [{"year": 2023}]),
        (SALES[["year"]].describe().head(1), [{"index": "count", "year": 3.0}]),
        (SALES[["year", "year"]].head(1), [{"year": 2023, "year_2": 2023}]),
        (SALES.set_index("year").region.head(2), [{"year": 2023, "region": r} for r in "ns"]),
        (SALES.year, [2023, 2023, 2024]),
        (SALES.region.unique(), ["n", "s"]),
        (pd.Series([1, None], dtype="Int64", index=pd.to_datetime(["2024-01-02", None])),
         {"2024-01-02": 1, "null": None}),
        (pd.cut([1, 7], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        ([pd.Period("2024-03"), pd.Timedelta(hours=36)], ["2024-03", "1 day, 12:00:00"]),
        ([pd.NaT, pd.NA, datetime(2024, 1, 2)], [None, None, "2024-01-02"]),
        (np.array(["2024-01-02T03:04", "NaT"], "M8[ns]"), ["2024-01-02T03:04:00", None]),
        ([np.float32(0.1), np.int8(3), np.bool_(True), np.eye(1)], [0.1, 3, True, [[1.0]]]),
        ([np.inf, -np.float64("inf"), Decimal("NaN"), Decimal("2.50")], ["Infinity", "-Infinity", None, 2.5]),
        (datetime(2024, 1, 2, tzinfo=UTC), "2024-01-02T00:00:00+00:00"),
        (duckdb.sql("select 1.5 as a, date '2024-01-02' as b"), [{"a": 1.5, "b": "2024-01-02"}]),
        (pa.table({"a": [1]}), [{"a": 1}]),
    ],
    ids=lambda value: type(value).__name__,
)  # fmt: skip
def test_a_value_becomes_strict_json(value, expected):
    assert json.dumps(plain(value), allow_nan=False) == json.dumps(expected)


def test_an_endless_or_huge_value_is_refused_without_being_unpacked():
    for value in iter(int, 1), np.broadcast_to(0, (10**6, 10**6)):
        with pytest.raises(TooLarge):
            plain(value, 100)


def test_a_script_outside_the_sandbox_prints_what_it_finds():
    code = "from adaptive_agent.analysis import assume, result\nassume('No tax.'); result(n={'a': 1})"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed == 'Assumed: No tax.\nn: {"a": 1}\n'


@on("namespaces")
async def test_later_results_add_and_replace(bench):
    execution = await bench.run("""
        result(a=1, b=2); result({"c d": [3]}, a=0)
        assume("No  tax."); assume("No tax.")
        {"x": (1, 2)}
    """)
    assert (execution.values, execution.assumptions) == ({"a": 0, "b": 2, "c d": [3]}, ("No tax.",))
    assert (execution.shown, execution.value, execution.stdout) == ("{'x': (1, 2)}", {"x": [1, 2]}, "")
    after = await bench.run("result = 5\nprint(result)")
    assert (after.values, after.assumptions, after.shown, after.stdout) == ({}, (), "", "5\n")


@on("namespaces")
async def test_a_misuse_of_result_says_what_to_do(bench):
    for code, words in [
        ("result = 5\nresult(total=result)", "Rename the variable"),
        ("def f():\n  result(a=1)\n  result = 2\nf()", "Rename the variable"),
        ("result(5)", "needs a name"),
        ("result(a=1); result(model=object())", "result(model=...)"),
        ("result(rows=range(10**9))", "over 100,000 cells"),
        ("result(text='x' * 10**7)", "over 4 MB"),
    ]:
        execution = await bench.run(code)
        assert (execution.ok, execution.values) == (False, {})
        assert words in execution.stderr


@on("namespaces")
async def test_warnings_and_printed_tracebacks_name_no_place_on_this_machine(bench):
    execution = await bench.run("""\
        import json, traceback, warnings
        warnings.warn("careful")
        try:
            json.loads("{")
        except ValueError:
            traceback.print_exc()
    """)
    assert execution.stderr.startswith("UserWarning (line 2): careful\n")
    assert 'File "json/decoder.py"' in execution.stderr


@on("namespaces")
async def test_a_frame_is_shown_wide_and_a_long_one_is_no_failure(bench):
    execution = await bench.run("""
        import pandas as pd
        pd.DataFrame({f"column_{n}": range(20000) for n in range(15)})
    """)
    assert (execution.ok, execution.value) == (True, None)
    assert execution.shown.splitlines()[0].split() == [f"column_{n}" for n in range(15)]


@on("namespaces")
async def test_packages_can_be_withheld(bench):
    await bench.open(packages="none")
    for code, missing in ("import numpy", "numpy"), ("read_frame('a')", "pandas"), ("sql('')", "duckdb"):
        assert (await bench.run(code)).missing_module == missing
    assert (available_packages("none"), can_import("pandas", "none"), can_import("csv", "none")) == (
        (),
        False,
        True,
    )


@on("namespaces")
async def test_further_packages_are_named_as_imported_or_as_installed(bench):
    await bench.open(packages=["msgspec", "Python_Dotenv"])
    assert await bench.value("import msgspec, dotenv; 1") == 1
    assert (can_import("dotenv"), can_import("dotenv.main", ["python-dotenv"])) == (False, True)
    for wrong in ["no-such-package"], "pandas":
        with pytest.raises(ValueError, match="package"):
            available_packages(wrong)
