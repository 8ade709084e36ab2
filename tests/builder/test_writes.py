import pytest

from adaptive_agent import DecisionStarted, Deny, Notice, Policy, TextEnded
from adaptive_agent.workspace import Workspace
from tests.builder.support import SALES, SORT, SORTED, call, code, respond


async def test_the_net_change_is_shown_once_then_committed_and_can_be_undone(bench):
    def approve(decision):
        assert bench.files() == ["sales.csv"]
        return True

    scratch = call("writeFile", path="scratch.txt", content="x")
    replies = [scratch, code(f'import os\nos.remove("scratch.txt")\n{SORT}'), respond("Saved 4 rows.")]
    result = await bench.play("Sort sales.csv into sorted.csv", replies, decide=approve)
    (asked,) = bench.of(DecisionStarted)
    assert [change.path for change in asked.request.changes] == ["sorted.csv"]
    assert (result.verdict, result.changes) == ("checked", asked.request.changes)
    assert (bench.root / "sorted.csv").read_text() == SORTED
    Workspace(bench.root).undo()
    assert bench.files() == ["sales.csv"]


async def test_a_later_call_sees_an_earlier_one_and_not_a_failed_one(bench):
    failing = code('open("lost.txt", "w").write("x")\n1/0')
    await bench.play("Sort", [code(SORT), failing, call("listFiles"), code("pass"), respond("Done")])
    assert "sorted.csv" in bench.told(3)
    assert "lost.txt" not in bench.told(3)


async def test_a_refusal_replaces_the_answer_and_the_model_hears_of_it(bench):
    agent = bench.agent([code(SORT), respond("Saved."), respond("No.")])
    result = await bench.turn(agent, "Sort sales.csv", session="a")
    assert "no file was written" in result.text
    assert [end.text for end in bench.of(TextEnded) if end.superseded] == ["Saved."]
    assert (result.attention[0].reason, result.changes, bench.files()) == ("denied", (), ["sales.csv"])
    await bench.turn(agent, "Did it work?", session="a")
    assert "no file was written" in bench.told(2)


async def test_a_refusal_with_a_reason_lets_the_model_go_on(bench):
    verdicts = iter([Deny("Call it ranked.csv"), True])
    replies = [
        code(SORT),
        respond("Saved."),
        code(SORT.replace("sorted.csv", "ranked.csv")),
        respond("Saved."),
    ]
    await bench.play("Sort sales.csv", replies, decide=lambda decision: next(verdicts))
    assert "Call it ranked.csv" in bench.told(2)
    assert bench.files() == ["ranked.csv", "sales.csv"]


@pytest.mark.parametrize(
    "escape", [call("writeFile", path="../out.csv", content="a"), code('open("../out.csv", "w").write("a")')]
)
async def test_a_write_outside_is_refused_even_when_all_is_allowed(bench, escape):
    run = {"policy": Policy(approvals="allow")}
    result = await bench.play("Save it above", [escape, respond("I may not.")], run=run)
    assert not (bench.root.parent / "out.csv").exists()
    assert ([one.reason for one in result.attention], result.verdict) == (["out_of_workspace"], "unchecked")
    assert bench.traced("policy_decision")[0]["policyReason"] == "out_of_workspace"
    assert "outside" in bench.of(Notice)[0].text


async def test_a_read_only_run_writes_nothing_and_asks_nothing(bench):
    run = {"policy": Policy(sandbox="read_only", approvals="allow")}
    result = await bench.play("Sort sales.csv", [code(SORT), respond("Saved.")], run=run)
    assert (bench.files(), bench.of(DecisionStarted), result.attention[0].reason) == (
        ["sales.csv"],
        [],
        "denied",
    )


async def test_an_edit_made_meanwhile_is_never_overwritten(bench):
    def edit_then_approve(decision):
        (bench.root / "sales.csv").write_text(SALES + "west,1\n")
        return True

    in_place = code(SORT.replace("sorted.csv", "sales.csv"))
    result = await bench.play("Sort sales.csv", [in_place, respond("Saved.")], decide=edit_then_approve)
    assert (bench.failure.reason, result.text) == ("conflict", "")
    assert (bench.root / "sales.csv").read_text() == SALES + "west,1\n"


async def test_secrets_and_skills_in_the_workspace_are_hidden(bench):
    (bench.root / ".env").write_text("KEY=canary")
    (bench.root / "skills").mkdir()
    (bench.root / "skills" / "notes.txt").write_text("canary")
    replies = [call("readFile", path=".env"), call("readFile", path="skills/notes.txt"), respond("No.")]
    await bench.play("Show .env and skills/notes.txt", replies, skills_dir=bench.root / "skills")
    assert "canary" not in str(bench.model.requests)
    assert "off limits" in bench.told(2)


@pytest.mark.parametrize("rows", [5, 30_000])
@pytest.mark.parametrize(
    ("old", "added", "passes"),
    [
        ("", "west,1,x\n", True),
        ("", "west,1,x,y,z\n", False),
        ("", 'west,1,"x\n', False),
        ("west,1,x", "west,2,y\n", False),
        ("short,1\n", "west,1,x\n", True),
        ("short,1\n", "short,2\n", False),
        ("short,1\n", "west,1,x,y,z\n", False),
    ],
)
async def test_an_edit_is_blamed_for_its_own_faults_only(bench, rows, old, added, passes):
    sound = "".join(f"north,{n},note\n" for n in range(rows))
    (bench.root / "log.csv").write_text(f"region,amount,note\n{sound}{old}")
    append = code(f"with open('log.csv', 'a') as file: file.write({added!r})")
    result = await bench.play("Add a row to log.csv.", [append, respond("Done."), respond("Done.")])
    assert [check.passed for check in result.checks if check.name == "outputs"] == [passes]
