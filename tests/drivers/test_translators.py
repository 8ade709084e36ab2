"""The translators on recordings of the real programs, and Cursor's on its documented shapes."""

import copy
import json
import random
from pathlib import Path

import pytest

from adaptive_agent import (
    Agent,
    Allow,
    Answer,
    Deny,
    PlanEnded,
    Policy,
    Raw,
    Step,
    TextEnded,
    ToolEnded,
)
from adaptive_agent.core.lifecycle import Lifecycle
from adaptive_agent.core.wire import to_json
from adaptive_agent.drivers.acp import translate as acp
from adaptive_agent.drivers.claude import translate as claude
from adaptive_agent.drivers.claude.asks import Asks
from adaptive_agent.drivers.claude.settings import arguments
from adaptive_agent.drivers.codex import translate as codex
from adaptive_agent.drivers.codex.asks import read_request
from adaptive_agent.drivers.cursor import translate as cursor
from adaptive_agent.testing.conformance import Say

from .rigs import StandInRig
from .support import idle_relay, only

WORK = Path("/workspace")
MODULES = {"codex": codex, "claude": claude, "acp": acp}


def recording(shared, name, direction="in"):
    text = (shared / "data/cli-transcripts" / f"{name}.jsonl").read_text().replace("<work>", str(WORK))
    return [line["msg"] for line in map(json.loads, text.splitlines()) if line["dir"] == direction]


def translated(translator, messages):
    relay, lifecycle = idle_relay(), Lifecycle(stream=True)
    raw = [event for message in messages for event in relay.translate(translator.feed, message)]
    return [event for one in raw for event in lifecycle.repair(one)] + lifecycle.close()


@pytest.mark.parametrize(
    ("name", "texts", "outputs"),
    [
        ("codex-app-server-approvals", ["Hello"], ["one\ntwo\n", ""]),
        ("claude-permission", ["Hello"], ["hi"]),
        ("claude-401", [], []),
        ("acp-opencode", ["Hello", "tick "], ["hi\n"]),
    ],
)
def test_a_recording_gives_each_text_and_output_once(shared, name, texts, outputs):
    events = translated(MODULES[name.split("-")[0]].Translator(WORK), recording(shared, name))
    assert [end.text for end in only(TextEnded, events)] == texts
    assert [end.output for end in only(ToolEnded, events)] == outputs


def test_text_abandoned_by_steering_is_superseded(shared):
    events = translated(codex.Translator(WORK), recording(shared, "codex-app-server-interrupt-steer"))
    ends = [(end.text, end.superseded) for end in only(TextEnded, events)]
    assert ends == [("tick ", True), *[("a", True), ("Hello", False)] * 2]


def test_our_responses_to_claude_are_the_recorded_ones(shared):
    asked, sent = (recording(shared, "claude-question-plan", way) for way in ("in", "out"))
    question, plan = (Asks(WORK, planning=True).read(m) for m in asked if m["type"] == "control_request")
    expected = [m["response"]["response"] for m in sent if m["type"] == "control_response"]
    assert [question.response([Answer("A")]), plan.response([Allow()])] == expected
    assert {question.response([Deny()])["behavior"], plan.response([Deny()])["behavior"]} == {"deny"}


def test_a_form_that_needs_filling_in_is_declined_unasked():
    params = {"serverName": "s", "message": "Your card?", "requestedSchema": {"required": ["card"]}}
    asking = read_request({"method": "mcpServer/elicitation/request", "params": params}, {})
    assert (asking.requests, asking.response([])) == ([], {"action": "decline"})


@pytest.mark.parametrize(
    ("new", "added", "notes"),
    [
        ("a\rb\r\n", ["+a\rb"], ()),
        ("a\r\nb\r\n# c\x0cd\r\n", ["+# c\x0cd"], ()),
        ("a\nb\n", [], ("Only the line ends differ.",)),
        ("a\r\nb\r\n", [], ()),
    ],
)
def test_the_preview_of_a_write_keeps_control_characters_in_view(new, added, notes, workspace):
    (workspace / "f").write_bytes(b"a\r\nb\r\n")
    asked = {"subtype": "can_use_tool", "tool_name": "Write", "input": {"file_path": "f", "content": new}}
    ((change,),) = (one.changes for one in Asks(workspace, planning=False).read({"request": asked}).requests)
    assert [line for line in change.diff.split("\n")[2:] if line.startswith("+")] == added
    assert change.notes == notes


def spoiled(message, chance):
    """A copy with one value, at any depth, swapped for one of another type."""
    node = message = copy.deepcopy(message)
    while True:
        key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (node[key] and isinstance(node[key], dict | list)) or chance.random() < 0.2:
            node[key] = chance.choice([None, 7, "x", [], [7], {}, {"type": 7}])
            return message
        node = node[key]


