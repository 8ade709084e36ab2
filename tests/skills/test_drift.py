"""A skill says when next month's file is not shaped like the one that it was saved on."""

import json

import pytest

from adaptive_agent.core.decisions import Allow, Deny
from adaptive_agent.sandbox import Sandbox
from adaptive_agent.skills import NotApproved, SkillFailed, SkillRunner
from adaptive_agent.skills.calling import run_tool
from adaptive_agent.workspace import Workspace

from .support import SORT, SORT_INPUT, command, earlier_skill, edit, returning, tool

PAID = "sum(row['amount'] for row in read_table(input['path']) if row['status'] == 'paid')"
PLAIN = """\
import csv
def run(input):
    return sum(float(row["amount"]) for row in csv.DictReader(open(input["path"])) if row["status"] == "paid")
"""


def invoices(*, start=1, regions=("north", "south"), count=24):
    rows = (
        f"{n},{regions[n // 2 % len(regions)]},{('paid', 'open')[n % 2]},"
        f"{n * 7 % 50 + 1},2024-{start:02}-{n + 1:02}\n"
        for n in range(count)
    )
    return "id,region,status,amount,day\n" + "".join(rows)


async def saved(library, workspace, spec, text):
    """As the builder saves it: with the tables that its approved call read."""
    (workspace / "january.csv").write_text(text)
    place = Workspace(workspace)
    async with Sandbox(place) as sandbox:
        with place.stage() as stage:
            ran = await run_tool(sandbox, stage, spec, {"path": "january.csv"})
    assert ran.error is None
    library.save(spec, tables=ran.execution.tables)
    return SkillRunner(library.root, workspace=workspace)


async def next_month(runner, text, **options):
    (runner.workspace.root / "february.csv").write_text(text)
    return await runner.run("paid", {"path": "february.csv"}, **options)


@pytest.mark.parametrize("spec", [returning("paid", PAID, path="string"), tool("paid", PLAIN, path="string")])
async def test_drift_is_named_and_an_ordinary_file_raises_nothing(library, workspace, spec):
    usual = invoices(start=2)
    async with await saved(library, workspace, spec, invoices()) as runner:
        for text in (
            invoices(start=2, regions=("north", "west", "east"), count=27),
            usual.replace(",8,", ",8.5,"),
            usual.replace("\n", ",x\n"),
            invoices(start=2, count=1),
        ):
            assert (await next_month(runner, text)).drift == ()
        for text, words in [
            (usual.replace("paid", "Paid", 1), "the column 'status' has 'Paid', a new spelling of 'paid'"),
            (usual.replace("paid", "settled", 3), "now has 'settled'; the code picks 'paid'"),
            (usual.replace("region", "area"), "the column 'region' is now called 'area'"),
            (usual.replace(",2024-02-", ",day "), "the column 'day' held dates and now holds text"),
        ]:
            result = await next_month(runner, text)
            [sentence] = result.drift
            assert (sentence.startswith("february.csv: "), words in sentence) == (True, True), sentence
            assert result.notes[0].startswith("This run is not confirmed")
        with pytest.raises(SkillFailed, match="the column 'amount' is now called 'total'"):
            await next_month(runner, usual.replace("amount", "total"))


async def test_the_command_names_drift_on_stderr_and_in_json(library, workspace):
    await saved(library, workspace, returning("paid", PAID, path="string"), invoices())
    (workspace / "february.csv").write_text(invoices().replace("amount,day", "amount,date"))
    arguments = "skills", "run", "paid", "--input", {"path": "february.csv"}
    short, whole = command(workspace.parent, *arguments), command(workspace.parent, *arguments, "--json")
    sentence = "february.csv: the column 'day' is now called 'date'."
    assert (short.returncode, sentence in short.stderr, "not confirmed" in short.stderr) == (0, True, True)
    assert json.loads(whole.stdout)["drift"] == [sentence]
    assert json.loads(whole.stdout)["value"] == json.loads(short.stdout) == 286


async def test_drift_is_shown_before_a_change_and_outlasts_an_edit_and_a_rollback(library, workspace):
    spec = returning("paid", "write_table('out.csv', read_table(input['path'])) and None", path="string")
    runner, asked = await saved(library, workspace, spec, invoices()), []
    edit(library, "paid", "out.csv", "paid.csv")
    library.approve(library.load("paid"))
    for _ in range(2):
        with pytest.raises(NotApproved, match="now called 'area'"):
            await next_month(runner, invoices().replace("region", "area"), approve=asked.append)
        library.rollback("paid", 1)
    assert ["now called 'area'" in permission.detail for permission in asked] == [True, True]


async def test_a_skill_keeps_the_overruling_of_the_reader(library, workspace):
    spec = returning("paid", "read_table(input['path'], dayfirst=False)[0]['day']", path="string")
    runner = await saved(library, workspace, spec, "day,n\n01/02/2024,1\n03/04/2024,2\n")
    result = await next_month(runner, "day,n\n05/06/2024,1\n07/08/2024,2\n")
    assert (result.value, result.notes, result.doubts) == ("2024-05-06", (), ())


async def test_a_released_skill_runs_with_no_drift_and_is_listed(library, workspace):
    earlier_skill(library, "paid", PLAIN)
    result = await next_month(SkillRunner(library.root, workspace=workspace), invoices())
    assert (result.value, result.drift, result.read) == (286, (), ("february.csv",))
    [summary] = library.summaries()
    assert (summary.name, summary.versions, summary.uses, summary.edited) == ("paid", (1,), 1, False)


async def test_a_front_end_answers_with_a_reply_and_hears_of_the_commit(library, workspace):
    library.save(SORT)
    runner, heard = SkillRunner(library.root, workspace=workspace), []
    with pytest.raises(NotApproved):
        await runner.run(SORT.name, SORT_INPUT, approve=lambda _: Deny(), applied=heard.append)
    result = await runner.run(SORT.name, SORT_INPUT, approve=lambda _: Allow(), applied=heard.append)
    assert (heard, [change.path for change in result.changes]) == ([result.changes], ["sorted.csv"])
