"""The verdict cases in the shared folder: as they stand in both dialects, and ported to result()."""

import json
import shutil

import pytest

from adaptive_agent import DecisionStarted, Policy
from adaptive_agent.models import Traits
from tests.builder.support import native, two_contexts
from tests.conftest import SHARED

CASES = SHARED / "cases" / "verdicts"
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared")]

EXPECTED = {
    "00": "confirmed",
    "01": "checked",
    "02": "confirmed",
    "03": "disputed",
    "04": "checked",
    "05": "confirmed",
    "06": "checked",
    "07": "checked",
    "08": "confirmed",
    "09": "disputed",
    "10": "disputed",
    "11": "checked",
    "12": "disputed",
    "13": "confirmed",
    "14": "confirmed",
    "15": "disputed",
}
TOTALS = 't = {}\nfor r in read_table("sales.csv"): t[r["region"]] = t.get(r["region"], 0) + r["amount"]\n'
GROUPED = 't = read_frame("sales.csv").groupby("region").amount.sum()\n'
AMOUNTS = 'import statistics as s\na = [r["amount"] for r in read_table("sales.csv")]\n'
REPS = 'rows = read_table("reps.csv")\ntop = max(rows, key=lambda r: r["deals"])\n'
TIED = REPS + 'result(rep=[r["rep"] for r in rows if r["deals"] == top["deals"]], deals=top["deals"])'
LONDON = 'result(total=sum(r["sales"] for r in read_table("shops.csv") if r["city"]{} == "London"))'
HOURS = 'result(hours=read_frame("time.csv").groupby("team", dropna={}).hours.sum())'
FEE = TOTALS + 'result(commission=sum(n * (.07 if k == "East" else .04) for k, n in t.items()))'
T_VALUE = AMOUNTS + "result(t=s.mean(a) / s.stdev(a) * len(a) ** .5)"
AOV = 'aov = {r["store"]: r["aov"] for r in read_table("stores.csv")[:2]}\n'
# The first program, the answer, the second program and the verdict.
PORTED = [
    ("00", TOTALS + "result(by_region=t)", "{by_region}.", GROUPED + "result(by_region=t)", "confirmed"),
    (
        "01",
        TOTALS + "result(by_region=t, all=sum(t.values()))",
        "{by_region}; {all} in all.",
        GROUPED + "result(by_region=t)",
        "checked",
    ),
    (
        "02",
        TOTALS + "k = max(t, key=t.get)\nresult(region=k, total=t[k])",
        "{region}, with {total}.",
        GROUPED + "result(region=t.idxmax(), total=t.max())",
        "confirmed",
    ),
    (
        "06",
        AMOUNTS + "result(mean=s.mean(a), above=s.mean(a) > 150, largest=max(a))",
        "Yes. The mean is {mean}, and the largest sale is {largest}.",
        AMOUNTS + "result(mean=sum(a) / len(a), above=sum(a) / len(a) > 150)",
        "checked",
    ),
    ("07", FEE, "The commission is {commission:.2f}.", FEE, "confirmed"),
    ("08", T_VALUE, "Yes: t = {t:.2f}, so the 95% interval excludes zero.", T_VALUE, "confirmed"),
    ("09", REPS + 'result(rep=top["rep"], deals=top["deals"])', "{rep}, with {deals}.", TIED, "disputed"),
    ("10", REPS + 'result(rep=top["rep"])', "{rep} closed the most deals.", TIED, "disputed"),
    ("11", LONDON.format(""), "{total}", LONDON.format(""), "checked"),
    ("11", LONDON.format(".strip().title()"), "347", LONDON.format(".title().strip()"), "confirmed"),
    ("12", HOURS.format(True), "{hours}", HOURS.format(False), "disputed"),
    (
        "13",
        TOTALS + "result(by_region=t)",
        "East leads with **310**, then South (297) and North (205).",
        GROUPED + "result(by_region=t)",
        "confirmed",
    ),
    (
        "15",
        AOV + "result(aov=aov, higher=min(aov, key=aov.get))",
        "{higher} has the higher aov.",
        AOV + "result(aov=aov, higher=max(aov, key=aov.get))",
        "disputed",
    ),
]


def load(bench, number):
    (folder,) = CASES.glob(f"{number}-*")
    (bench.root / "sales.csv").unlink()
    shutil.copytree(folder / "input", bench.root, dirs_exist_ok=True)
    return json.loads((folder / "case.json").read_text())


async def play(bench, number, traits=None):
    case = load(bench, number)
    replies = two_contexts(case["main"], case.get("sql") or case["python"])
    run = {"policy": Policy(approvals="allow")}
    return await bench.play(case["request"], replies, verify="full", traits=traits, run=run)


@pytest.mark.parametrize("traits", [None, Traits()], ids=["text", "native"])
@pytest.mark.parametrize("number", EXPECTED)
async def test_a_case_as_it_stands(bench, number, traits):
    result = await play(bench, number, traits)
    assert (bench.failure, result.verdict) == (None, EXPECTED[number]), result.checks
    said, statuses = str(result.checks), {value.name: value.status for value in result.values}
    match number:
        case "01":
            assert statuses == dict.fromkeys(["North", "South", "East"], "confirmed") | {"all": "checked"}
        case "03":
            assert bench.of(DecisionStarted)[0].request.needs_person
            assert (result.changes, "Prices" in said) == ((), True)
        case "04" | "05":
            assert len(result.changes) == 1
        case "07":
            rule = (bench.root / "rules.md").read_text().strip()
            assert any(rule in request[-1].content for request in bench.model.requests[3:])
        case "11":
            assert "london" in said
        case "12":
            assert "57" in said
        case "14":
            assert "starts afresh" in bench.told(2)


@pytest.mark.parametrize(
    ("number", "first", "answer", "second", "verdict"), PORTED, ids=[one[0] for one in PORTED]
)
async def test_a_case_with_named_values(bench, number, first, answer, second, verdict):
    replies = two_contexts([native(first), answer], [native(second)])
    result = await bench.play(load(bench, number)["request"], replies, verify="full", traits=Traits())
    assert (bench.failure, result.verdict) == (None, verdict), result.checks


@pytest.mark.parametrize("number", ["03", "04", "05"])
async def test_a_case_that_writes_with_a_named_count(bench, number):
    case, count = load(bench, number), '\nresult(files=len(__import__("os").listdir()))'
    first, second = (
        replies[0].strip("`").removeprefix("python") + count for replies in (case["main"], case["python"])
    )
    replies = two_contexts([native(first), case["main"][-1]], [native(second)])
    result = await bench.play(case["request"], replies, verify="full", traits=Traits(), decide=lambda _: True)
    assert result.verdict == EXPECTED[number]
