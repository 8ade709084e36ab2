import pytest

from adaptive_agent.builder.dialects.text.aids import with_imports
from tests.builder.support import call, code, respond


@pytest.mark.parametrize(
    ("source", "added"),
    [
        ("print(statistics.mean([1]), math.pi)", "import math\nimport statistics\n"),
        ("pd.Series(np.ones(2))", "import pandas as pd\nimport numpy as np\n"),
        ("import os.path\nos.getcwd()", ""),
        ("for re in 'ab': re.upper()", ""),
        ("def f(csv): return csv.name", ""),
        ("print(math.pi", ""),
    ],
)
def test_only_a_forgotten_usual_import_is_supplied(source, added):
    assert with_imports(source, None) == added + source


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
    assert bench.told(1).endswith("for r in rows]")
    assert bench.told(2) == "Result:\n3"


async def test_a_request_past_the_limit_is_refused_before_the_model_is_asked(bench):
    await bench.play("x" * 1_000_001, [])
    assert (bench.failure.reason, bench.model.requests) == ("request_too_long", [])
