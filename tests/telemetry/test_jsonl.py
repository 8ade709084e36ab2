import json
import re
import stat
from datetime import datetime, timedelta

import pytest

from adaptive_agent import (
    Agent,
    DriverError,
    Notice,
    Outcome,
    Permission,
    RunFailed,
    ToolCalled,
    ToolEnded,
    Trace,
)
from adaptive_agent.telemetry import JsonlLog
from adaptive_agent.testing import ScriptedDriver

SECRET = "hunter2-Zx81"


def tracing(kind, **fields):
    async def cue(turn):
        turn.trace(Trace(kind, fields))

    return cue


def read(log):
    return [json.loads(line) for line in log.path.read_bytes().splitlines()]


async def logged(folder, *cues, secrets=()):
    log = JsonlLog(folder, secrets=secrets)
    await Agent(ScriptedDriver(cues), observers=[log]).run("go")
    return read(log)


async def test_one_private_file_holds_every_run_under_its_own_trace_id(tmp_path):
    log = JsonlLog(tmp_path / "logs")
    assert not log.path.parent.exists()
    agent = Agent(ScriptedDriver([tracing("tool_create", toolName="한글")]), observers=[log])
    await agent.run("one")
    await agent.run("two")
    records = read(log)
    assert re.fullmatch(r"session-\d{8}T\d{12}Z-[0-9a-f]{8}\.jsonl", log.path.name)
    assert stat.S_IMODE(log.path.stat().st_mode) == 0o600
    assert "한글" in log.path.read_text(encoding="utf-8")
    assert [record["kind"] for record in records] == ["turn_start", "tool_create", "turn_end"] * 2
    first, second = ({record["traceId"] for record in run} for run in (records[:3], records[3:]))
    assert len(first) == len(second) == 1
    assert first != second
    for record in records:
        assert re.fullmatch("[0-9a-f]{32}", record["traceId"])
        assert (record["sessionId"], record["parentSpanId"]) == (log.path.stem, None)
        assert datetime.fromisoformat(record["ts"]).utcoffset() == timedelta(0)


async def test_previews_are_sorted_json_cut_at_4000_characters(tmp_path):
    call = tracing("tool_call", toolInput={"b": 1, "a": "가"}, toolOutput="x" * 5000)
    record = (await logged(tmp_path, call))[1]
    assert (record["toolInput"], record["toolInputTruncated"]) == ('{"a": "가", "b": 1}', False)
    assert record["toolOutput"] == "x" * 4000
    assert (record["toolOutputChars"], record["toolOutputTruncated"]) == (5000, True)


@pytest.mark.parametrize("field", ["response", "toolInput", "toolOutput", "toolError", "message", "model"])
async def test_secrets_are_masked_in_every_field_even_across_the_cut(tmp_path, field):
    value = f"{SECRET} {'x' * 3978} {SECRET}"
    records = await logged(tmp_path, tracing("llm_call", **{field: value}), secrets=[SECRET])
    assert "[REDACTED] xxx" in json.dumps(records)
    assert "hun" not in json.dumps(records)


async def test_odd_values_still_give_valid_lines(tmp_path):
    odd = tracing("verify", verifyReason="\ud800", durationMs=float("nan"), toolInput={1: {2}, "a": b"x"})
    record = (await logged(tmp_path, odd))[1]
    assert (record["verifyReason"], record["durationMs"]) == ("\ufffd", "NaN")


async def test_a_driver_without_traces_has_its_tools_and_decisions_logged(tmp_path):
    cues = (
        ToolCalled("1", "shell", {"token": SECRET}),
        Permission("command", "Run"),
        ToolEnded("1", False, "no"),
    )
    _, decision, call, end = await logged(tmp_path, *cues)
    assert (decision["action"], decision["granted"], decision["by"]) == ("command", False, "unattended")
    assert (call["toolName"], call["toolOk"], call["toolError"]) == ("shell", False, "no")
    assert call["toolInput"] == '{"token": "[REDACTED]"}'
    assert end["attention"] == ["denied"]


async def test_a_failed_run_logs_its_reason(tmp_path):
    log = JsonlLog(tmp_path)
    with pytest.raises(RunFailed):
        await Agent(ScriptedDriver([DriverError("no_progress", "Stuck.")]), observers=[log]).run("go")
    _, error, end = read(log)
    assert (error["errorKind"], error["message"], end["status"]) == ("no_progress", "Stuck.", "failed")


async def test_a_full_disk_costs_one_warning_and_not_the_answer(tmp_path):
    log = JsonlLog(tmp_path)
    log.path.symlink_to("/dev/full")
    async with Agent(ScriptedDriver([Outcome(text="42")]), observers=[log]).start("go") as run:
        (warning,) = [event async for event in run if isinstance(event, Notice)]
        assert (await run.result()).text == "42"
    assert "No space left on device" in warning.text