@pytest.mark.parametrize("name", ["codex-app-server-approvals", "claude-permission", "acp-opencode"])
def test_a_message_of_the_wrong_shape_never_raises_or_spoils_an_event(shared, name):
    messages, chance = recording(shared, name), random.Random(1)
    for _ in range(100):
        mixed = [spoiled(message, chance) if chance.random() < 0.5 else message for message in messages]
        for event in translated(MODULES[name.split("-")[0]].Translator(WORK), mixed):
            assert all(isinstance(getattr(event, part, ""), str) for part in ("id", "text", "name", "output"))
            assert json.loads(to_json(event))["type"]


def test_an_acp_plan_and_a_claude_to_do_list_are_plans():
    entries = [{"content": "Read", "status": "completed"}, {"content": "Edit", "status": "in_progress"}]
    update = {"method": "session/update", "params": {"update": {"sessionUpdate": "plan", "entries": entries}}}
    call = {"type": "tool_use", "id": "t", "name": "TodoWrite", "input": {"todos": entries}}
    for module, message in ((acp, update), (claude, {"type": "assistant", "message": {"content": [call]}})):
        (plan,) = only(PlanEnded, translated(module.Translator(WORK), [message]))
        assert plan.steps == (Step("Read", status="done"), Step("Edit", status="active"))


def test_commentary_after_codexs_final_answer_is_not_the_answer():
    translator = codex.Translator(WORK)
    for key, phase in enumerate(("commentary", "final_answer", "commentary")):
        item = {"type": "agentMessage", "id": str(key), "text": f"Text {key}", "phase": phase}
        translator.feed({"method": "item/completed", "params": {"item": item}})
    assert translator.answer == "Text 1"


def test_the_preview_of_an_edit_shows_its_place_in_the_file(workspace):
    (workspace / "f").write_text("".join(f"line {number}\n" for number in range(1, 41)))
    given = {"file_path": "f", "old_string": "line 30", "new_string": "changed"}
    request = {"subtype": "can_use_tool", "tool_name": "Edit", "input": given}
    (asked,) = Asks(workspace, planning=False).read({"request": request}).requests
    assert "@@ -27,7 +27,7 @@\n line 27\n line 28\n line 29\n-line 30\n+changed" in asked.changes[0].diff


def test_powershell_is_a_command_that_is_always_asked():
    request = {"subtype": "can_use_tool", "tool_name": "PowerShell", "input": {"command": "dir"}}
    (asked,) = Asks(WORK, planning=False).read({"request": request}).requests
    assert (asked.action, asked.title) == ("command", "Run: dir")
    assert "PowerShell" in json.loads(arguments(Policy(approvals="ask"))[-1])["permissions"]["ask"]


def said(words, **more):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": words}]}, **more}


def call(subtype, **body):
    return {
        "type": "tool_call",
        "subtype": subtype,
        "call_id": "a\nb",
        "tool_call": {"toolCallId": "a", **body},
    }


@pytest.mark.parametrize("partial", [True, False])
def test_cursor_text_is_never_doubled_or_lost(partial):
    def deltas(*pieces):
        return [said(piece, timestamp_ms=1) for piece in pieces if partial]

    messages = [
        *deltas("ha", "ha"),
        said("haha", timestamp_ms=1, model_call_id="m"),
        call("started", readToolCall={"args": {"path": "a"}}),
        call("completed", readToolCall={"args": {"path": "a"}, "result": {"success": {"content": "A"}}}),
        call("started", function={"name": "f", "arguments": '{"x": 1}'}),
        call("completed", function={"name": "f", "result": {"rejected": {}}}),
        *deltas("Do", "ne"),
        said("Done"),
        {"type": "result", "subtype": "success", "result": "hahaDone"},
    ]
    events = translated(cursor.Translator(WORK), messages)
    assert [end.text for end in only(TextEnded, events)] == ["haha", "Done"]
    calls = [(end.name, end.arguments, end.ok) for end in only(ToolEnded, events)]
    assert calls == [("read", {"path": "a"}, True), ("f", {"x": 1}, False)]
    assert not only(Raw, events)


@pytest.mark.parametrize(
    ("policy", "flags"),
    [
        (Policy(), ["--mode", "ask"]),
        (Policy(approvals="allow", sandbox="full_access"), ["--sandbox", "disabled", "--force"]),
        (Policy(approvals="allow", sandbox="read_only"), ["--mode", "ask", "--sandbox", "enabled"]),
    ],
)
async def test_cursor_gets_the_policy_as_flags(policy, flags, home, workspace):
    rig = StandInRig("cursor", home)
    agent = Agent(rig.driver(model="m", instructions="Be brief"), workspace=workspace, policy=policy)
    await agent.run(prompt := rig.script(Say(("Hi",))))
    given = json.loads((home / "flags.json").read_text())
    assert given[given.index("--workspace") + 1 :] == [str(workspace), *flags, "--model", "m"]
    assert "Be brief" in rig.heard(prompt)
