from adaptive_agent import DecisionStarted, Deny, PlanEnded, PlanUpdated, Policy
from tests.builder.support import TOTAL, code, respond

DONE = {"action": "step_done"}
REVIEW = {"policy": Policy(plan_review=True)}


def plan(*titles):
    return {"action": "plan", "steps": [{"title": title, "check": "it prints"} for title in titles]}


async def test_an_open_step_keeps_the_model_from_finishing(bench):
    replies = [plan("Add", "Report"), code(TOTAL), DONE, respond("247"), DONE, respond("247")]
    result = await bench.play("Total of sales.csv", replies)
    assert "Step 2 of 2 is open" in bench.told(4)
    assert [[step.status for step in update.steps] for update in bench.of(PlanUpdated)] == [
        ["active", "pending"],
        ["done", "active"],
        ["done", "done"],
    ]
    assert result.verdict == "checked"


async def test_a_revision_keeps_what_is_done(bench):
    replies = [plan("Add", "Chart"), code(TOTAL), DONE, plan("Report"), DONE, respond("247")]
    await bench.play("Total of sales.csv", replies)
    assert [step.title for step in bench.of(PlanEnded)[0].steps] == ["Add", "Report"]


async def test_a_step_is_not_done_while_its_code_fails(bench):
    await bench.play("Total", [plan("Add"), code("1/0"), DONE, code(TOTAL), DONE, respond("247")])
    assert "not done" in bench.told(3)


async def test_under_review_nothing_runs_before_a_plan_is_approved(bench):
    verdicts = iter([Deny("Shorter"), True])
    replies = [code(TOTAL), plan("A", "B"), plan("Add"), code(TOTAL), DONE, respond("247")]
    await bench.play("Total", replies, run=REVIEW, decide=lambda decision: next(verdicts))
    assert "approved a plan" in bench.told(1)
    assert "Shorter" in bench.told(2)
    assert (len(bench.of(DecisionStarted)), len(bench.traced("tool_call"))) == (2, 1)


async def test_a_refused_plan_ends_the_turn(bench):
    result = await bench.play("Total", [plan("Add")], run=REVIEW)
    assert "not approved" in result.text
    assert result.attention[0].reason == "denied"
