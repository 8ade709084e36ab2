"""Turns that look right at a glance: two programs nearly agree, or the answer says more than they found."""

import pytest

from adaptive_agent import Policy
from adaptive_agent.builder.answers.citations import Filled, fill
from adaptive_agent.builder.answers.reading import Given, read_answer
from adaptive_agent.builder.verify.compare import Codes, compare
from adaptive_agent.models import Traits
from tests.builder.support import SALES, SORT, native, two_contexts

LOAD = 'import os\nrows = read_table("sales.csv")\nt = sum(r["amount"] for r in rows)\n'
RANKED = 'result(x=sorted(rows, key=lambda r: {}r["amount"]))'
COUNTED = 'result(total=t, regions=len({r["region"] for r in rows}))'
BY_REGION = 'result(x={r["region"]: r["amount"] for r in rows})'
YES = {"policy": Policy(approvals="allow")}


def write(text, path="out.csv"):
    return f"open({path!r}, 'w').write({text!r})\n"


async def play(bench, first, second, answer, **options):
    replies = two_contexts([native(LOAD + first), answer], [native(LOAD + (second or first))])
    return await bench.play("Go through sales.csv", replies, traits=Traits(), verify="full", **options)


@pytest.mark.parametrize(
    ("first", "second", "answer", "verdict"),
    [
        ('result(total=t, winner="south")', "result(total=t)", "{winner} won, of {total}.", "checked"),
        ("result(rate=1 / t)", "result(rate=t * 0.0)", "It is {rate:.2%}.", "checked"),
        ("result(x=t / 10)", 'result(x=f"{t / 10:.2f}")', "It is {x}.", "confirmed"),
        ("result(x=t / 10)", 'result(x=f"{t / 20:.2f}")', "It is {x}.", "disputed"),
        ("result(x=t)", 'result(x=f"{t:05}")', "It is {x}.", "checked"),
        ("result(total=t)", "", "total: 247, risk_level: high", "checked"),
        ("result(total=t)", "", "total[247] / risk_level[high]", "checked"),
        ('result(total=t, risk=t and "high")', "", "total: 247, risk_level: high", "confirmed"),
        ("result(total=t, is_high=t > 9)", "", "total: 247, is_high: yes", "confirmed"),
        ("result(x=t)  # not random_sales.csv", "result(x=t + 1)", "It is {x}.", "disputed"),
        ("result(x=t * 10**9)", "result(x=str(t * 10**9 + 1))", "It is {x}.", "disputed"),
        ("result(p=t * 1e-30)", "result(p=t * 1e-16)", "It is {p}.", "checked"),
        ("result(total=t)", "", "It is 247.\n```\nnorth 999\n```", "checked"),
        ("result(total=t)", "", "It is 247.\n```python\nrows[:999]\n```", "confirmed"),
        (RANKED.format(""), RANKED.format("-"), "It is {x[0].region}.", "checked"),
        (RANKED.format("-"), RANKED.format("-"), "It is {x[0].region}.", "confirmed"),
        (BY_REGION, "", "East is the top region, with 19.", "checked"),
        (BY_REGION, "", "South sold best, with 75.", "confirmed"),
        ('result(x={"west": t})', 'result(x={rows[0]["region"]: t})', "{x}", "checked"),
        ('result(x={"Unknown": t})', "result(x={None: t})", "{x}", "confirmed"),
        ('result(x=t and "March")', 'result(x=t and "2024-03")', "{x}", "checked"),
        ("result(x=[len(rows) - 1])", 'result(x=[rows[0]["region"]])', "It is west.", "disputed"),
        ("result(x=[len(rows) - 1])", 'result(x=[rows[0]["region"]])', "It is North.", "checked"),
        ("result(x=len(rows) - 1)", 'result(x=t and "2024-03")', "It is March.", "checked"),
        (COUNTED, "", "It is 247, over five regions.", "checked"),
        (COUNTED, "", "It is 247, over three regions.", "confirmed"),
        ("result(total=t)", "", "It is {total}, or {total.net}.", "checked"),
        ("result(total=t)", "", "It is {total}, or {total:$,.2f}.", "checked"),
        ("result(total=t)", "", "It is {total:.2}.", "confirmed"),
        ("result(x=t**200, y=t / 3)", "result(x=t / 2, y=t / 3)", "It is {x:,.2f} and {y}.", "checked"),
        ("result(total=t)", "", '{"action": "reorder", "total": 247}', "confirmed"),
    ],
)
async def test_an_answer_is_confirmed_only_as_far_as_both_programs_go(bench, first, second, answer, verdict):
    assert (await play(bench, first, second, answer)).verdict == verdict


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ('os.remove("a.tmp")', 'os.remove("a.tmp"); os.remove("b.tmp")', "disputed"),
        ('os.remove("a.jpg")', 'os.remove("b.jpg")', "disputed"),
        ('os.remove("a.jpg")', "", "confirmed"),
        (
            'os.rename("a.tmp", "1.tmp"); os.rename("b.tmp", "2.tmp")',
            'os.rename("a.tmp", "2.tmp"); os.rename("b.tmp", "1.tmp")',
            "disputed",
        ),
        (write(SALES), write(SALES) + write(SALES, "more.csv"), "checked"),
        (write(SALES), write(SALES) + write("x", "scratch.log"), "confirmed"),
        (write("a,on\nn,25/01/2024\n"), write("a,on\nn,2024-01-25\n"), "checked"),
        (write("a,b\nn,$1\ns,$2\n"), write("a,b\nn,1\ns,2\n"), "checked"),
        (write("a,b\nn,1.50\ns,2.00\n"), write("a,b\nn,1.5\ns,2\n"), "confirmed"),
        *(
            (
                write(SALES.replace(old, one), "sales.csv"),
                write(SALES.replace(old, two), "sales.csv"),
                "checked",
            )
            for old, one, two in [("amount", "sum", "total"), ("east", " west", "west")]
        ),
        (
            'write_table("sales.csv", [r | {"region": "West"} for r in rows])',
            'write_table("sales.csv", [r | {"region": "WEST"} for r in rows])',
            "checked",
        ),
    ],
)
async def test_a_change_is_confirmed_only_if_both_programs_make_it(bench, first, second, verdict):
    for name in ("a.tmp", "b.tmp", "a.jpg", "b.jpg"):
        (bench.root / name).write_text(name)
    assert (await play(bench, first, second, "Done.", run=YES)).verdict == verdict


