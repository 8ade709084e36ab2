import pytest

from adaptive_agent.builder.dialects.text.aids import with_imports
from adaptive_agent.builder.dialects.text.naming import with_names
from tests.builder.support import call, code, respond


@pytest.mark.parametrize(
    ("source", "added"),
    [
        ("print(statistics.mean([1]), math.pi)", "import math\nimport statistics\n"),
        ("pd.Series(np.ones(2))", "import pandas as pd\nimport numpy as np\n"),
        ("scipy.stats.skew([1])", "import scipy\n"),
        ("print(Counter('ab'), zscore)", "from collections import Counter\n"),
        ("import os.path\nos.getcwd()", ""),
        ("for re in 'ab': re.upper()", ""),
        ("def f(csv): return csv.name", ""),
        ("print(math.pi", ""),
    ],
)
def test_only_a_forgotten_usual_import_is_supplied(source, added):
    assert with_imports(source, None) == added + source


@pytest.mark.parametrize(
    ("source", "meant"),
    [
        ("result(total, mean=m)", "result(total=total, mean=m)"),
        ("result($total=t, @mean[m['a']])", "result(total=t, mean=m['a'])"),
        ("result(@a[x], n=t == 'hi @bob')", "result(a='x', n=t == 'hi @bob')"),
        ("result(\n  @a[t[t['k'] == 1]['v'][0]],\n  @b[b]\n)", "result(a=t[t['k'] == 1]['v'][0], b=b)"),
        ("result(fit[r], low[a], n=1)", "result(fit=r, low=a, n=1)"),
        ("pair = f()\nresult(pair[0])", "pair = f()\nresult(result=pair[0])"),
        ("result(round(n))", "result(result=round(n))"),
        ("result = f()\nresult(p=result[1])", "result_ = f()\nresult(p=result_[1])"),
        ("def result(x):\n    print(x)\nresult(n)", "result(n=n)"),
        *[
            (same, same)
            for same in (
                "found = {'n': 1}  # a mapping\nresult(found)",
                "result(1, 2)",
                "def f(result):\n    return result * 2\nresult(n=f(1))",
                "def result(rows):\n    write_table('out.csv', rows)\nresult(rows)",
                "result = 3\nprint(result)",
                "def result(x):\n    return x\nprint(result(n))",
            )
        ],
    ],
)
def test_a_value_with_no_name_takes_its_variables(source, meant):
    assert with_names(source) == meant


async def test_a_small_model_hears_only_of_the_columns_in_play(bench):
    (bench.root / "pay.csv").write_text("team,pay\nOps,1\nops,2\nOps,3\nLegal,4\nLegal,5\n")
    runs = [code(f'result(n=read_frame("pay.csv")["{name}"].nunique())') for name in ("pay", "team")]
    await bench.play("How varied is pay.csv?", [*runs, respond("There are {n}.")])
    assert ["'ops'" in bench.told(at).partition("differ")[2] for at in range(3)] == [False, False, True]


async def test_a_small_model_sees_the_named_column_of_a_wide_table(bench):
    names = [f"reading_{n:03}" for n in range(200)]
    (bench.root / "wide.csv").write_text(f"{','.join(names)}\n{','.join(['77'] * 200)}\n")
    await bench.play("Total reading_199 in wide.csv.", [respond("Later.")])
    assert "'reading_199' int\n'reading_000' int\n" in bench.told(0)


async def test_a_small_model_is_told_to_query_a_table_that_is_too_large_to_load(bench, monkeypatch):
    monkeypatch.setattr("adaptive_agent.builder.dialects.text.dialect._MOST_FRAME_BYTES", 20)
    await bench.play("Total sales.csv", [respond("Later.")])
    assert bench.told(0).endswith("""(Begin with rows = sql("select … from 'sales.csv'"))""")


async def test_a_named_table_is_profiled_and_otherwise_the_workspace_is_listed(bench):
    await bench.play("Look at sales.csv", [respond("Seen.")])
    assert "4 rows" in bench.told(0)
    assert 'read_frame("sales.csv")' in bench.told(0)
    await bench.play("Look at missing.csv", [respond("It is not there.")])
    assert bench.told(0).startswith(
        "Files in the workspace: sales.csv\nsales.csv: 4 rows; region, amount\n\nLook"
    )


async def test_a_hidden_path_is_taken_from_the_workspace(bench):
    await bench.play(
        "Show sales.csv", [call("readFile", path="sales.csv"), respond("No.")], hidden=["sales.csv"]
    )
    assert "north" not in str(bench.model.requests)


async def test_a_note_is_given_to_the_model_once_and_a_slip_gets_advice(bench):
    (bench.root / "t.csv").write_text("name,n\na,10\nb,20\nc,30\nTotal,60\n")
    replies = [code('list(read_table("t.csv"))["n"]'), code('print(len(read_table("t.csv")))'), respond("3")]
    await bench.play("Count t.csv", replies)
    assert "total row" in bench.told(0)
    assert "for r in rows]\n" in bench.told(1)
    assert bench.told(2) == "Result:\n3"


async def test_a_request_past_the_limit_is_refused_before_the_model_is_asked(bench):
    await bench.play("x" * 1_000_001, [])
    assert (bench.failure.reason, bench.model.requests) == ("request_too_long", [])
