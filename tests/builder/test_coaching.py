import pytest

from tests.builder.support import TOTAL, code, respond

ASK = "What is the total of sales.csv?"
MEND = "(Reply with only the mended ```python block.)"
WRONG_COLUMN = code('result(total=read_frame("sales.csv")["price"].sum())')


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (WRONG_COLUMN, "The columns are 'region', 'amount'"),
        (code('read_frame("sales.csv")["amount"].levene()'), "are functions of scipy.stats."),
        (code('read_table("sales.csv")\n{}["amount"]'), "KeyError: 'amount'"),
    ],
)
async def test_a_slip_gets_its_remedy_and_a_call_for_code(bench, reply, remedy):
    await bench.play(ASK, [reply, code(TOTAL), respond("247")])
    assert bench.told(1).endswith(f"{remedy}\n{MEND}")


@pytest.mark.parametrize("source", ['read_table("gone.csv")', 'open("gone.txt")', 'open("../out.txt", "w")'])
async def test_what_is_absent_or_refused_is_not_to_be_mended(bench, source):
    await bench.play(ASK, [code(source), code(TOTAL), respond("247")])
    assert "Error" in bench.told(1)
    assert MEND not in bench.told(1)


async def test_a_model_that_resends_a_failed_program_is_shown_only_its_fault(bench):
    result = await bench.play(ASK, [WRONG_COLUMN, WRONG_COLUMN, code(TOTAL), respond("247")])
    first, again, afresh, _ = bench.model.requests
    assert again[-2].content == WRONG_COLUMN
    assert afresh[:-1] == first[:-1]
    assert afresh[-1].content.removeprefix(first[-1].content).split("\n")[2:-1] == [
        "A first program failed:",
        "KeyError: 'price'",
        "The columns are 'region', 'amount'",
    ]
    assert result.text == "247"


async def test_a_model_that_tries_something_else_keeps_its_history(bench):
    await bench.play(ASK, [WRONG_COLUMN, code("1 / 0"), code(TOTAL), respond("247")])
    assert bench.model.requests[2][-4].content == WRONG_COLUMN


async def test_a_doubt_about_a_column_that_the_code_does_not_name_is_not_raised_with_a_small_model(bench):
    (bench.root / "pay.csv").write_text("team,pay\nOps,1\nops,2\nOps,3\nLegal,4\nLegal,5\n")
    whole = 'result(most=read_frame("pay.csv").describe().iloc[-1, 0])'
    await bench.play("The most in pay.csv?", [code(whole), respond("{most}")])
    assert bench.told(1) == "Result:\nmost: 5.0"
