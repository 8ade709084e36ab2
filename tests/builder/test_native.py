import asyncio
import json
from itertools import pairwise

import pytest

from adaptive_agent import (
    Agent,
    Budget,
    Builder,
    Image,
    Notice,
    TextDelta,
    TextEnded,
    Tool,
    ToolArgumentsDelta,
    ToolCalled,
    ToolEnded,
)
from adaptive_agent.models import Completion, ModelError, ToolCall, Traits
from adaptive_agent.testing import ScriptedModel
from tests.builder.support import SALES, SORT, TOTAL, TOTAL_TOOL, code, native, respond, two_contexts

ASK = "What is the total of sales.csv?"
NAMED = 'result(total=sum(r["amount"] for r in read_table("sales.csv")))'
HOSTED = Traits()
CHART = "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()"


async def test_several_calls_each_get_a_result_and_markdown_is_the_answer(bench):
    calls = native(("listFiles", {}), "1/0", ("nothing", {}), ("readFile", {}), NAMED, text="Let me look.")
    result = await bench.play(ASK, [calls, "The total is **{total}**."], traits=HOSTED, chunk=3)
    results = bench.model.requests[1][-5:]
    assert [(one.role, one.is_error) for one in results] == [
        ("tool", bad) for bad in (False, True, True, True, False)
    ]
    assert results[-1].content == "Result:\ntotal: 247"
    assert (result.text, result.verdict) == ("The total is **247**.", "checked")
    assert "".join(delta.text for delta in bench.of(TextDelta)) == "Let me look.The total is **247**."
    assert not any(end.superseded for end in bench.of(TextEnded))
    assert len(bench.of(ToolArgumentsDelta)) > 20
    assert all(
        json.loads(call.text) == call.arguments for call in bench.of(ToolCalled) if call.name == "runPython"
    )


@pytest.mark.parametrize(
    ("traits", "dialect", "is_native"),
    [
        (HOSTED, "auto", True),
        (Traits(local=True), "auto", False),
        (Traits(local=True), "native", True),
        (HOSTED, "text", False),
    ],
)
async def test_the_dialect_follows_the_model_unless_it_is_set(bench, traits, dialect, is_native):
    await bench.play("Hello", [respond("Hi")], traits=traits, dialect=dialect)
    assert ("runPython" in [tool.name for tool in bench.model.offered[0]]) == is_native


async def test_a_server_that_refuses_tools_gets_text_and_the_user_is_told(bench):
    replies = [ModelError("no_tools", "no"), code(NAMED), respond("247")]
    result = await bench.play(ASK, replies, traits=HOSTED)
    assert (result.text, [bool(tools) for tools in bench.model.offered]) == ("247", [True, False, False])
    assert "takes no tools" in bench.of(Notice)[0].text
    await bench.play(ASK, replies, traits=HOSTED, dialect="native")
    assert bench.failure.reason == "unsupported"


@pytest.mark.parametrize("reply", [code(NAMED), json.dumps({"action": "runPython", "code": NAMED})])
async def test_a_reply_that_is_only_a_text_action_is_understood(bench, reply):
    assert (await bench.play(ASK, [reply, "{total}"], traits=HOSTED)).text == "247"


@pytest.mark.parametrize(
    "answer", [f"You could run:\n{code(SORT)}", '{"total": "unknown"}', "```sql\nSELECT a\n```"]
)
async def test_an_answer_that_holds_code_or_json_is_not_run(bench, answer):
    result = await bench.play("How would I sort it?", [answer], traits=HOSTED)
    assert (result.text, bench.traced("tool_call")) == (answer, [])


async def test_a_call_that_is_cut_off_or_unreadable_is_not_run(bench):
    cut = Completion(text="", tool_calls=native(SORT).tool_calls, cut_off=True)
    unreadable = Completion(text="", tool_calls=(ToolCall("x", "runPython", {}, "bad JSON"),))
    result = await bench.play("Sort", [cut, unreadable, "I could not."], traits=HOSTED, decide=lambda _: True)
    assert ("cut off" in bench.told(1), "bad JSON" in bench.told(2)) == (True, True)
    assert (result.changes, [end.ok for end in bench.of(ToolEnded)]) == ((), [False, False])


