import pytest

from adaptive_agent import ToolEnded
from adaptive_agent.builder.dialects.text.dialect import Text
from adaptive_agent.models import Completion
from tests.builder.support import SORT, TOTAL, code, respond

opening = Text(None).opening
ASK = "What is the total of sales.csv?"
RANKING = "SELECT region, SUM(amount) FROM sales GROUP BY 1 ORDER BY 2"
FIRST = [code(TOTAL), respond("It is 247.")]


def sql(text):
    return f"```sql\n{text}\n```"


def prompts(bench):
    """Which opening each request after the first two had."""
    names = {opening(name)[0]: name for name in ("first", "second", "query")}
    return [names[request[0]] for request in bench.model.requests[2:]]


async def test_a_query_confirms_without_seeing_the_first_program(bench):
    result = await bench.play(ASK, [*FIRST, sql("SELECT SUM(amount) FROM sales")], verify="full")
    assert (result.verdict, prompts(bench)) == ("confirmed", ["query"])
    assert "Table sales: 4 rows\nregion TEXT: 'north', 'south', 'east'\namount INT: 120" in bench.told(2)
    assert "247" not in bench.told(2)
    assert "read_table" not in bench.told(2)
    assert "247" in bench.of(ToolEnded)[-1].output


async def test_a_query_that_disagrees_disputes(bench):
    second = sql("SELECT SUM(amount) AS total FROM sales WHERE region = 'north'")
    result = await bench.play(ASK, [*FIRST, second, respond("It is 247.")], verify="full")
    assert result.verdict == "disputed"
    assert "153" in result.checks[-1].detail


@pytest.mark.parametrize(
    "reply",
    [
        sql("SELECT SUM(price) FROM sales"),
        sql('SELECT SUM("Unit Price") FROM sales'),
        sql("SELECT SUM(amount) FROM sales WHERE region = 'west'"),
        sql("DELETE FROM sales; SELECT 247"),
        "SQL cannot do this.",
        Completion(text=sql("SELECT 1 FROM sales") + "\nAnd", cut_off=True),
    ],
    ids=["error", "quoted name", "nothing found", "a change", "declined", "cut off"],
)
async def test_after_a_query_of_no_use_comes_a_program_in_a_fresh_context(bench, reply):
    result = await bench.play(ASK, [*FIRST, reply, code(TOTAL)], verify="full")
    assert (result.verdict, prompts(bench)) == ("confirmed", ["query", "second"])
    assert len(bench.model.requests[-1]) == len(opening("second")) + 1


async def test_a_query_of_no_table_confirms_nothing(bench):
    assert (await bench.play(ASK, [*FIRST, sql("SELECT 247")], verify="full")).verdict == "checked"


@pytest.mark.parametrize(
    ("prompt", "source"),
    [("Sort sales.csv", SORT), *((f"Total sales.csv into {name}.csv", TOTAL) for name in ("new", "old"))],
    ids=["wrote", "should have created", "should have replaced"],
)
async def test_a_job_that_writes_is_checked_in_python(bench, prompt, source):
    (bench.root / "old.csv").write_text("total\n1\n")
    await bench.play(prompt, [code(source), respond("Done."), code(source)], verify="full")
    assert prompts(bench) == ["second"]


async def test_a_file_that_can_be_read_in_two_ways_is_checked_in_python(bench):
    (bench.root / "sales.csv").write_text("day,amount\n03/04/2026,200\n05/04/2026,47\n")
    await bench.play(ASK, [*FIRST, code(TOTAL)], verify="full")
    assert prompts(bench) == ["second"]


async def test_python_keeps_its_second_try(bench):
    result = await bench.play(ASK, [*FIRST, "No.", code("print(x)"), code(TOTAL)], verify="full")
    assert (result.verdict, prompts(bench)) == ("confirmed", ["query", "second", "second"])


@pytest.mark.parametrize(
    ("prints", "answer", "query", "verdict"),
    [
        ('rows[1]["region"], rows[1]["amount"]', "South, with 75.", f"{RANKING} DESC", "checked"),
        (
            '{r["region"]: r["amount"] for r in rows[1::2]}',
            "South has 75.",
            f"{RANKING} LIMIT 2",
            "confirmed",
        ),
        ('rows[3]["region"]', "East.", f"{RANKING} LIMIT 1", "confirmed"),
        (
            '{"most": rows[3]["region"], "least": rows[0]["region"]}',
            "East sold most and north least.",
            f"{RANKING} DESC LIMIT 1; {RANKING} LIMIT 1",
            "checked",
        ),
        ('{"over": rows[1]["amount"] > 99}', "No.", "SELECT MAX(amount) > 99 AS over FROM sales", "disputed"),
        (
            '{"n": rows[0]["amount"], "over": rows[1]["amount"] > 99}',
            "It is 120, and no.",
            "SELECT MAX(amount), MAX(amount) > 99 FROM sales",
            "checked",
        ),
    ],
    ids=[
        "a pick from a ranking",
        "both list all",
        "the one row",
        "swapped",
        "yes for no",
        "yes for no beside a figure",
    ],
)
async def test_a_query_confirms_only_what_it_singles_out(bench, prints, answer, query, verdict):
    first = code(f'rows = read_table("sales.csv")\nprint({prints})')
    replies = [first, respond(answer), sql(query), respond(answer)]
    assert (await bench.play("Look at sales.csv", replies, verify="full")).verdict == verdict
