import asyncio
import json
from itertools import pairwise

import pytest

from adaptive_agent import (
    Builder,
    DecisionStarted,
    Policy,
    ReasoningDelta,
    TextDelta,
    TextEnded,
    ToolArgumentsDelta,
    ToolCalled,
    ToolEnded,
    Unsupported,
)
from adaptive_agent.models import Completion, ModelError, ToolCall
from tests.builder.support import BROKEN, SORT, TOTAL, TOTAL_TOOL, call, code, create, respond, update


async def test_code_runs_on_the_file_and_the_answer_is_checked(bench):
    result = await bench.play("Total of sales.csv?", [code(TOTAL), respond("It is 247.")])
    assert (result.text, result.verdict, result.usage.model_calls) == ("It is 247.", "checked", 2)
    assert "amount" in bench.told(0)
    assert bench.told(1) == "Result:\ntotal: 247"
    assert not bench.of(DecisionStarted)
    assert [path.name for path in bench.root.iterdir()] == ["sales.csv"]


async def test_each_request_begins_with_the_one_before(bench):
    agent = bench.agent(["nonsense", code("1/0"), code(TOTAL), respond("247"), respond("You are welcome.")])
    await bench.turn(agent, "Total of sales.csv?", session="a")
    await bench.turn(agent, "Thanks", session="a")
    assert len(bench.model.requests) == 5
    for earlier, later in pairwise(bench.model.requests):
        assert later[: len(earlier)] == earlier


async def test_text_reasoning_and_code_stream_in_pieces(bench):
    thought = Completion(text=json.dumps(respond("합계는 247 입니다 😀")), reasoning="Let me add them up.")
    replies = [create("total", TOTAL_TOOL), call("total", path="sales.csv"), thought]
    await bench.play("sales.csv의 합계", replies, chunk=3)
    texts = [delta.text for delta in bench.of(TextDelta)]
    assert "".join(texts) == "합계는 247 입니다 😀"
    assert min(len(texts), len(bench.of(ReasoningDelta)), len(bench.of(ToolArgumentsDelta))) > 5
    created = bench.of(ToolCalled)[0]
    assert json.loads(created.text) == created.arguments
    assert created.arguments["code"].strip() == TOTAL_TOOL.strip()


async def test_a_failed_tool_is_mended_and_run_again(bench):
    broken = TOTAL_TOOL.replace('"amount"', '"amout"')
    run_it = call("total", path="sales.csv")
    replies = [create("total", broken), run_it, run_it, update("total", TOTAL_TOOL), run_it, respond("247")]
    result = await bench.play("Total of sales.csv?", replies)
    assert result.verdict == "checked"
    assert "amout" in bench.told(2)
    assert "same code as before" in bench.told(3)
    assert bench.traced("tool_update") == [{"toolName": "total"}]


async def test_a_returned_error_is_a_failure_and_its_writes_are_dropped(bench):
    tool = 'def run(input):\n    open("half.txt", "w").write("x")\n    return {"error": "no such column"}'
    replies = [create("t", tool), call("t"), code(TOTAL), respond("247")]
    result = await bench.play("Total of sales.csv?", replies, decide=lambda decision: True)
    assert "no such column" in bench.told(2)
    assert (result.changes, bench.files()) == ((), ["sales.csv"])


async def test_a_reply_that_was_cut_off_never_runs(bench):
    cut = Completion(text=code(SORT), cut_off=True)
    result = await bench.play("Sort it", [cut, respond("I could not.")], decide=lambda decision: True)
    assert "cut off" in bench.told(1)
    assert (result.changes, bench.traced("tool_call")) == ((), [])


async def test_a_native_tool_call_is_the_action_of_that_name(bench):
    native = Completion(text="", tool_calls=(ToolCall("1", "runPython", {"code": TOTAL}),))
    result = await bench.play("Total of sales.csv?", [native, respond("247")])
    assert result.verdict == "checked"
    assert "runPython" in bench.model.requests[1][-2].content


