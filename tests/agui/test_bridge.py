import asyncio
import json

import pytest
from msgspec import Struct

import adaptive_agent as a
from adaptive_agent import agui
from adaptive_agent.agui.marks import Mark
from adaptive_agent.agui.stream import FrameSource
from adaptive_agent.testing import ScriptedDriver

from .judge import Thread

WRITE = a.Permission("write_file", "Save out.csv?", changes=(a.Change(path="out.csv", kind="created"),))
DONE = a.RunEnded("completed", a.Result())


def fed(*events, **options):
    bridge = agui.Bridge("run-1", **options)
    frames = [frame for event in events for frame in bridge.feed(event)]
    return frames, Thread().read(frames)


def kinds(frames):
    return [frame["type"] for frame in frames]


async def played(*cues, capabilities=None, **options):
    driver = ScriptedDriver(cues, **({"capabilities": capabilities} if capabilities else {}))
    async with a.Agent(driver, stream=True).start("Go", **options) as run:
        frames = [frame async for frame in agui.events(run)]
    return frames, Thread().read(frames)


async def test_a_plain_answer_is_the_guides_sequence():
    frames, thread = await played(a.TextDelta("t", "Hel"), a.TextDelta("t", "lo"), session="ns/thread")
    content = ["TEXT_MESSAGE_CONTENT"] * 2
    assert kinds(frames) == [
        "RUN_STARTED",
        "TEXT_MESSAGE_START",
        *content,
        "TEXT_MESSAGE_END",
        "RUN_FINISHED",
    ]
    assert (thread.text, frames[0]["threadId"], frames[-1]["result"]["text"]) == (
        "Hello",
        "ns/thread",
        "Hello",
    )


def test_missing_starts_and_ends_are_supplied():
    _, thread = fed(
        a.TextDelta("t", "Hi"), a.ToolArgumentsDelta("c", "{}"), a.ReasoningDelta("r", "hm"), DONE
    )
    assert list(thread.texts.values()) == ["Hi", "{}", "hm"]


def test_nothing_follows_the_terminal_event():
    frames, _ = fed(DONE, a.TextDelta("t", "late"), DONE)
    assert kinds(frames) == ["RUN_STARTED", "RUN_FINISHED"]


def test_a_source_that_breaks_off_ends_in_an_error():
    bridge = agui.Bridge("run-1")
    frames = (
        bridge.feed(a.TextDelta("t", "Hi")) + bridge.fail("lost", "Gone.") + bridge.fail("lost", "Again.")
    )
    assert Thread().read(frames).text == "Hi"
    assert frames[-1] == {"type": "RUN_ERROR", "code": "lost", "message": "Gone."}


async def test_two_runs_of_a_thread_share_no_id():
    thread = Thread()
    for _ in range(2):
        thread.read((await played(a.TextEnded("t", "Hi"), a.ToolEnded("c")))[0])
    assert thread.text == "HiHi"


async def test_a_failure_is_a_run_error_with_its_usage():
    async def spend(turn):
        turn.usage = a.Usage(input_tokens=10, output_tokens=4, cached_tokens=3, reasoning_tokens=1)

    frames, _ = await played(spend, a.TextDelta("t", "Hal"), a.DriverError("provider_error", "No credit."))
    assert (frames[-1]["code"], frames[-1]["message"]) == ("provider_error", "No credit.")
    assert frames[-1]["usage"] == [
        {
            "inputTokens": 10,
            "outputTokens": 4,
            "totalTokens": 14,
            "cachedInputTokens": 3,
            "reasoningTokens": 1,
        }
    ]


def test_unknown_events_pass_as_custom():
    class Future(Struct, tag="from_the_future"):
        seq: int
        size: float

    frames, _ = fed(a.Raw("codex", {"method": "new", "x": float("nan")}), Future(2, 1.5), DONE)
    assert [(frame["name"], frame["value"]) for frame in frames[1:-1]] == [
        ("raw", {"source": "codex", "message": {"method": "new", "x": None}}),
        ("from_the_future", {"size": 1.5}),
    ]


async def test_a_driver_without_a_capability_degrades():
    cues = a.ReasoningDelta("r", "hm"), a.ToolArgumentsDelta("c", '{"a"'), a.ToolArgumentsDelta("c", ":1}")
    frames, _ = await played(*cues, capabilities=a.Capabilities())
    assert not [kind for kind in kinds(frames) if kind.startswith("REASONING")]
    assert [frame["delta"] for frame in frames if frame["type"] == "TOOL_CALL_ARGS"] == ['{"a":1}']


