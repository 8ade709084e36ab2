import json
import unicodedata

import pytest

from adaptive_agent import DecisionStarted
from adaptive_agent.builder.named_files import named_files
from adaptive_agent.workspace import Workspace
from tests.builder.support import TOTAL, TOTAL_TOOL, call, code, create, respond


def result_of(bench, request):
    return json.loads(bench.told(request).removeprefix("Result:\n"))


async def test_the_file_tools_give_the_documented_fields(bench):
    replies = [
        call("writeFile", path="a/b.txt", content="한글"),
        call("writeFile", path="a/b.txt", content="!", mode="append"),
        call("readFile", path="a/b.txt", maxBytes=4),
        call("listFiles", recursive=True, glob="*.txt"),
        call("listFiles"),
        respond("Done"),
    ]
    await bench.play("Go", replies)
    assert result_of(bench, 1) == {"path": "a/b.txt", "bytesWritten": 6}
    assert result_of(bench, 3) == {"content": "한", "bytes": 7, "truncated": True, "nextOffset": 1}
    assert result_of(bench, 4) == {"entries": [{"path": "a/b.txt", "type": "file", "size": 7}]}
    assert result_of(bench, 5)["entries"][0] == {"path": "a", "type": "dir", "size": 0}


@pytest.mark.parametrize(
    ("action", "says"),
    [
        (call("readFile"), "path"),
        (call("readFile", path="nope.csv"), "nope.csv"),
        (call("readFile", path="blob.bin"), "not a text file"),
        (call("writeFile", path="a", content="x", mode="add"), "mode"),
        (call("runPython"), "code"),
        (call("../../x"), "no action or tool"),
        (create("readFile", TOTAL_TOOL), "taken"),
        (create("t", "def run(input:\n"), "SyntaxError"),
        (create("t", "print(1)"), "def run"),
        ({"action": "update_tool", "name": "listFiles", "code": TOTAL_TOOL}, "create_tool"),
    ],
)
async def test_a_wrong_call_tells_the_model_what_is_wrong(bench, action, says):
    (bench.root / "blob.bin").write_bytes(bytes(range(256)) * 4)
    await bench.play("Go", [action, respond("Sorry")])
    assert says in bench.told(1)


async def test_a_script_file_runs_with_arguments_and_input(bench):
    (bench.root / "s.py").write_text("import sys\nprint(sys.argv[1], input())")
    await bench.play("Go", [call("runPython", file="s.py", args=["a"], stdin="b\n"), respond("Done")])
    assert bench.told(1) == "Result:\na b"


async def test_declared_schemas_hold(bench):
    schemas = {"inputs": ["path"], "outputSchema": {"type": "object", "required": ["sum"]}}
    replies = [create("t", TOTAL_TOOL, **schemas), call("t"), call("t", path="sales.csv"), code(TOTAL)]
    await bench.play("Go", [*replies, respond("247")])
    assert "lacks path" in bench.told(2)
    assert "outputSchema" in bench.told(3)


async def test_an_approved_tool_serves_a_later_agent_with_no_second_opinion(bench):
    run_it = call("sum-amount", path="sales.csv")
    replies = [create("sum-amount", TOTAL_TOOL, inputs=["path"]), run_it, respond("247")]
    await bench.play("Sum the amount column of sales.csv", replies, decide=lambda decision: True)
    assert bench.of(DecisionStarted)[0].request.action == "persist_tool"
    result = await bench.play("Sum the amount column of sales.csv", [run_it, respond("247")], verify="full")
    assert "sum-amount(path: string)" in bench.told(0)
    assert (result.verdict, result.usage.model_calls, bench.of(DecisionStarted)) == ("checked", 2, [])


async def test_an_unsaved_tool_lasts_for_its_conversation_only(bench):
    run_it = call("total", path="sales.csv")
    agent = bench.agent([create("total", TOTAL_TOOL), *[run_it, respond("Done")] * 3])
    for session in ("a", "a", "b"):
        result = await bench.turn(agent, "Go", session=session)
        assert result.attention == ()
    assert ["247" in bench.told(request) for request in (2, 4, 6)] == [True, True, False]
    (draft,) = (bench.root / ".session").glob("tools/*/total/tool.py")
    assert draft.read_text().strip() == TOTAL_TOOL.strip()


async def test_a_host_function_runs_only_when_allowed(bench):
    seen = []

    def rate(currency: str) -> float:
        """The exchange rate of a currency."""
        seen.append(currency)
        return 1.25

    verdicts = iter([False, True])
    replies = [call("rate", currency="GBP"), call("rate", currency="EUR"), respond("1.25")]
    result = await bench.play("Exchange rate?", replies, tools=[rate], decide=lambda _: next(verdicts))
    assert "rate(currency: string)" in bench.told(0)
    assert (seen, result.verdict) == (["EUR"], "checked")


@pytest.mark.parametrize(
    ("query", "best"), [("remove a node", "tree.md"), ("환불은 어떻게 하나요", "money.md")]
)
async def test_docs_are_ranked_by_words_with_the_workspaces_own(bench, tmp_path, query, best):
    (docs := tmp_path / "docs").mkdir()
    (docs / "tree.md").write_text("Removing nodes takes their descendants too.")
    (bench.root / "money.md").write_text("환불 규정: 환불을 요청하면 7일 안에 처리합니다. See the node.")
    for folder in docs, bench.root:
        (folder / ".env").write_text(f"{query} {query}")
    await bench.play("Go", [call("searchDocs", query=query), respond("Done")], docs_dir=docs)
    assert result_of(bench, 1)["results"][0]["docId"] == best


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Sum sales.csv.", ["sales.csv"]),
        ("sales.csv를 정리해줘", ["sales.csv"]),
        ("读取sales.csv并求和", ["sales.csv"]),
        ("Open 'my sales.csv', then ./sales.csv", ["my sales.csv", "sales.csv"]),
        ("workspace/sales.csv", ["sales.csv"]),
        ("what about Deep.json?", ["sub/deep.json"]),
        ("매출.csv의 합계", [unicodedata.normalize("NFD", "매출.csv")]),
        ("presales.csv or sales.csv2 or 3.14 or .env", []),
    ],
)
def test_files_are_found_in_running_text(bench, text, found):
    (bench.root / "sub").mkdir()
    for name in ("my sales.csv", "sub/deep.json", unicodedata.normalize("NFD", "매출.csv"), ".env"):
        (bench.root / name).write_text("x")
    with Workspace(bench.root).stage() as stage:
        assert named_files(text, stage) == found


async def test_a_script_that_misreads_a_table_by_itself_is_pointed_to_our_reader(bench):
    source = 'print(sum(row["amount"] for row in csv.DictReader(open("sales.csv"))))'
    await bench.play("Total of sales.csv", [code(source), code(TOTAL + "+ 1"), code(TOTAL), respond("247")])
    assert '\nHint: Load it with df = read_frame("sales.csv")\n' in bench.told(1)
    assert "TypeError" in bench.told(2)
    assert "Load it with" not in bench.told(2)