@pytest.mark.parametrize(
    ("replies", "reason", "cause"),
    [
        (["blah"] * 4, "parse_failures", "no action"),
        ([code(f"{n}/0") for n in range(4)], "consecutive_failures", "ZeroDivisionError"),
        ([call("listFiles")] * 5, "no_progress", "sales.csv"),
        ([call("listFiles", glob=f"*{n}") for n in range(6)], "max_iterations", "6 steps"),
        ([ModelError("refused_key", "Bad key, says the provider")], "llm_error", "says the provider"),
    ],
)
async def test_a_loop_that_goes_nowhere_fails_with_its_cause(bench, replies, reason, cause):
    await bench.play("Do it", replies, max_iterations=6)
    assert bench.failure.reason == reason
    assert cause in str(bench.failure)
    assert not bench.model.replies


async def test_a_repeated_call_is_not_run_again_and_its_result_ends_the_turn(bench):
    append = 'open("log.txt", "a").write("x")\n' + TOTAL
    result = await bench.play("Total of sales.csv?", [code(append)] * 3, decide=lambda decision: True)
    assert result.text == "total: 247"
    assert (bench.root / "log.txt").read_text() == "x"


async def test_an_answered_question_continues_the_task(bench):
    ask = {"action": "ask_user", "question": "Which file?", "choices": ["sales.csv"]}
    result = await bench.play("Tidy", [ask, code(TOTAL), respond("247")], decide=lambda _: "Total sales.csv")
    assert bench.of(DecisionStarted)[0].request.choices == ("sales.csv",)
    assert "amount" in bench.told(1)
    assert (result.verdict, result.attention) == ("checked", ())


async def test_an_unanswered_question_ends_the_turn_and_the_next_goes_on(bench):
    agent = bench.agent([{"action": "ask_user", "question": "Which file?"}, code(TOTAL), respond("247")])
    result = await agent.run("Tidy", session="a")
    assert (result.text, result.attention[0].reason) == ("Which file?", "unanswered_question")
    assert (await agent.run("sales.csv", session="a")).text == "247"


async def test_a_question_is_held_back_only_while_an_import_is_unmended(bench):
    ask = {"action": "ask_user", "question": "Shall I go on?"}
    replies = [code("import no_such_package"), ask, code(TOTAL), ask, respond("247")]
    await bench.play("Total of sales.csv?", replies, decide=lambda decision: "yes")
    assert "no_such_package is not available" in bench.told(2)
    assert len(bench.of(DecisionStarted)) == 1


async def test_a_large_result_reaches_the_model_as_an_excerpt_that_says_so(bench):
    await bench.play("Go", [code('print("abc " * 10000)'), respond("Done")])
    assert len(bench.told(1)) < 7000
    assert "characters left out" in bench.told(1)


async def test_compaction_keeps_the_task_the_results_the_plan_and_the_tool_names(bench):
    plan = {"action": "plan", "steps": [{"title": "Add up", "check": "one total"}]}
    filler = [code(f'print("{word} " * 300)') for word in ("aa", "bb", "cc", "dd")]
    replies = [plan, create("my-total", TOTAL_TOOL), *filler, call("my-total", path="sales.csv")]
    replies += [{"action": "step_done"}, respond("247")]
    result = await bench.play("Total of sales.csv, please", replies, compaction_threshold=600)
    last = "\n".join(message.content for message in bench.model.requests[-1])
    assert all(
        kept in last for kept in ("in brief", "Total of sales.csv, please", "my-total", "Add up", "247")
    )
    assert "aa aa" not in last
    assert result.verdict == "checked"


async def test_a_full_context_is_compacted_and_tried_again(bench):
    filler = [code(f'print("{word} " * 1500)') for word in ("aa", "bb", "cc")]
    result = await bench.play("Go", [*filler, ModelError("overflow", "too long"), respond("Done")])
    sizes = [sum(len(message.content) for message in request) for request in bench.model.requests]
    assert result.text == "Done"
    assert sizes[-1] < sizes[-2]