async def test_command_output_is_never_sent_as_arguments():
    frames, thread = await played(
        a.ToolCalled("c", "sh", {"x": 1}), a.ToolOutputDelta("c", "out"), a.ToolEnded("c")
    )
    assert (thread.joined("TOOL_CALL"), list(thread.results.values())) == ('{"x":1}', ["out"])
    assert [frame["value"]["text"] for frame in frames if frame["type"] == "CUSTOM"] == ["out"]


async def test_replaced_text_is_marked():
    _, thread = await played(a.TextEnded("t", "41", superseded=True), a.TextEnded("u", "42"))
    assert [text for (_, name), text in thread.texts.items() if name not in thread.superseded] == ["42"]


async def test_an_answer_that_never_streamed_is_shown_once():
    assert (await played(a.Outcome(text="Done.")))[1].text == "Done."
    assert (await played(a.TextEnded("t", "Done.\n"), a.Outcome(text="Done.")))[1].text == "Done.\n"


async def test_plans_previews_and_verdicts_reach_the_client():
    frames, thread = await played(
        a.PlanUpdated("p", (a.Step("Read"),)),
        WRITE,
        a.Outcome(verdict="disputed", checks=(a.Check("second program", False, "41, not 42"),)),
        policy=a.Policy(approvals="allow"),
    )
    shown = {frame["activityType"]: frame["content"] for frame in frames if "activityType" in frame}
    assert shown["plan"]["steps"][0]["title"] == "Read"
    assert (shown["result"]["verdict"], shown["result"]["checks"][0]["detail"]) == ("disputed", "41, not 42")
    assert json.loads(thread.joined("TOOL_CALL"))["request"]["changes"][0]["path"] == "out.csv"


def test_decisions_as_custom_events():
    started, ended = a.DecisionStarted("d", WRITE), a.DecisionEnded("d", WRITE, a.Deny("No"), "host")
    frames, _ = fed(started, ended, DONE, decisions="custom")
    assert [frame["name"] for frame in frames[1:-1]] == ["decision_started", "decision_ended"]
    assert frames[2]["value"]["reply"] == {"kind": "deny", "reason": "No"}


def test_huge_values_stay_under_the_clients_frame_limit():
    huge = "\x01" * 2_000_000
    _, thread = fed(
        a.TextDelta("t", huge),
        a.TextEnded("t", huge),
        a.ToolEnded("c", output=huge),
        a.Raw("x", huge),
        a.RunEnded("completed", a.Result(text=huge)),
    )
    assert thread.text == huge


async def test_an_interrupt_closes_open_items_and_a_resume_goes_on_with_them():
    cues = a.TextDelta("t", "one "), a.ToolArgumentsDelta("c", '{"a"'), WRITE
    rest = a.TextDelta("t", "two"), a.ToolArgumentsDelta("c", ":1}"), a.ToolEnded("c", output="real")
    async with a.Agent(ScriptedDriver([*cues, *rest]), stream=True).start("Go") as run:
        first = [frame async for frame in agui.events(run, run_id="a", decisions="interrupt")]
        (interrupt,) = first[-1]["outcome"]["interrupts"]
        assert run.decide(run.decisions[0].id, True)
        second = [frame async for frame in agui.events(run, run_id="b", resume=interrupt["id"])]
    thread = Thread().read(first).read(second)
    assert thread.text == "one two"
    (call,) = [name for name, content in thread.results.items() if content == "real"]
    assert thread.texts["TOOL_CALL", call] == '{"a":1}'


@pytest.mark.parametrize(
    "options", [{"policy": a.Policy(approvals="allow")}, {"on_decision": lambda _: True}]
)
async def test_a_decision_that_needs_no_client_does_not_interrupt(options):
    async with a.Agent(ScriptedDriver([WRITE])).start("Go", **options) as run:
        frames = [frame async for frame in agui.events(run, decisions="interrupt")]
    assert frames[-1]["outcome"] == {"type": "success"}


async def test_a_slow_replay_does_not_interrupt_again_for_an_old_decision():
    class Slow:
        async def batch(self):
            await asyncio.sleep(0.06 if log[0].seq == 2 else 0)
            return [log.pop(0)]

    asked = a.DecisionStarted("d", WRITE, seq=1), a.DecisionEnded("d", WRITE, a.Allow(), "host", seq=2)
    log = [*asked, a.RunEnded("completed", a.Result(), seq=3)]
    ((frame, _),) = await FrameSource(Slow(), agui.Bridge("run-1", after=Mark(2)), interrupts=True).batch()
    assert frame["outcome"] == {"type": "success"}


async def test_a_timeout_does_not_spoil_the_iterator():
    gate = asyncio.Event()
    async with a.Agent(ScriptedDriver([lambda _: gate.wait(), a.TextEnded("t", "Hi")])).start("Go") as run:
        stream = agui.events(run)
        first = await anext(stream)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.01)
        gate.set()
        assert Thread().read([first, *[frame async for frame in stream]]).text == "Hi"
