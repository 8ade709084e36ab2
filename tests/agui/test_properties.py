"""Whatever the driver emits, the log forgets or the network cuts, the client's stream is legal and exact."""

import asyncio
import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import structs

import adaptive_agent as a
from adaptive_agent.agui import Bridge
from adaptive_agent.agui.interrupts import parse_id
from adaptive_agent.agui.marks import Mark
from adaptive_agent.agui.stream import FrameSource
from adaptive_agent.core.events import DROPPABLE
from adaptive_agent.core.lifecycle import Lifecycle
from adaptive_agent.core.wire import well_formed

from .judge import Thread

quick = settings(max_examples=120, deadline=None, database=None, suppress_health_check=list(HealthCheck))
ids = st.sampled_from(["a", "b", ""])
texts = st.text(st.sampled_from('xyz\n\r"한😀\ud800\x00'), max_size=4)
requests = st.sampled_from(
    [a.Permission("command", "Run?", tool_id="a"), a.Question("Which?"), a.PlanReview("")]
)
deltas = st.one_of(
    *(st.builds(kind, ids, texts) for kind in (a.TextDelta, a.ReasoningDelta, a.ToolArgumentsDelta))
)
emitted = st.one_of(
    deltas,
    deltas.map(lambda delta: delta),  # twice as likely
    st.builds(a.TextStarted, ids),
    st.builds(a.TextEnded, ids, texts, st.booleans()),
    st.builds(a.ReasoningEnded, ids, texts),
    st.builds(a.ToolStarted, ids, texts),
    st.builds(a.ToolCalled, ids, texts, st.just({"n": float("inf")})),
    st.builds(a.ToolOutputDelta, ids, texts),
    st.builds(a.ToolEnded, ids, st.booleans(), texts),
    st.builds(a.PlanUpdated, ids, st.just(()), texts),
    st.builds(a.Raw, texts, st.floats() | texts),
)
ends = st.builds(a.RunEnded, st.sampled_from(["completed", "failed", "cancelled"]), st.just(a.Result()))
unruly = st.one_of(
    emitted,
    ends,
    st.just(a.Dropped(2)),
    st.builds(a.DecisionStarted, ids, requests),
    st.builds(a.DecisionEnded, ids, requests, st.just(a.Deny()), st.just("host")),
)


@quick
@given(st.lists(unruly, max_size=25), st.sampled_from(["tool_call", "custom"]), st.booleans())
def test_any_sequence_of_events_gives_a_legal_stream(events, mode, capable):
    bridge = Bridge("run-1", decisions=mode, capabilities=None if capable else a.Capabilities())
    frames = [frame for event in events for frame in bridge.feed(event)]
    Thread().read(frames + bridge.fail("incomplete", "It broke off."))


def whole_log(cues, end):
    lifecycle, events = Lifecycle(stream=True), [a.RunStarted("run-1", "scripted", "Go")]
    for number, cue in enumerate(cues):
        if isinstance(cue, a.Permission | a.Question | a.PlanReview):
            events += (
                a.DecisionStarted(f"d{number}", cue),
                a.DecisionEnded(f"d{number}", cue, a.Deny(), "host"),
            )
        else:
            events += lifecycle.repair(cue)
    events += [*lifecycle.close(), end]
    return [structs.replace(event, seq=seq) for seq, event in enumerate(events, 1)]


def forgetful(log, random):
    """One reader's view of the log: each reader loses other deltas."""
    seen, rate = [], random.choice([0, 0.3, 1])
    for event in log:
        if type(event) not in DROPPABLE or random.random() >= rate:
            seen.append(event)
        else:
            earlier = seen.pop().count if isinstance(seen[-1], a.Dropped) else 0
            seen.append(a.Dropped(earlier + 1, seq=event.seq))
    return seen


class Recording:
    def __init__(self, events):
        self.events = events

    async def batch(self):
        batch, self.events = self.events[:3], self.events[3:]
        return batch


async def relayed(events, after):
    relay, out = FrameSource(Recording(events), Bridge("run-1", after=after), interrupts=False), []
    while batch := await relay.batch():
        out += batch
    return out


def cleaned(text):
    return "".join(map(well_formed, text))


def require_exact(thread, log):
    for event in log:
        if isinstance(event, a.TextEnded | a.ReasoningEnded):
            name = f"run-1:{'text' if isinstance(event, a.TextEnded) else 'reasoning'}:{event.id}"
            parts = {key: text for (_, key), text in thread.texts.items() if key.endswith(name)}
            assert "".join(parts.values()) == cleaned(event.text)
            assert {key in thread.superseded for key in parts} == {event.superseded}
        elif isinstance(event, a.ToolEnded):
            (called,) = [one for one in log if isinstance(one, a.ToolCalled) and one.id == event.id]
            last = [key for key in thread.names if key.endswith(f"run-1:tool:{event.id}")][-1]
            assert thread.texts["TOOL_CALL", last] == cleaned(called.text)
            assert thread.results[last] == cleaned(event.output)
        elif isinstance(event, a.DecisionEnded):
            assert json.loads(thread.results[f"run-1:{event.id}"])["by"] == "host"


@quick
@given(st.lists(emitted | requests, max_size=25), ends, st.randoms(use_true_random=True))
def test_text_is_exact_across_drops_and_reconnects_at_any_frame(cues, end, random):
    log, frames, after = whole_log(cues, end), [], None
    while not frames or frames[-1]["type"] not in ("RUN_FINISHED", "RUN_ERROR"):
        received = asyncio.run(relayed(forgetful(log, random), after))[: random.randint(1, 6)]
        frames += [frame for frame, _ in received]
        after = Mark.parse(received[-1][1])
    require_exact(Thread().read(frames), log)


@quick
@given(st.lists(deltas | emitted | requests, max_size=25), ends, st.randoms(use_true_random=True))
def test_text_is_exact_across_drops_and_interrupts(cues, end, random):
    log, thread, after = whole_log(cues, end), Thread(), None
    while True:
        bridge = Bridge("run-1", decisions="interrupt", after=after)
        frames = bridge.start()
        for event in forgetful(log, random):
            frames += bridge.feed(event)
            if isinstance(event, a.DecisionStarted) and bridge.after is None:
                frames += bridge.interrupt()
        thread.read(frames)
        if not (interrupts := frames[-1].get("outcome", {}).get("interrupts")):
            return require_exact(thread, log)
        after = parse_id(interrupts[0]["id"])[2]