async def test_a_refusal_ends_the_turn_in_the_providers_words(bench):
    await bench.play(ASK, [Completion(text="", refusal="Not this.", cut_off=True)], traits=HOSTED)
    assert (bench.failure.reason, "Not this." in str(bench.failure)) == ("refused", True)


async def test_an_unanswered_question_leaves_no_call_without_a_result(bench):
    calls = native(NAMED, ("ask_user", {"question": "Which year?"}), SORT)
    agent = bench.agent([calls, "It is {total}."], traits=HOSTED)
    assert (await agent.run(ASK, session="a")).text == "Which year?"
    assert (await agent.run("Any", session="a")).text.startswith("It is")
    assert [one.role for one in bench.model.requests[1][-4:]] == ["tool", "tool", "tool", "user"]


async def test_reasoning_state_and_earlier_messages_go_back_unchanged(bench):
    signed = Completion(text="", tool_calls=native(NAMED).tool_calls, echo={"signature": "abc"})
    agent = bench.agent([signed, "{total}", "As I said, {total}."], traits=HOSTED)
    await bench.turn(agent, ASK, session="a")
    assert (await bench.turn(agent, "Again?", session="a")).text == "As I said, 247."
    assert bench.model.requests[2][2].echo == {"signature": "abc"}
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(bench.model.requests))


async def test_a_session_goes_on_with_a_model_that_takes_no_tools(bench):
    first = bench.agent([native(NAMED, "print(1)"), "{total}"], traits=HOSTED)
    await first.run(ASK, session="a")
    model = ScriptedModel([respond("Welcome.")])
    await Agent(Builder(model), workspace=bench.root, store=first.store).run("Thanks", session="a")
    assert not any(one.tool_calls or one.role == "tool" for one in model.requests[0])
    assert "total: 247" in model.requests[0][-3].content


@pytest.mark.parametrize(("window", "is_compacted"), [(4000, True), (200_000, False)])
async def test_compaction_follows_the_window_and_keeps_calls_with_their_results(bench, window, is_compacted):
    filler = [native(*(f'print("{word}{n} " * 5000)' for n in "xy")) for word in "abcdef"]
    result = await bench.play("Go", [*filler, "Done"], traits=Traits(context_window=window))
    assert result.text == "Done"  # the scripted model refuses a call that lacks its result
    assert ("in brief" in bench.model.requests[-1][1].content) == is_compacted


@pytest.mark.parametrize("takes_images", [True, False])
async def test_a_chart_reaches_the_user_and_a_model_that_takes_images(bench, takes_images):
    result = await bench.play("Draw", [native(CHART), "Here."], traits=Traits(images=takes_images))
    assert result.images[0].data.startswith(b"\x89PNG")
    assert bench.model.requests[1][-1].images == result.images * takes_images


async def test_an_image_in_a_prompt_is_refused_by_a_model_that_takes_none(bench):
    image = Image(b"\x89PNG\r\n\x1a\n")
    await bench.play("Look", ["Seen."], traits=Traits(images=True), run={"images": [image]})
    assert bench.model.requests[0][-1].images == (image,)
    await bench.play("Look", ["Seen."], traits=HOSTED, run={"images": [image]})
    assert bench.failure.reason == "unsupported"


async def test_the_model_sees_warnings_and_a_last_expression(bench):
    await bench.play(
        "Go", [native('import warnings\nwarnings.warn("careful")\n6 * 7'), "Done"], traits=HOSTED
    )
    assert bench.told(1).startswith("Result:\n42\nWarnings:")
    assert "careful" in bench.told(1)