async def test_guidance_is_heard_before_an_answer_is_accepted(bench):
    def answer_while_the_user_types(messages):
        run.guide("In French, please")
        return respond("Hello")

    async with bench.agent([answer_while_the_user_types, respond("Bonjour")]).start("Greet me") as run:
        assert (await run.result()).text == "Bonjour"
    assert "In French" in bench.told(1)


async def test_guidance_given_during_the_second_opinion_is_heard(bench):
    def check_while_the_user_types(messages):
        run.guide("In French, please")
        return code(TOTAL)

    replies = [code(TOTAL), respond("247"), check_while_the_user_types, respond("Voilà: 247"), code(TOTAL)]
    async with bench.agent(replies, verify="full").start("Total of sales.csv?") as run:
        assert (await run.result()).text == "Voilà: 247"


async def test_going_back_to_code_that_worked_mends_a_failure(bench):
    result = await bench.play("Total of sales.csv?", [code(TOTAL), code("1/0"), code(TOTAL), respond("247")])
    assert (bench.failure, result.verdict) == (None, "checked")


async def test_an_old_answer_does_not_commit_files_written_after_it(bench):
    replies = [respond("247"), code(f"{SORT}\n{TOTAL}"), *[BROKEN] * 4]
    await bench.play("Total of sales.csv?", replies, decide=lambda decision: True)
    assert (bench.failure.reason, bench.files()) == ("parse_failures", ["sales.csv"])


async def test_typed_output_is_asked_for_again_and_checked_before_any_write(bench):
    run = {"output_schema": {"type": "object", "required": ["total"]}}
    replies = [code(TOTAL), respond('{"total": NaN}'), respond('{"total": 247}')]
    assert (await bench.play("Total of sales.csv?", replies, run=run)).output == {"total": 247}
    await bench.play("Sort", [code(SORT), respond("Done"), respond("Done")], run=run, decide=lambda _: True)
    assert (bench.failure.reason, bench.files()) == ("invalid_output", ["sales.csv"])


async def test_cancelling_at_the_approval_writes_nothing_and_withdraws_the_answer(bench):
    async with bench.agent([code(SORT), respond("Saved.")]).start("Sort sales.csv") as run:
        async for event in run:
            bench.events.append(event)
            if isinstance(event, DecisionStarted):
                await run.cancel()
    assert bench.files() == ["sales.csv"]
    assert [end.superseded for end in bench.of(TextEnded)] == [True]
    assert bench.events[-1].result.text == ""


async def test_cancelling_stops_a_running_tool(bench):
    async with bench.agent([code("while True: pass")], tool_timeout=100).start("Spin") as run:
        async for event in run:
            bench.events.append(event)
            if isinstance(event, ToolCalled):
                await asyncio.wait_for(run.cancel(), 30)
    assert (bench.events[-1].status, bench.of(ToolEnded)[0].ok) == ("cancelled", False)


async def test_a_session_from_a_newer_release_is_refused(bench):
    agent = bench.agent([])
    async with agent.store.claim("a", "run") as lease:
        await lease.save("builder", {"version": 99})
    await bench.turn(agent, "Hello", session="a")
    assert "newer release" in str(bench.failure)


async def test_a_missing_workspace_is_named(bench):
    await bench.play("Hello", [], run={"workspace": bench.root / "nowhere"})
    assert bench.failure.reason == "workspace_missing"


def test_a_restriction_needs_the_sandbox(bench):
    with pytest.raises(Unsupported):
        bench.agent([], sandbox="off").start("Hello", policy=Policy(network=False))


@pytest.mark.parametrize("wrong", [{"verify": "ful"}, {"sandbox": "no"}, {"max_iterations": 0}])
def test_a_wrong_option_is_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        Builder(**wrong)
