import pytest

from adaptive_agent import DecisionStarted, ToolEnded
from adaptive_agent.builder.dialects.text import dialect
from adaptive_agent.builder.dialects.text.aids import unavailable_import
from adaptive_agent.builder.dialects.text.futility import Watch
from tests.builder.support import TOTAL, code, respond

ASK = "What is the total of sales.csv?"
WITH_PANDAS = code(f"import json\nimport pandas as pd\n\n{TOTAL}\n" + "print(pd.DataFrame())\n" * 3)
FILTER = 'rows = [row for row in rows if row["amount"] != "0.{}"]'
LOOPING = "```python\nrows = []\n" + "\n".join(FILTER.format("0" * n) for n in range(1, 200))


@pytest.fixture
def slow_model(monkeypatch):
    """With no patience, any model counts as slow."""
    monkeypatch.setattr(dialect, "_PATIENCE_SECONDS", 0)


def found(reply):
    watch = Watch("none")
    for start in range(0, len(reply), 7):
        watch.feed(reply[start : start + 7])
    return watch.found


@pytest.mark.parametrize(
    ("source", "module"),
    [
        ("# Load it\nimport os.path, sys\n\nfrom scipy.stats import zscore  # fast", "scipy"),
        ("import pandas as pd\n@mean = 3", "pandas"),
        ("import statistics\nfrom adaptive_agent.tables import read_table", None),
        ("try:\n    import pandas\nexcept ImportError:\n    pass", None),
        ('import sys\nsys.path.append(".")\nimport helper', None),
        ('"""\nimport duties\n"""', None),
    ],
)
def test_only_the_opening_imports_are_judged(source, module):
    assert unavailable_import(source, "none") == module


@pytest.mark.parametrize(
    "reply",
    [
        code(TOTAL),
        code("\n".join(f'print("the amount of row {n} is", rows[{n}]["amount"])' for n in range(100))),
        code("grid = [\n" + "    [0, 0, 0],\n" * 30 + "]"),
        '{"action":"respond","text":"' + "The same again and again and again.\\n" * 500 + '"}',
        code("page = '''\n" + f"<p>{'Sign here, please. ' * 9}</p>\n<hr>\n<br>\n<br>\n" * 6 + "'''"),
        code(
            "\n".join(
                f'    "the name of land number {n}": "the name of its capital, {n}",' for n in range(99)
            )
        ),
        "You could\nimport pandas\nbut need not.\n",
        code("def run(input):\n    return 1") + '\nSave it: {"action":"create_tool","name":"one"}',
    ],
    ids=["short", "alike", "short lines", "one line", "a form", "a mapping", "prose", "a tool"],
)
def test_a_reply_that_may_be_of_use_is_left_alone(reply):
    assert found(reply) is None


def test_prose_after_a_script_is_not_waited_for():
    assert found(f"{code(TOTAL)}\n\nThis adds up the amounts").text == code(TOTAL)


def test_a_loop_of_several_lines_is_kept_once():
    circle = f"However, this code will {'still ' * 20}not work.\n\nHere is a better version:\n"
    assert found(f"Well.\n{circle * 13}").text.count("However") == 1


def test_a_statement_that_comes_again_with_other_values_is_no_loop():
    lines = [f'names = [name for name in names if name != "land {n}"]' for n in range(40)]
    assert found(code("\n\n".join(lines))) is None


async def test_a_slow_model_is_stopped_at_an_import_that_cannot_work(bench, slow_model):
    question = {"action": "ask_user", "question": "May I install it?"}
    result = await bench.play(ASK, [WITH_PANDAS, question, code(TOTAL), respond("247")], packages="none")
    assert bench.model.requests[1][-2].content == code("import json\nimport pandas as pd")
    assert "pandas is not available" in bench.told(1)
    assert 'rows = read_table("sales.csv")' in bench.told(1)
    assert not bench.of(DecisionStarted)
    assert (result.verdict, result.usage.model_calls) == ("checked", 4)


async def test_a_quick_model_may_finish(bench, monkeypatch):
    monkeypatch.setattr(dialect, "_PATIENCE_SECONDS", 600)
    await bench.play(ASK, [WITH_PANDAS, code(TOTAL), respond("247")], packages="none")
    assert bench.model.requests[1][-2].content == WITH_PANDAS


async def test_a_looping_reply_is_stopped_and_not_run(bench, slow_model):
    result = await bench.play(ASK, [LOOPING + "\n```", code(TOTAL), respond("247")])
    assert bench.model.requests[1][-2].content == "\n".join(LOOPING.split("\n")[:5])
    assert "kept repeating itself" in bench.told(1)
    assert [end.ok for end in bench.of(ToolEnded)] == [False, True]
    assert result.verdict == "checked"