async def test_a_host_tool_is_offered_by_name_and_a_made_tool_is_saved(bench):
    def rate(currency: str) -> float:
        """The exchange rate."""
        return 1.25

    made = {"name": "Sum_It", "description": "Sums", "code": TOTAL_TOOL}
    calls = native(
        ("rate", {"currency": "EUR"}),
        ("create_tool", made),
        ("call_tool", {"name": "sum-it", "input": {"path": "sales.csv"}}),
    )
    run = {"tools": [Tool.of(rate, needs_approval=False)], "instructions": "Be brief."}
    result = await bench.play(ASK, [calls, "{total}"], traits=HOSTED, run=run, decide=lambda _: True)
    assert (bench.model.offered[0][-1].name, bench.model.requests[1][-3].content) == ("rate", "Result:\n1.25")
    assert bench.model.requests[0][0].content.endswith("Be brief.")
    assert (result.text, (bench.skills / "sum-it").is_dir()) == ("247", True)


async def test_fresh_code_does_not_make_an_edit_twice(bench):
    scale = 'write_table("sales.csv", [r | {{"amount": r["amount"] * {}}} for r in read_table("sales.csv")])'
    replies = [
        native(scale.format(3)),
        native(("runPython", {"code": scale.format(2), "fresh": True})),
        "Done.",
    ]
    result = await bench.play("Double sales.csv", replies, traits=HOSTED, decide=lambda _: True)
    assert "north,240\n" in (bench.root / "sales.csv").read_text()
    assert [program.code for program in result.programs] == [scale.format(2)]


async def test_a_budget_of_steps_stops_before_the_call_that_would_pass_it(bench):
    await bench.play(ASK, [native(TOTAL), native(NAMED), "x"], traits=HOSTED, run={"budget": Budget(steps=2)})
    assert (bench.failure.reason, len(bench.model.requests)) == ("budget", 2)


async def test_the_second_program_is_written_beside_the_answer(bench):
    asked = asyncio.Event()

    async def answer(messages):
        await asked.wait()
        return "{total}"

    def second(messages):
        asked.set()
        return native(NAMED)

    other = ScriptedModel([second], traits=HOSTED)
    result = await bench.play(ASK, [native(NAMED), answer], traits=HOSTED, verify="full", second_model=other)
    assert (result.verdict, result.usage.model_calls) == ("confirmed", 3)
    assert "total (a number)" in other.requests[0][-1].content
    assert "247" not in str(other.requests)


async def test_a_second_program_that_is_still_being_written_ends_with_the_turn(bench):
    began, stopped = asyncio.Event(), asyncio.Event()

    async def never(messages):
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    async def fail(messages):
        await began.wait()
        return ModelError("provider", "down")

    other = ScriptedModel([never], traits=HOSTED)
    await bench.play(ASK, [native(NAMED), fail], traits=HOSTED, verify="full", second_model=other)
    assert (bench.failure.reason, stopped.is_set()) == ("llm_error", True)


async def test_an_input_that_changes_during_the_approval_is_read_again(bench):
    def edit_once(decision):
        (bench.root / "sales.csv").write_text(SALES + "west,1\n") if not asked else None
        asked.append(decision.request.action)
        return True

    asked, program = [], f"{SORT}\n{NAMED}"
    replies = two_contexts([native(program), "Sorted; {total} in all."], [native(program)])
    result = await bench.play("Sort sales.csv", replies, traits=HOSTED, verify="full", decide=edit_once)
    assert asked == ["write_file", "rerun", "write_file"]
    assert (result.text, result.verdict) == ("Sorted; 248 in all.", "confirmed")
    assert "west,1" in (bench.root / "sorted.csv").read_text()


async def test_compaction_sends_no_call_without_its_signed_thinking(bench):
    calls = (native(f'print("{word} " * 5000)').tool_calls for word in "abcdefgh")
    signed = [Completion(text="", tool_calls=one, echo={"signature": "abc"}) for one in calls]
    await bench.play("Go", [*signed, "Done"], traits=Traits(context_window=2000))
    assert all(one.echo for request in bench.model.requests for one in request if one.tool_calls)
    assert any("You called runPython" in request[1].content for request in bench.model.requests)