async def test_the_second_value_copied_by_way_of_a_variable_ends_no_dispute(bench):
    first = [native(f"{LOAD}result(x=t)"), "{x}", native(f"{LOAD}n = 248\nresult(x=n)"), "{x}"]
    replies = two_contexts(first, [native(f"{LOAD}result(x=t + 1)")])
    result = await bench.play("Sum sales.csv", replies, traits=Traits(), verify="full")
    assert (result.verdict, result.text) == ("disputed", "247")


async def test_an_early_second_program_is_written_again_once_another_input_is_read(bench):
    (bench.root / "returns.csv").write_text("region,amount\nnorth,7\n")
    gross, net = f"{LOAD}result(x=t)", f'{LOAD}result(x=t - read_table("returns.csv")[0]["amount"])'
    first = [native(gross), native(net), "{x}"]

    def reply(messages):
        if not messages[0].content.startswith("Another analyst"):
            return first.pop(0) if len(first) > 1 else first[0]
        return native(net if "returns.csv" in messages[1].content else gross)

    result = await bench.play("Net sales.csv", [reply] * 9, traits=Traits(), verify="full")
    assert (result.verdict, result.text) == ("confirmed", "240")


@pytest.mark.parametrize("lets_go", [True, False])
async def test_a_person_may_save_what_was_made_from_an_input_that_keeps_growing(bench, lets_go):
    def grow(decision):
        asked.append((decision.request.action, decision.request.needs_person))
        (bench.root / "sales.csv").write_text(SALES + "west,1\n" * len(asked))
        return lets_go or len(asked) < 4

    asked = []
    await play(bench, SORT, "", "Sorted.", decide=grow)
    assert asked[1:] == [("rerun", False), ("write_file", False), ("outdated_input", True)]
    assert ("sorted.csv" in bench.files(), bench.failure is None) == (lets_go, lets_go)


def test_a_long_typed_table_is_read_cell_by_cell():
    rows = [{"id": f"shop c{n}", "sold": n + 1000, "kept": n + 5000} for n in range(300)]
    text = fill("{rows}", {"rows": rows[:100]}).text.replace("| 1050 |", "| 1051 |")
    (caution,) = read_answer(Filled(text), {"rows": rows}, Given()).cautions
    assert caution == "1051 belongs to shop c51, but stands beside shop c50."


def test_large_nested_mappings_with_no_label_in_common_differ():
    first, second = (
        {f"{mark}{n}": {f"{mark}{k}": n * k + shift for k in range(30)} for n in range(100)}
        for mark, shift in (("a", 0), ("b", 7))
    )
    assert len(compare(first, second, Codes("", "")).differences) == 200
